"""Opening, splitting and summarising 300,000 samples; and sa-export beside a loop with Pillow.

The large dataset has tiny frames, and is kept in build/benchmarks for the next run.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from timing import command, in_fresh_process, ms, print_table, seconds

from sa_datasets import DatasetInfo, Sample, open_dataset, write_dataset
from sa_datasets.shards import Shard
from sa_datasets.shards.layout import HEADER_SIZE, digest
from sa_datasets.taxonomies import class_table
from sa_datasets.writer import DatasetExistsError, DatasetWriter, shard_path

CACHE = Path(__file__).resolve().parents[2] / "build" / "benchmarks"
INFO = DatasetInfo("benchmark", class_table("cityscapes"), "benchmark")
FRAMES_PER_SHARD = 100
FRAMES_PER_SEQUENCE = 5000
FILE_HANDLES = 32
SETUP = f"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, ({FILE_HANDLES}, {FILE_HANDLES}))
from sa_datasets import open_dataset
"""


def names(number: int) -> tuple[str, str]:
    """A frame's key and sequence, about as long as a download's."""
    sequence = f"drive_{number // FRAMES_PER_SEQUENCE:04d}"
    return f"train/{sequence}_{number:08d}", sequence


def frames(count: int, height: int, width: int) -> Iterator[Sample]:
    """Smooth noise with grain, which compresses about as a photograph does."""
    random = np.random.default_rng(0)
    for number in range(count):
        coarse = random.integers(0, 240, (4, 8, 3), dtype=np.uint8)
        image = cv2.resize(coarse, (width, height))
        label = image[..., 0] // 8
        image += random.integers(0, 4, image.shape, dtype=np.uint8)
        key, sequence = names(number)
        yield Sample(key, image, label, sequence=sequence, time=number)


def renumbered(shard: Shard, first: int) -> bytearray:
    """A valid copy of a shard under other keys and times. The writer would take minutes."""
    content, header = bytearray(shard.path.read_bytes()), shard.header
    index_place = slice(header.index_offset, header.index_offset + header.index_length)
    index = json.loads(content[index_place])
    table, numbers = shard.samples.copy(), range(first, first + len(shard))
    table["key"], table["sequence"] = zip(*map(names, numbers), strict=True)
    table["time"] = numbers
    table["moment"] = table["content"] = list(map(digest, table["key"]))
    offset, length, _ = index["samples"]["place"]
    content[offset : offset + length] = table.tobytes()
    index["samples"]["place"][2] = digest(table.tobytes())
    compact = json.dumps(index, separators=(",", ":"))  # leaves room for a longer hash
    content[index_place] = compact.ljust(header.index_length).encode()
    hashes = {"index_hash": content[index_place], "body_hash": content[HEADER_SIZE:]}
    content[:HEADER_SIZE] = header._replace(**{k: digest(v) for k, v in hashes.items()}).pack()
    return content


def large_dataset(shards: int, scratch: Path) -> Path:
    folder = CACHE / f"{shards}-shards"
    with suppress(DatasetExistsError), DatasetWriter(folder, INFO) as writer:
        small = write_dataset(scratch / "small", INFO, frames(FRAMES_PER_SHARD, 4, 8))
        model = Shard(shard_path(small, 0))
        for number in range(shards):
            shard_path(folder, number).write_bytes(renumbered(model, number * FRAMES_PER_SHARD))
        writer.finish()
    return folder


def scale_rows(folder: Path, scratch: Path, rounds: int) -> Iterator[tuple]:
    python, tool = partial(in_fresh_process, SETUP), partial(command, setup=SETUP)
    opening = "dataset = open_dataset(*sys.argv[1:])"
    reading = f"for i in range(0, len(dataset), {FRAMES_PER_SHARD}): dataset[i]"
    jobs = {
        "`open_dataset`": partial(python, opening, folder),
        "`sa-split`": partial(tool, "split", folder, "--overwrite"),
        "`open_dataset`, training part": partial(python, opening, folder, "train"),
        "`sa-inspect`": partial(tool, "inspect", folder),
        "`sa-inspect --html`": partial(tool, "inspect", folder, "--html", scratch / "page.html"),
        "Opening, and a frame of each shard": partial(python, f"{opening}\n{reading}", folder),
    }
    laps = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    for name in jobs:
        work, whole, megabytes = min(lap[name] for lap in laps)
        yield name, f"{work:.2f} s", f"{whole:.2f} s", f"{megabytes:.0f}"


def export_rows(root: Path, count: int) -> Iterator[tuple]:
    folder = write_dataset(root / "large", INFO, frames(count, 1024, 2048))
    some = open_dataset(folder).subset(np.arange(min(count, 4)))

    def with_pillow() -> None:
        for sample in some:
            Image.fromarray(sample.image).save(root / "image.png")
            Image.fromarray(sample.label).save(root / "label.png")

    yield "A loop with Pillow", ms(seconds(with_pillow) / len(some))
    for layout in ("png", "cityscapes"):
        cost = command("export", folder, "--format", layout, "--out", root / layout)
        yield f"`sa-export --format {layout}`", ms(cost.whole / count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=3000, help=f"of {FRAMES_PER_SHARD} frames")
    parser.add_argument("--exported", type=int, default=24, help="frames to export")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        scratch = Path(root)
        print_table(
            f"{options.shards * FRAMES_PER_SHARD:,} samples in {options.shards:,} shards, in fresh "
            f"processes that may open {FILE_HANDLES} files.",
            ["Work", "Time", "With start-up", "Peak MB"],
            scale_rows(large_dataset(options.shards, scratch), scratch, options.rounds),
        )
        print_table(
            f"Exporting {options.exported} frames of 2048x1024, start-up included.",
            ["Exporter", "A frame"],
            export_rows(scratch, options.exported),
        )


if __name__ == "__main__":
    main()
