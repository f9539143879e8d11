"""A dataset as training sees it: images and labels, at the scale at which the network works."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_datasets import IGNORE, Dataset
from sa_datasets.sample import Pixels, Window

MOST_ENLARGEMENT = 2


class Frames:
    """Methods subclass it to supply other pixels or labels. It is pickled for loader workers."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.sizes: NDArray[np.int64] = dataset.index[["height", "width"]].to_numpy()

    def __len__(self) -> int:
        return len(self.dataset)

    def read(self, position: int, window: Window) -> tuple[Pixels, Pixels]:
        """The image and the label, which is all IGNORE when there is none."""
        sample = self.dataset.read(position, window)
        if sample.label is None:
            return sample.image, np.full(sample.image.shape[:2], IGNORE, np.uint8)
        return sample.image, sample.label

    def read_whole(self, position: int, size: tuple[int, int]) -> tuple[Pixels, Pixels]:
        """The whole frame, resized to (height, width)."""
        image, label = self.read(position, Window(0, 0, *self.sizes[position].tolist()))
        return resize_image(image, size), resize_label(label, size)


def working_size(height: int, width: int, short_side: int) -> tuple[int, int]:
    """The size at which a network sees a frame, so that a camera's resolution does not matter.

    In whole numbers, so that an exported graph arrives at the same size.
    """
    shorter = min(height, width)
    side = min(short_side, shorter * MOST_ENLARGEMENT)
    return height * side // shorter, width * side // shorter


def resize_image(image: Pixels, size: tuple[int, int]) -> Pixels:
    method = cv2.INTER_AREA if size[0] < image.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size[::-1], interpolation=method), np.uint8)


def resize_label(label: Pixels, size: tuple[int, int]) -> Pixels:
    return np.asarray(
        cv2.resize(label, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8
    )


def spread(total: int, count: int) -> list[int]:
    """Up to `count` positions, evenly over `total`."""
    return [int((n + 0.5) * total / min(count, total)) for n in range(min(count, total))]
