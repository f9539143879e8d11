"""A dataset in figures, from its shards' tables alone: no pixel is read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sa_datasets.dataset import Dataset
from sa_datasets.files import read_json
from sa_datasets.manifest import SKIPPED
from sa_datasets.splits import stored_splits
from sa_datasets.taxonomies import IGNORE, destinations


@dataclass(frozen=True)
class ClassShare:
    id: int
    name: str
    pixels: int
    share: float  # of all pixels of the labelled frames
    frames: int  # that show the class


@dataclass(frozen=True)
class MappedClass:
    """One of the dataset's own classes."""

    id: int
    name: str
    pixels: int
    share: float
    goes_to: str | None  # None: ignored
    reason: str


@dataclass(frozen=True)
class Summary:
    name: str
    path: str
    origin: str
    fixed_camera: bool
    samples: int
    labelled: int
    shards: int
    bytes: int  # of the whole dataset, like `shards`
    sizes: dict[str, int]  # samples by "WxH", commonest first
    sequences: int
    categories: dict[str, int]
    views: dict[str, int]
    official_split: dict[str, int]
    splits: dict[str, dict[str, int]]  # samples by split and part
    taxonomy: str
    pixels: int  # of the labelled frames
    classes: list[ClassShare]
    mapping: list[MappedClass]
    ignored_share: float  # pixels whose class has no place in the taxonomy
    classless_share: float  # pixels that were stored as 255
    skipped: list[dict[str, Any]]  # the path and cause of each file that the converter left out


def summarise(dataset: Dataset) -> Summary:
    index, table, taxonomy = dataset.index, dataset.info.classes, dataset.taxonomy
    own = np.zeros(len(table), np.int64)
    pixels, frames = np.zeros((2, len(taxonomy)), np.int64)
    for _, stored, mapped in counts_by_shard(dataset):
        own += stored.sum(axis=0, dtype=np.int64)
        pixels += mapped.sum(axis=0, dtype=np.int64)
        frames += np.count_nonzero(mapped, axis=0)
    total = int((index["height"] * index["width"] * index["labelled"]).sum())

    def share(count: int | np.integer[Any]) -> float:
        return int(count) / max(total, 1)

    mapping = []
    for i, (target, reason, _) in enumerate(destinations(table, taxonomy)):
        if i in table.ids:
            goes_to = None if target == IGNORE else taxonomy.names[target]
            mapping.append(
                MappedClass(i, table.names[i], int(own[i]), share(own[i]), goes_to, reason)
            )
    sizes = index.groupby(["width", "height"]).size().reset_index(name="samples")
    sizes = sizes.sort_values("samples", ascending=False, kind="stable")
    return Summary(
        name=dataset.name,
        path=str(dataset.path),
        origin=dataset.info.origin,
        fixed_camera=dataset.info.fixed_camera,
        samples=len(dataset),
        labelled=int(index["labelled"].sum()),
        shards=len(dataset.shards),
        bytes=sum(shard.header.file_length for shard in dataset.shards),
        sizes={f"{width}x{height}": n for width, height, n in sizes.to_numpy().tolist()},
        sequences=len(_tally(index["sequence"])),
        categories=_tally(index["category"]),
        views=_tally(index["view"]),
        official_split=_tally(index["official_split"]),
        splits=_split_sizes(dataset),
        taxonomy=taxonomy.name,
        pixels=total,
        classes=[
            ClassShare(i, taxonomy.names[i], int(pixels[i]), share(pixels[i]), int(frames[i]))
            for i in taxonomy.ids
        ],
        mapping=mapping,
        ignored_share=share(own.sum() - pixels.sum()),
        classless_share=share(total - own.sum()),
        skipped=_skipped(dataset),
    )


def counts_by_shard(
    dataset: Dataset,
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.uint32], NDArray[np.uint32]]]:
    """Positions of samples, with their pixels by stored class and by the taxonomy's class.

    A shard at a time, since all counts at once could take hundreds of megabytes.
    """
    lookup = dataset.lookup[: len(dataset.info.classes)]
    # Columns are copied and added, since a matrix product would wake BLAS's threads each time.
    kept = np.flatnonzero(lookup != IGNORE)
    firsts = kept[np.unique(lookup[kept], return_index=True)[1]]
    others = np.setdiff1d(kept, firsts).tolist()
    rows = dataset.index["row"].to_numpy()
    for number, positions in dataset.index.groupby("shard").indices.items():
        stored = dataset.shards[int(str(number))].class_counts()[rows[positions]]
        mapped = np.zeros((len(stored), len(dataset.taxonomy)), np.uint32, order="F")
        mapped[:, lookup[firsts]] = stored[:, firsts]
        for other in others:
            mapped[:, lookup[other]] += stored[:, other]
        yield np.asarray(positions), stored, mapped


def _tally(values: "pd.Series[str]") -> dict[str, int]:
    return {str(value): int(n) for value, n in values.value_counts().sort_index().items() if value}


def _split_sizes(dataset: Dataset) -> dict[str, dict[str, int]]:
    whole = len(dataset) == sum(map(len, dataset.shards))
    present = None if whole else set(dataset.index["key"].tolist())
    return {
        name: {
            part: len(keys if present is None else present.intersection(keys))
            for part, keys in split.parts.items()
        }
        for name, split in stored_splits(dataset.path).items()
    }


def _skipped(dataset: Dataset) -> list[dict[str, Any]]:
    path = dataset.path / SKIPPED
    return list(read_json(path, "Delete it; the samples do not need it.")) if path.exists() else []
