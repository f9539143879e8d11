"""Shards beside folders of image files, WebDataset and Hugging Face datasets, on one core.

Every reader must return the source's exact pixels, plain h5py too, and damage must be found.
"""

import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (registers the filters)
import numpy as np
import samples as real
from PIL import Image
from timing import ms, print_table, race, require, use_one_core

from sa_datasets import Dataset, Sample, open_dataset
from sa_datasets.errors import DamagedShardError
from sa_datasets.sample import Pixels, Window

SHARDS, PILLOW = "Shards, by `open_dataset`", "Folder, Pillow"
FASTEST = "Folder, libspng or libjpeg-turbo"
CROPS_A_FRAME = 4
CROP_SIDES = {real.GTA5: 512, real.KITTI: 256, real.CARLA: 384}  # a JPEG file is decoded whole

type Arrays = tuple[Pixels, ...]  # an image and its label
type Reader = Callable[[], Iterable[Arrays]]


def webdataset_reader(pairs: list[real.Pair], path: Path) -> Reader:
    import webdataset

    with path.open("wb") as file, webdataset.TarWriter(file, encoder=False) as archive:
        for number, (image, label) in enumerate(pairs):
            files = {"image": image.read_bytes(), "label": label.read_bytes()}
            archive.write({"__key__": str(number), **files})
    stream = webdataset.WebDataset(str(path), shardshuffle=False).to_tuple("image", "label")
    return lambda: (real.with_pillow(list(map(io.BytesIO, files))) for files in stream)


def hugging_face_reader(pairs: list[real.Pair], folder: Path) -> Reader:
    os.environ["HF_HUB_OFFLINE"] = "1"
    import datasets

    datasets.disable_progress_bars()
    columns = {name: [str(getattr(pair, name)) for pair in pairs] for name in real.Pair._fields}
    features = datasets.Features({name: datasets.Image() for name in columns})
    datasets.Dataset.from_dict(columns, features).save_to_disk(folder)  # embeds the files
    stored = datasets.load_from_disk(folder)
    return lambda: ((np.asarray(row["image"]), np.asarray(row["label"])) for row in stored)


def with_h5py(dataset: Dataset) -> Iterator[Arrays]:
    with h5py.File(dataset.shards[0].path) as shard:
        for row, sample in enumerate(shard["samples"][:]):
            area = np.s_[row, : sample["height"], : sample["width"]]
            if sample["has_jpeg"]:
                image = np.asarray(Image.open(io.BytesIO(shard[f"jpeg/{row}"][:])))
            else:
                image = shard["images"][area]
            yield image, shard["labels"][area]


def arrays(sample: Sample) -> Arrays:
    return sample.image, sample.label


def same(found: Iterable[Arrays], expected: Iterable[Arrays]) -> bool:
    frames = zip(found, expected, strict=True)
    return all(all(map(np.array_equal, ours, theirs)) for ours, theirs in frames)


def checked_race(readers: dict[str, Reader], truth: list[Arrays], rounds: int) -> dict[str, float]:
    """Seconds for each item. The check also warms the cache."""
    for name, reader in readers.items():
        require(same(reader(), truth), f"{name} returned other pixels than the source's.")
    laps = {name: lambda read=read: sum(1 for _ in read()) for name, read in readers.items()}
    return {name: best / len(truth) for name, best in race(laps, rounds).items()}


def random_crops(samples: list[Sample], side: int) -> list[tuple[int, Window]]:
    random, crops = np.random.default_rng(0), []
    for position in random.permutation(len(samples) * CROPS_A_FRAME) % len(samples):
        top, left = (random.integers(length - side + 1) for length in samples[position].label.shape)
        crops.append((position, Window(top, left, side, side)))
    return crops


def damage_found(dataset: Dataset, truth: list[Arrays], flips: int) -> int:
    """How many flipped bytes reading refuses. The others must lie in bytes that it never uses."""
    path, refused = dataset.shards[0].path, 0
    for offset in np.random.default_rng(0).integers(path.stat().st_size, size=flips):
        stored = np.memmap(path, mode="r+")
        stored[offset] ^= 0xFF
        try:
            unharmed = same(map(arrays, open_dataset(dataset.path)), truth)
            require(unharmed, f"Byte {offset} was flipped, and wrong pixels came back.")
        except DamagedShardError:
            refused += 1
        stored[offset] ^= 0xFF
    return refused


def measure(
    download: real.Download, originals: list[real.Pair], root: Path, rounds: int
) -> dict[str, str]:
    """A column of the table."""
    samples = list(map(real.load, originals))
    truth = list(map(arrays, samples))
    pairs = real.with_grey_labels(originals, root / "labels")
    writing = race({"": partial(download.write, root / "shards", samples)}, min(rounds, 2))[""]
    dataset = open_dataset(root / "shards")
    require(same(with_h5py(dataset), truth), "Plain h5py returned other pixels than the source's.")

    readers = {
        SHARDS: lambda: map(arrays, dataset),
        FASTEST: lambda: map(real.with_imagecodecs, pairs),
        PILLOW: lambda: map(real.with_pillow, pairs),
        "WebDataset, Pillow": webdataset_reader(pairs, root / "frames.tar"),
        "Hugging Face datasets": hugging_face_reader(pairs, root / "arrow"),
    }
    frames = checked_race(readers, truth, rounds)
    height, width = np.median([sample.label.shape for sample in samples], axis=0)
    column = {"Frames": f"{len(samples)}, about {width:.0f}x{height:.0f}"}
    column |= {f"Frame: {name}": ms(time) for name, time in frames.items()}
    column["**Frame: gain on the fastest folder**"] = f"{frames[FASTEST] / frames[SHARDS]:.2f}x"
    column["**Frame: gain on Pillow**"] = f"{frames[PILLOW] / frames[SHARDS]:.2f}x"

    if download in CROP_SIDES:
        side = CROP_SIDES[download]
        crops = random_crops(samples, side)
        readers = {
            SHARDS: lambda: (arrays(dataset.read(*crop)) for crop in crops),
            FASTEST: lambda: (real.cut(real.with_imagecodecs(pairs[i]), at) for i, at in crops),
        }
        times = checked_race(readers, [real.cut(truth[i], at) for i, at in crops], rounds)
        column["Crop: size"] = f"{side}x{side}"
        column |= {f"Crop: {name}": ms(time) for name, time in times.items()}
        column["**Crop: gain on the fastest folder**"] = f"{times[FASTEST] / times[SHARDS]:.1f}x"

    source_bytes = sum(path.stat().st_size for pair in originals for path in pair)
    stored_bytes = sum(shard.header.file_length for shard in dataset.shards)
    column["**Size against the source files**"] = f"{stored_bytes / source_bytes:.2f}x"
    column["Writing a frame"] = ms(writing / len(samples))
    column["Exact pixels, also by plain h5py"] = "yes"  # or the run has ended above
    flips = 4 * rounds
    refused = damage_found(dataset, truth, flips)
    column["Flipped bytes: refused, harmless"] = f"{refused}, {flips - refused}"
    return column


def main() -> None:
    parser = real.parser_with_samples(__doc__)
    parser.add_argument("--frames", type=int, default=12, help="at most, of each dataset")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    use_one_core()
    columns = {}
    for download in (real.GTA5, real.KITTI, real.CARLA, real.MAPILLARY):
        pairs = download.pairs(options.samples, options.frames)
        rounds = min(options.rounds, 2) if download is real.MAPILLARY else options.rounds
        with tempfile.TemporaryDirectory() as root:
            columns[download.name] = measure(download, pairs, Path(root), rounds)
    print_table(
        "Reading an image and its label: one core, warm cache, best round.",
        ["", *columns],
        ([row, *(column.get(row, "") for column in columns.values())] for row in columns["GTA5"]),
    )


if __name__ == "__main__":
    main()
