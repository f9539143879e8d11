"""The time that `--help` takes for each installed command."""

import subprocess
import sys
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

from timing import ms, print_table, race

ROUNDS = 5


def main() -> None:
    names = sorted(distribution("sceneadapt").entry_points.names)
    lines = {f"`{name} --help`": [Path(sys.executable).with_name(name), "--help"] for name in names}
    lines["Python, importing click"] = [sys.executable, "-c", "import click"]
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    times = race({name: partial(run, line) for name, line in lines.items()}, ROUNDS)
    rows = [(name, ms(time)) for name, time in times.items()]
    print_table(f"Start-up, best of {ROUNDS}.", ["Command", "Time"], rows)


if __name__ == "__main__":
    main()
