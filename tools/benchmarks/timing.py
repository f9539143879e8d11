"""Timing and Markdown tables for all benchmarks. Run by itself, it describes the machine.

The benchmarks need Linux, for core affinity and for the counters in /proc.
"""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

_LIBRARIES = ("numpy", "pandas", "opencv-python-headless", "pillow", "imagecodecs", "torch")
_PEERS = ("webdataset", "datasets", "torchmetrics")
_MEASURED = """
import sys, time
{setup}
start = time.perf_counter()
{work}
took, status = time.perf_counter() - start, open("/proc/self/status").read()
print("", took, status.split("VmHWM:")[1].split()[0])
"""


class Cost(NamedTuple):
    work: float  # seconds
    whole: float  # seconds, with the interpreter's start and the set-up
    megabytes: float  # peak resident memory


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each one's best seconds. They take turns, so that a busy spell slows them all alike."""
    laps = [{name: seconds(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: min(lap[name] for lap in laps) for name in contenders}


def in_fresh_process(
    setup: str, work: str, *arguments: object, python: str = sys.executable
) -> Cost:
    """Run two pieces of Python, which find `arguments` in sys.argv."""
    line = [python, "-c", _MEASURED.format(setup=setup, work=work), *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.run(line, capture_output=True, text=True)
    whole = time.perf_counter() - start
    require(process.returncode == 0, f"{work} failed:\n{process.stderr}")
    work_seconds, kilobytes = process.stdout.split()[-2:]
    return Cost(float(work_seconds), whole, int(kilobytes) / 1024)


def command(module: str, *arguments: object, setup: str = "") -> Cost:
    """Run the command in sa_tools.`module`."""
    setup += f"\nfrom sa_tools.{module} import main"
    return in_fresh_process(setup, "main(sys.argv[1:], standalone_mode=False)", *arguments)


def use_one_core() -> None:
    import cv2

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)


def counter(file: str, name: str) -> int:
    """A number from a file in /proc, such as ("self/io", "rchar")."""
    return int(_field(file, name).split()[0])


def require(condition: object, complaint: str) -> None:
    """A figure is worth nothing if the result is wrong."""
    if not condition:
        sys.exit(complaint)


def ms(duration: float) -> str:
    return f"{1000 * duration:.{1 if duration < 0.1 else 0}f} ms"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows appear as they are made."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.*)", Path("/proc", file).read_text(), re.MULTILINE)
    return found[1] if found else ""


if __name__ == "__main__":
    print_table(
        "The machine.",
        ["Part", "Version"],
        [
            ("Processor", _field("cpuinfo", "model name") or platform.machine()),
            ("Usable cores", len(os.sched_getaffinity(0))),
            ("Load before the run", f"{os.getloadavg()[0]:.2f}"),
            ("Memory", f"{counter('meminfo', 'MemTotal') / 2**20:.0f} GiB"),
            ("System", f"{platform.system()}, Python {platform.python_version()}"),
            ("Libraries", ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)),
            ("Peers", ", ".join(f"{name} {version(name)}" for name in _PEERS)),
        ],
    )
