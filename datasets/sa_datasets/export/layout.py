"""What a layout of exported files has to decide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from sa_datasets.dataset import Dataset
from sa_datasets.sample import Sample
from sa_datasets.taxonomies import Taxonomy

# From a sample with its stored ids, its part and its name: pictures by relative path, image first.
type Pictures = Callable[[Sample, str, str], Mapping[str, NDArray[Any]]]


@dataclass(frozen=True)
class Layout:
    folders: tuple[str, ...]  # at the top of the export
    taxonomy: str  # the default
    names: Callable[[Dataset], list[str]]  # a file stem for each sample; safe, and all different
    pictures: Callable[[Taxonomy, Taxonomy], Pictures]  # given the stored and the wanted classes
    pads_labels: bool  # whether unlabelled samples get an empty label
