"""Samples that stand in two parts of a split: as the same moment, or as the same image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sa_datasets.dataset import Dataset, open_dataset
from sa_datasets.errors import SceneAdaptError
from sa_datasets.partition import PARTS
from sa_datasets.splits import other_views, read_split, split_names, split_path

_OFFICIAL = "(official)"  # no stored split can have this name
_SHARED = {"moment": "moments", "content": "identical images"}


class Finding(NamedTuple):
    kind: str  # "damage", "split" or "leak", which are problems, or "note"
    path: str
    message: str


class _Part(NamedTuple):
    folder: Path
    name: str
    rows: pd.DataFrame


def check_splits(datasets: Sequence[Dataset]) -> Iterator[Finding]:
    """Compare splits of the same name, within and between datasets and with their other views."""
    everything = {dataset.path.resolve(): dataset for dataset in datasets}
    for dataset in datasets:
        yield from _repeated_images(dataset)
        try:
            for view in other_views(dataset.path, dataset.index):
                if view.resolve() not in everything:
                    everything[view.resolve()] = open_dataset(view)
        except SceneAdaptError as error:
            message = f"{dataset.path} could not be compared with its other views. {error}"
            yield Finding("note", str(dataset.path), message)

    splits: dict[str, list[_Part]] = defaultdict(list)
    for dataset in everything.values():
        yield from _collect_parts(dataset, splits)
    for name, parts in splits.items():
        for first, second in combinations(parts, 2):
            if first.name != second.name:
                yield from _leaks(name, first, second)


def _collect_parts(dataset: Dataset, splits: dict[str, list[_Part]]) -> Iterator[Finding]:
    folder, index = dataset.path, dataset.index[["key", "official_split", "time", *_SHARED]]
    names = split_names(folder)
    if not names:
        official = index["official_split"]
        splits[_OFFICIAL] += [_Part(folder, part, index[official == part]) for part in PARTS]
    keys = set(index["key"].tolist())
    for name in names:
        path = split_path(folder, name)
        try:
            split = read_split(path)
        except SceneAdaptError as error:
            yield Finding("damage", str(folder), str(error))
            continue
        listed = set[str]().union(*split.parts.values())
        if strangers := listed - keys:
            message = (
                f"{path} lists {len(strangers):,} samples that the dataset lacks, such as "
                f"{min(strangers)!r}. Make it again with `sa-split --overwrite`."
            )
            yield Finding("split", str(path), message)
        if unlisted := keys - listed:
            message = f"{path} leaves out {len(unlisted):,} samples, such as {min(unlisted)!r}."
            yield Finding("note", str(path), message)
        if split.by == "frame" and index["time"].notna().any():
            message = f"{path} is drawn by frame, so its test frames have neighbours in training."
            yield Finding("note", str(path), message)
        for part in PARTS:
            members = set(split.parts.get(part, []))  # `isin` takes seconds on many keys
            rows = index[[key in members for key in index["key"].tolist()]]
            splits[name].append(_Part(folder, part, rows))


def _leaks(split: str, first: _Part, second: _Part) -> Iterator[Finding]:
    for column, things in _SHARED.items():
        shared = first.rows[first.rows[column].isin(second.rows[column])]
        if shared.empty:
            continue
        twins = second.rows[second.rows[column] == shared[column].iloc[0]]
        fix = (
            "Split the datasets again in one command, with `sa-split --overwrite`. If they are "
            "different selections of one recording, train and score on the same one."
            if column == "moment"
            else "Remove one of each pair from the split's file or from the source."
        )
        yield Finding(
            "leak",
            str(first.folder),
            f"Split {split}: {first.name} of {first.folder} and {second.name} of {second.folder} "
            f"share {things} ({shared[column].nunique():,}), such as {shared['key'].iloc[0]!r} "
            f"and {twins['key'].iloc[0]!r}. {fix}",
        )


def _repeated_images(dataset: Dataset) -> Iterator[Finding]:
    index = dataset.index
    repeats = index[index["content"].duplicated()]
    if not repeats.empty:
        pair = index["key"][index["content"] == repeats["content"].iloc[0]].tolist()
        message = (
            f"{dataset.path} has duplicate images ({len(repeats):,}), "
            f"such as {pair[0]!r} and {pair[1]!r}."
        )
        yield Finding("note", str(dataset.path), message)
