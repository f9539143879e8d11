"""Opens the data of a run. Only here are splits chosen and the target's labels hidden."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sa_datasets import Dataset, SceneAdaptError, open_dataset
from sa_datasets.manifest import locate
from sa_datasets.partition import Recipe
from sa_datasets.selectors import parse_name
from sa_datasets.shards.layout import digest
from sa_datasets.splits import DEFAULT_SPLIT, ensure_split
from sa_datasets.taxonomies import Taxonomy, training_taxonomy

PAPER_SPLIT = "paper"
_MADE_ON_DEMAND = {DEFAULT_SPLIT: None, PAPER_SPLIT: Recipe(by="frame")}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Domains:
    taxonomy: Taxonomy
    labelled: list[Dataset]  # training parts
    validation: list[Dataset]  # of the same datasets
    unlabelled: Dataset | None  # the target's training part

    @property
    def training(self) -> list[Dataset]:
        return self.labelled if self.unlabelled is None else [*self.labelled, self.unlabelled]

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "role": "unlabelled" if dataset is self.unlabelled else "labelled",
                "name": dataset.name,
                "origin": dataset.info.origin,
                "frames": len(dataset),
                "images": dataset.fingerprint,
                "labels": f"{digest(dataset.class_counts.tobytes()):016x}",
            }
            for dataset in self.training
        ]

    def hashes(self, validation_chooses: bool) -> dict[str, NDArray[np.uint64]]:
        """Of every frame that shapes the weights, as those do that choose the best checkpoint."""
        seen = self.training + (self.validation if validation_chooses else [])
        return {
            column: np.unique(np.concatenate([dataset.index[column] for dataset in seen]))
            for column in ("moment", "content")
        }


def open_domains(
    sources: tuple[str, ...], target: str, target_use: str, split: str, taxonomy: str | Taxonomy
) -> Domains:
    """`target_use` is a method's: "none", "images" or "labels"."""
    if not isinstance(taxonomy, Taxonomy):
        tables = [open_dataset(name).info.classes for name in sources]
        taxonomy = training_taxonomy(tables, taxonomy or None)

    def part(name: str, which: str) -> Dataset:
        dataset = open_dataset(name, f"{split}/{which}", taxonomy)
        if which == "train" and not len(dataset):
            raise SceneAdaptError(
                f"{name} has no training frames. Check its selectors and its split."
            )
        return dataset

    taught = (target,) if target_use == "labels" else sources
    for name in (*sources, target) if target else sources:
        prepare_split(name, split)
    labelled = [part(name, "train").labelled() for name in taught]
    for dataset in labelled:
        if not len(dataset):
            raise SceneAdaptError(
                f"{dataset.name} has no labelled training frames. "
                "Unlabelled data goes in --target, with a method that adapts."
            )
        require_shared_classes(dataset)
    validation = [part(name, "val").labelled() for name in taught]
    unlabelled = part(target, "train").without_labels() if target_use == "images" else None
    return Domains(taxonomy, labelled, list(filter(len, validation)), unlabelled)


def prepare_split(dataset: str, name: str) -> None:
    """Make the default split or the paper's, if the dataset lacks it."""
    folder = locate(parse_name(dataset)[0])
    if name not in _MADE_ON_DEMAND:
        return
    try:
        made = ensure_split(folder, name, _MADE_ON_DEMAND[name])
    except OSError:
        if name != DEFAULT_SPLIT:
            raise
        log.info(f"{folder} has no split and is read-only: using the one that seed 0 gives.")
        return
    if made:
        sizes = ", ".join(f"{len(keys)} {part}" for part, keys in made.parts.items())
        log.info(f"{folder} had no {name} split: made one with seed {made.recipe.seed} ({sizes}).")


def require_shared_classes(dataset: Dataset) -> None:
    if not dataset.class_counts.any():
        raise SceneAdaptError(
            f"No labelled pixel of {dataset.name} has a class in {dataset.taxonomy.name}. Choose "
            "another taxonomy, or place the dataset's classes with a `concept` column in its CSV."
        )
