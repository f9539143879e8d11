"""Each method's step on the CPU, with the default network and crops, from minitown's A1 to B1."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import ms, print_table

from sa_capture import capture, load_scene
from sceneadapt import train
from sceneadapt.methods import METHODS


def measure(method: str, source: Path, target: Path, steps: int) -> tuple[float, float]:
    """Seconds until the first step has ended, and for the median step."""
    marks = [time.perf_counter()]

    def clock(task: str, done: int, total: int) -> None:
        if task == "Training":
            marks.append(time.perf_counter())

    settings = {"method": method, "steps": steps, "weights": "none", "validations": 0}
    out = source.with_name("run")
    train(source, out, target=target, overwrite=True, device="cpu", progress=clock, **settings)
    first, *later = np.diff(marks)
    return first, np.median(later[len(later) // 2 :])  # some losses begin only after a while


def rows(source: Path, target: Path, methods: list[str], steps: int) -> Iterator[tuple]:
    measure("source-only", source, target, 2)  # torch loads parts of itself on first use
    times = {}
    for method in dict.fromkeys(["source-only", *methods]):
        first, times[method] = measure(method, source, target, steps)
        relative = f"{times[method] / times['source-only']:.1f}x"
        yield f"`{method}`", ms(times[method]), relative, f"{first:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--frames", type=int, default=20, help="of each view")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        scene = load_scene(1, ["A", "B"], size=(400, 300))
        source, target = capture(scene, root, simulator="minitown", frames=options.frames)
        print_table(
            f"Training on the CPU with default settings, on {options.frames} frames of 400x300.",
            ["Method", "A step", "Against `source-only`", "Preparation and first step"],
            rows(source, target, options.methods, options.steps),
        )


if __name__ == "__main__":
    main()
