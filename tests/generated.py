"""Small generated datasets for the tests of every package."""

import numpy as np

from sa_datasets import DatasetInfo, Sample, write_dataset
from sa_datasets.taxonomies import class_table

ROAD, SKY, CAR = 7, 23, 26  # Cityscapes ids
_COLOURS = {ROAD: (90, 90, 90), SKY: (120, 170, 240), CAR: (200, 40, 40)}


def info(classes="cityscapes", recording="test", **fields):
    return DatasetInfo("test", class_table(classes), recording, **fields)


def street(number, height=48, width=64, seed=0, **fields):
    """Sky over a road with a car on it, which a network learns in a few steps."""
    random = np.random.default_rng([seed, number])
    label = np.full((height, width), ROAD, np.uint8)
    label[: height // 3] = SKY
    left = random.integers(width // 2 + 1)
    label[height // 2 : height * 7 // 8, left : left + width // 3] = CAR
    image = random.integers(0, 12, (height, width, 3), dtype=np.uint8)
    for value, colour in _COLOURS.items():
        image[label == value] += np.array(colour, np.uint8)
    return Sample(**{"key": f"{number:06d}", "image": image, "label": label, **fields})


def streets(folder, count=10, recording=None, seed=0, frames_per_shard=4, **fields):
    samples = (street(number, seed=seed, **fields) for number in range(count))
    return write_dataset(
        folder, info(recording=recording or str(folder)), samples, frames_per_shard
    )
