"""The one reader: a dataset's samples, chosen by split and selectors, under a taxonomy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sa_datasets.camera import Camera
from sa_datasets.errors import SceneAdaptError
from sa_datasets.index import build_index
from sa_datasets.manifest import locate, open_shards
from sa_datasets.sample import IGNORE, DatasetInfo, Pixels, Sample, Window
from sa_datasets.selectors import matching, parse_name, seeded_subset
from sa_datasets.shards import Shard
from sa_datasets.shards.layout import FIELDS, digest
from sa_datasets.splits import rows_in_part
from sa_datasets.taxonomies import Taxonomy, load_taxonomy, lookup_table, training_taxonomy


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A sequence of samples. It holds no open file, so DataLoader workers can share it."""

    name: str  # as the user gave it, selectors included
    path: Path
    info: DatasetInfo
    taxonomy: Taxonomy  # the classes that labels come out in
    index: pd.DataFrame  # a row a sample
    shards: Sequence[Shard]
    fields: tuple[str, ...] = FIELDS  # the arrays that `read` fills

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self)} samples, {self.taxonomy.name}>"

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, position: int) -> Sample:
        return self.read(position)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.read, range(len(self)))

    @property
    def classes(self) -> list[str]:
        """Names, by label id."""
        return list(self.taxonomy.names)

    @cached_property
    def lookup(self) -> Pixels:
        """(256,) from stored ids to the taxonomy's."""
        if self._is_native:
            return np.arange(256, dtype=np.uint8)
        return lookup_table(self.info.classes, self.taxonomy)

    @cached_property
    def class_counts(self) -> NDArray[np.int64]:
        """(samples, classes) pixels under the taxonomy, without reading any."""
        starts = np.cumsum([0, *map(len, self.shards)])
        rows = starts[self._places[:, 0]] + self._places[:, 1]
        own = np.concatenate([shard.class_counts() for shard in self.shards])[rows]
        counts = np.zeros((len(self), len(self.taxonomy)), np.int64)
        for stored, mapped in enumerate(self.lookup[: own.shape[1]]):
            if mapped != IGNORE and "label" in self.fields:
                counts[:, mapped] += own[:, stored]
        return counts

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the images do, or their order."""
        return f"{digest(self.index['content'].to_numpy().tobytes()):016x}"

    def read(self, position: int, window: Sequence[int] | None = None) -> Sample:
        """`window` is (top, left, height, width). Only the tiles under it are decoded."""
        shard, row = self._find(position)
        area = None if window is None else Window(*map(int, window))
        sample = shard.read(row, area, self.fields)
        if sample.label is None or self._is_native:
            return sample
        return replace(sample, label=self._mapped(sample.label))

    def read_label(self, position: int) -> Pixels | None:
        """The label alone, which is far quicker than a sample."""
        shard, row = self._find(position)
        label = shard.read_arrays(row, None, {"label"} & set(self.fields)).get("label")
        return None if label is None else self._mapped(label)

    def camera(self, position: int) -> Camera | None:
        shard, row = self._find(position)
        return shard.camera(row)

    def subset(self, rows: ArrayLike) -> Self:
        """The samples at some positions, or under a boolean mask."""
        chosen = np.arange(len(self))[np.asarray(rows) if np.size(rows) else []]
        return replace(self, index=self.index.iloc[chosen].reset_index(drop=True))

    def labelled(self) -> Self:
        return self.subset(self.index["labelled"].to_numpy())

    def without_labels(self) -> Self:
        """The same images, with no way to their labels through `read` or `class_counts`."""
        return replace(self, index=self.index.assign(labelled=False), fields=("image",))

    def under(self, taxonomy: str | Path | Taxonomy) -> Self:
        """The same samples, with labels in another taxonomy."""
        if taxonomy == "native":
            taxonomy = self.info.classes
        elif taxonomy == "common":
            taxonomy = training_taxonomy([self.info.classes], "common")
        elif not isinstance(taxonomy, Taxonomy):
            taxonomy = load_taxonomy(str(taxonomy))
        return replace(self, taxonomy=taxonomy)

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        """(samples, 2) shard and row, since pandas is too slow to ask for each sample."""
        return self.index[["shard", "row"]].to_numpy(np.int64)

    @cached_property
    def _is_native(self) -> bool:
        return self.taxonomy == self.info.classes

    def _find(self, position: int) -> tuple[Shard, int]:
        shard, row = self._places[position]
        return self.shards[shard], row

    def _mapped(self, label: Pixels) -> Pixels:
        return label if self._is_native else np.asarray(cv2.LUT(label, self.lookup), np.uint8)


def open_dataset(
    name: str | Path, split: str | None = None, taxonomy: str | Path | Taxonomy = "native"
) -> Dataset:
    """Open a dataset by path or by its name under the data root.

    `name` may end in selectors, as in "mss:category=fixed" or "cityscapes:share=0.05". `split`
    is "train", "val", "test" or "all", or "NAME/train" for a named split. A share is taken of
    what the split and the other selectors leave.
    """
    location, selectors = parse_name(name)
    folder = locate(location)
    shards = open_shards(folder)
    index, info = build_index(shards), shards[0].info
    dataset = Dataset(str(name), folder, info, info.classes, index, shards).under(taxonomy)
    chosen = matching(index, selectors)
    if not chosen.any():
        raise SceneAdaptError(f"No sample of {folder} passes {name}. Loosen the selectors.")
    if split not in (None, "all"):
        chosen &= rows_in_part(folder, index, str(split))
    if not chosen.all():
        dataset = dataset.subset(chosen)
    if selectors:
        dataset = dataset.subset(seeded_subset(dataset.index["key"].tolist(), selectors))
    return dataset
