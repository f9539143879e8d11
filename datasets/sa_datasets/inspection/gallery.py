"""A few frames that show every class and every part of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from sa_datasets.colours import shrink
from sa_datasets.dataset import Dataset
from sa_datasets.inspection.comparison import parts_of
from sa_datasets.inspection.summary import counts_by_shard
from sa_datasets.sample import Pixels

_MAX_SIDE = 800


@dataclass(frozen=True)
class Frame:
    key: str
    part: str
    image: Pixels
    label: Pixels | None
    classes: list[int]  # found at full size


@dataclass(frozen=True)
class Gallery:
    dataset: Dataset
    parts: dict[int, str]  # by position in the dataset

    def frames(self) -> Iterator[Frame]:
        """Read one at a time, and reduced to a size for a page."""
        shown = self.dataset.subset(list(self.parts))
        for position, part in enumerate(self.parts.values()):
            sample = shown[position]
            label = None if sample.label is None else shrink(sample.label, _MAX_SIDE)
            classes = np.flatnonzero(shown.class_counts[position]).tolist()
            yield Frame(sample.key, part, shrink(sample.image, _MAX_SIDE), label, classes)


def choose_gallery(dataset: Dataset, size: int, split_name: str | None = None) -> Gallery:
    """A frame of each part, the best of each class still unseen, then even steps through parts."""
    parts = parts_of(dataset, split_name)
    members = [np.asarray(rows) for rows in dataset.index.groupby(parts).indices.values()]
    spreads = [rows[_ever_finer(len(rows), size)].tolist() for rows in members]
    spread = [row for turn in zip_longest(*spreads) for row in turn if row is not None]
    wanted = [*spread[: len(members)], *_class_examples(dataset), *spread]
    chosen = sorted(list(dict.fromkeys(wanted))[:size])
    return Gallery(dataset, {position: parts.iloc[position] for position in chosen})


def _ever_finer(length: int, count: int) -> list[int]:
    """Positions of which any first few are spread evenly: the start, the middle, the quarters."""
    halvings = range(count.bit_length() + 2)
    return list(dict.fromkeys(length * k // 2**n for n in halvings for k in range(2**n)))[:count]


def _class_examples(dataset: Dataset) -> list[int]:
    """Positions that together show every class, the rarest first."""
    most, totals = np.zeros((2, len(dataset.taxonomy)), np.int64)
    best: dict[int, tuple[int, list[int]]] = {}  # by class: a position, and all that it shows
    for positions, _, counts in counts_by_shard(dataset):
        for number in np.flatnonzero(counts.max(axis=0) > most).tolist():
            row = counts[:, number].argmax()
            most[number] = counts[row, number]
            best[number] = int(positions[row]), np.flatnonzero(counts[row]).tolist()
        totals += counts.sum(axis=0, dtype=np.int64)
    examples, seen = [], set[int]()
    for number in sorted(best, key=lambda number: totals[number]):
        if number not in seen:
            examples.append(best[number][0])
            seen.update(best[number][1])
    return examples
