"""Real frames for the benchmarks, as shards and as a folder of image files.

SAMPLES is a folder with a few frames of each download, in the download's own layout:

    gta5/images/NAME.png                         gta5/labels/NAME.png
    kitti_semantics/training/image_2/NAME.png    kitti_semantics/training/semantic/NAME.png
    carla_tags/CameraRGB/NAME.png                carla_tags/CameraSeg/NAME.png
    mapillary_v1.2/PART/images/NAME.jpg          mapillary_v1.2/PART/labels/NAME.png

The CARLA frames are the Lyft/Udacity challenge's, with 13 tags in the red channel.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import imagecodecs
import numpy as np
from PIL import Image
from timing import require

from sa_datasets import Dataset, DatasetInfo, Sample, write_dataset
from sa_datasets.sample import Pixels, Window
from sa_datasets.taxonomies import class_table
from sceneadapt.frames import Frames


class Pair(NamedTuple):
    image: Path
    label: Path


class Download(NamedTuple):
    name: str
    classes: str
    images: str  # a pattern under SAMPLES
    labels: str  # the folder beside the images' own

    def pairs(self, root: Path, most: int = 12) -> list[Pair]:
        images = sorted(root.glob(self.images))[:most]
        require(images, f"{root} has no {self.images}. See tools/benchmarks/samples.py.")
        return [Pair(path, path.parents[1] / self.labels / f"{path.stem}.png") for path in images]

    def write(self, folder: Path, samples: Sequence[Sample], count: int = 0) -> Path:
        """A dataset of the samples, repeated until there are `count`."""
        repeated = islice(cycle(samples), count or len(samples))
        keyed = (replace(sample, key=f"{number:06d}") for number, sample in enumerate(repeated))
        info = DatasetInfo("benchmark", class_table(self.classes), str(folder))
        return write_dataset(folder, info, keyed, overwrite=True)


GTA5 = Download("GTA5", "gta5", "gta5/images/*.png", "labels")
KITTI = Download("KITTI", "kitti", "kitti_semantics/training/image_2/*.png", "semantic")
CARLA = Download("CARLA", "carla_13", "carla_tags/CameraRGB/*.png", "CameraSeg")
MAPILLARY = Download("Mapillary", "mapillary_v1.2", "mapillary_v1.2/*/images/*.jpg", "labels")


def parser_with_samples(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("samples", metavar="SAMPLES", type=Path)
    return parser


def load(pair: Pair) -> Sample:
    image, label = with_pillow(pair)
    jpeg = pair.image.read_bytes() if pair.image.suffix == ".jpg" else None
    return Sample(pair.image.stem, image, np.atleast_3d(label)[..., 0].copy(), jpeg=jpeg)


def with_grey_labels(pairs: Sequence[Pair], folder: Path) -> list[Pair]:
    """The same frames, with labels saved as plain ids: what a folder can be read fastest from."""
    folder.mkdir(parents=True)
    plain = [Pair(pair.image, folder / pair.label.name) for pair in pairs]
    for pair, copy in zip(pairs, plain, strict=True):
        with Image.open(pair.label) as label:
            Image.fromarray(np.atleast_3d(label)[..., 0]).save(copy.label)
    return plain


def with_pillow(pair: Sequence[Path | BinaryIO]) -> tuple[Pixels, Pixels]:
    with Image.open(pair[0]) as image, Image.open(pair[1]) as label:
        return np.asarray(image), np.asarray(label)


def with_imagecodecs(pair: Pair) -> tuple[Pixels, Pixels]:
    """The fastest decoders that we found: libspng or libjpeg-turbo, and OpenCV for labels."""
    decode = imagecodecs.jpeg8_decode if pair.image.suffix == ".jpg" else imagecodecs.spng_decode
    return decode(pair.image.read_bytes()), cv2.imread(str(pair.label), cv2.IMREAD_UNCHANGED)


def cut(arrays: Sequence[Pixels], window: Window) -> tuple[Pixels, ...]:
    top, left, height, width = window
    return tuple(array[top : top + height, left : left + width] for array in arrays)


class FolderFrames(Frames):
    """The frames of a dataset that `Download.write` made, from their image files instead."""

    def __init__(self, dataset: Dataset, pairs: Sequence[Pair], decode: Callable) -> None:
        super().__init__(dataset)
        self.pairs, self.decode = pairs, decode

    def read(self, position: int, window: Window) -> tuple[Pixels, Pixels]:
        image, label = cut(self.decode(self.pairs[position % len(self.pairs)]), window)
        return image, cv2.LUT(label, self.dataset.lookup)
