"""Scale-jittered training crops in a DataLoader, from shards and from a PNG folder.

Both go through sceneadapt.streams with the same seed, and must give the same batches.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import samples as real
import torch
from timing import counter, print_table, race, require
from torch.utils.data import DataLoader

from sa_datasets import open_dataset
from sceneadapt.frames import Frames
from sceneadapt.settings import GPU_DEFAULTS, Settings
from sceneadapt.streams import Batches, Stream

DEFAULTS = {"GPU": Settings(("gta5",), **GPU_DEFAULTS), "CPU": Settings(("gta5",))}


def first_batch(batches: Batches) -> tuple[tuple[torch.Tensor, ...], float]:
    """Its tensors, and the megabytes that were read for each crop."""
    batches[0]  # loads what only the first batch needs
    before = counter("self/io", "rchar")
    crops = batches[0]["source"]
    return crops, (counter("self/io", "rchar") - before) / len(crops.images) / 1e6


def rows(sources: dict[str, Frames], steps: int, workers: int, rounds: int) -> Iterator[tuple]:
    for device, settings in DEFAULTS.items():
        batches = {name: Batches({"source": Stream([sources[name]])}, settings) for name in sources}
        (ours, our_bytes), (theirs, their_bytes) = map(first_batch, batches.values())
        require(all(map(torch.equal, ours, theirs)), "The folder gave other crops than the shards.")
        load = partial(DataLoader, batch_size=None, sampler=range(steps), num_workers=workers)
        loaders = {name: load(each, persistent_workers=True) for name, each in batches.items()}
        # The first round also starts the workers.
        times = race({name: partial(list, each) for name, each in loaders.items()}, rounds + 1)
        fast, slow = (steps * settings.batch_size / time for time in times.values())
        yield (
            f"{device}: {settings.crop} pixels at a short side of {settings.short_side}",
            *(f"{fast:.0f}", f"{slow:.0f}", f"{fast / slow:.1f}x"),
            f"{our_bytes:.2f} against {their_bytes:.2f}",
        )


def main() -> None:
    parser = real.parser_with_samples(__doc__)
    parser.add_argument("--steps", type=int, default=8, help="batches in a round")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    cv2.setNumThreads(0)  # as in the training loop's workers
    with tempfile.TemporaryDirectory() as root:
        pairs = real.with_grey_labels(real.GTA5.pairs(options.samples), Path(root, "labels"))
        folder = real.GTA5.write(Path(root, "gta5"), list(map(real.load, pairs)))
        dataset = open_dataset(folder, taxonomy="cityscapes19")
        sources = {
            "shards": Frames(dataset),
            "folder": real.FolderFrames(dataset, pairs, real.with_imagecodecs),
        }
        print_table(
            f"Scale-jittered GTA5 crops a second, in a DataLoader with {options.workers} workers.",
            ["Default crops", "Shards", "libspng folder", "Gain", "MB read for a crop"],
            rows(sources, options.steps, options.workers, options.rounds),
        )


if __name__ == "__main__":
    main()
