"""Times sa-inspect on many tiny frames, and sa-export on large ones, beside plain loops."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sa_datasets import DatasetInfo, Sample, open_dataset, write_dataset
from sa_datasets.partition import Recipe
from sa_datasets.splits import split_datasets
from sa_datasets.taxonomies import class_table

INFO = DatasetInfo("benchmark", class_table("cityscapes"), "benchmark")
COUNTED_BY_HAND = 5000


def frames(count: int, height: int, width: int) -> Iterator[Sample]:
    """Smooth noise with grain, which compresses about as a photograph does."""
    random = np.random.default_rng(0)
    for number in range(count):
        coarse = random.integers(0, 240, (4, 8, 3), dtype=np.uint8)
        image = cv2.resize(coarse, (width, height))
        label = image[..., 0] // 8
        image += random.integers(0, 4, image.shape, dtype=np.uint8)
        yield Sample(f"{number:07d}", image, label, sequence=f"s{number // 5000}", time=number)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(name: str, *arguments: object) -> float:
    code = f"from sa_tools.{name} import main; main()"
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True))


def inspecting(root: Path, count: int) -> None:
    folder = write_dataset(root / "many", INFO, frames(count, 8, 8))
    split_datasets([folder], Recipe())
    dataset = open_dataset(folder)
    some = dataset.subset(np.arange(min(count, COUNTED_BY_HAND)))
    loop = seconds(lambda: [np.bincount(sample.label.ravel()) for sample in some])
    baseline = f"reading and counting, scaled from {len(some):,}: {loop * count / len(some):.1f} s"
    print(
        f"| `sa-inspect`, {count:,} tiny frames | {command('inspect', folder):.2f} s | {baseline} |"
    )
    for options in (["--html", root / "page.html"], ["--verify"]):
        print(f"| with `{options[0]}` | {command('inspect', folder, *options):.2f} s | |")


def exporting(root: Path, count: int) -> None:
    folder = write_dataset(root / "large", INFO, frames(count, 1024, 2048))
    some = open_dataset(folder).subset(np.arange(min(count, 4)))

    def with_pillow() -> None:
        for sample in some:
            Image.fromarray(sample.image).save(root / "image.png")
            Image.fromarray(sample.label).save(root / "label.png")

    baseline = f"a loop with Pillow: {1000 * seconds(with_pillow) / len(some):.0f} ms a frame"
    for layout in ("png", "cityscapes"):
        took = command("export", folder, "--format", layout, "--out", root / layout)
        work = f"`sa-export --format {layout}`, {count} frames of 2048x1024"
        print(f"| {work} | {1000 * took / count:.0f} ms a frame | {baseline} |")
        baseline = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=30_000, help="frames to inspect")
    parser.add_argument("--exported", type=int, default=40, help="frames to export")
    options = parser.parse_args()
    print("| Work, start-up included | Time | Baseline |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        inspecting(Path(root), options.samples)
        exporting(Path(root), options.exported)


if __name__ == "__main__":
    main()
