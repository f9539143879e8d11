"""Datasets, or groups within them, in one taxonomy so that they can stand side by side."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sa_datasets.dataset import Dataset, open_dataset
from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.files import data_root
from sa_datasets.manifest import locate_all
from sa_datasets.partition import PARTS
from sa_datasets.selectors import parse_name
from sa_datasets.splits import DEFAULT_SPLIT, parse_part, read_split, split_names, split_path
from sa_datasets.taxonomies import load_taxonomy, training_taxonomy

MAX_GROUPS = 50


def expand_names(names: Sequence[str]) -> dict[str, Path]:
    """The folder behind each name. A folder of datasets gives a name for each of them."""
    folders = {}
    for name in names:
        location, _ = parse_name(name)
        found = locate_all(location)
        if found in ([Path(location)], [data_root() / location]):
            folders[name] = found[0]
        else:
            folders |= {f"{folder}{name.removeprefix(location)}": folder for folder in found}
    return folders


def open_for_comparison(
    names: Sequence[str],
    taxonomy: str | None = None,
    split: str | None = None,
    by: str | None = None,
) -> list[Dataset]:
    """By default, datasets keep their own classes if they share them, and else get `common`.

    `by` is "split" or a column of the index, and divides each dataset by it. `split` narrows the
    datasets to a part, as in "train", or names the split to divide by.
    """
    split_name, part = parse_part(split) if split not in (None, "all") else (None, None)
    datasets = [open_dataset(name, split if part else None) for name in names]
    for dataset in datasets:
        if split_name and not part and split_name not in (known := split_names(dataset.path)):
            raise unknown_name(f"split of {dataset.path}", split_name, [*PARTS, "all", *known])
    tables = [dataset.info.classes for dataset in datasets if dataset.info.classes.scored]
    if taxonomy is None and len({table.classes for table in tables}) > 1:
        taxonomy = "common"
    if taxonomy == "common" and tables:
        shared = training_taxonomy(tables, taxonomy)
        datasets = [dataset.under(shared) for dataset in datasets]
    elif taxonomy not in (None, "native", "common"):
        shared = load_taxonomy(taxonomy)
        datasets = [dataset.under(shared) for dataset in datasets]
    if by is None:
        return datasets
    return [group for dataset in datasets for group in _divide(dataset, by, split_name)]


def parts_of(dataset: Dataset, name: str | None = None) -> "pd.Series[str]":
    """Each sample's part in a stored split, or its official part if there is no such split."""
    path = split_path(dataset.path, name or DEFAULT_SPLIT)
    if not path.exists():
        return dataset.index["official_split"]
    parts = read_split(path).homes()
    return pd.Series([parts.get(key, "") for key in dataset.index["key"].tolist()], dtype=str)


def _divide(dataset: Dataset, by: str, split_name: str | None) -> list[Dataset]:
    values = parts_of(dataset, split_name) if by == "split" else dataset.index[by]
    groups = dataset.index.groupby(values).indices
    if len(groups) > MAX_GROUPS:
        raise SceneAdaptError(
            f"{dataset.name} has {len(groups):,} values of {by}, and at most {MAX_GROUPS} can be "
            f"compared. Choose some, as in {dataset.name}:{by}=FIRST+SECOND."
        )
    return [
        replace(dataset.subset(rows), name=f"{dataset.name} ({value or f'no {by}'})")
        for value, rows in groups.items()
    ]
