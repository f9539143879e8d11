"""What producers hand to the writer, and what the reader hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sa_datasets.camera import Camera
from sa_datasets.taxonomies import IGNORE, Taxonomy

__all__ = ["IGNORE", "DatasetInfo", "Pixels", "Sample", "Window"]

type Pixels = NDArray[np.uint8]


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int


@dataclass(frozen=True, eq=False)
class Sample:
    """One frame. Frames with the same `sequence` and `time` show the same moment."""

    key: str  # unique within the dataset, and the same however the source was laid out
    image: Pixels  # (H, W, 3) RGB
    label: Pixels | None = None  # (H, W) class ids; IGNORE marks pixels without a class
    depth: NDArray[np.float32] | None = None  # (H, W) metres along the optical axis
    instances: NDArray[np.uint32] | None = None  # (H, W) object ids; 0 is no object
    jpeg: bytes | None = None  # the file that `image` was decoded from, stored in its place
    official_split: str = ""  # "train", "val", "test", or empty
    sequence: str = ""  # without a `time`, a sequence is never divided by a split
    time: float | None = None  # seconds within the sequence
    view: str = ""  # which camera of a rig
    category: str = ""  # such as "fixed" or "helicopter"
    camera: Camera | None = None
    weather: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class DatasetInfo:
    """What holds for a whole dataset. Every shard carries a copy."""

    origin: str  # a format such as "kitti", or a simulator such as "minitown"
    classes: Taxonomy  # what the stored label ids mean
    # Datasets with the same `recording` picture the same events: the views of one capture, or
    # two conversions of one download. Splits and evaluation rely on it to prevent leaks.
    recording: str
    fixed_camera: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)  # JSON; all that shaped the data

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "classes": self.classes.to_json(), "options": dict(self.options)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "classes": Taxonomy.from_json(stored["classes"])})
