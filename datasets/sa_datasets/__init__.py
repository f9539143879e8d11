"""Segmentation datasets as HDF5 shards: one writer, one reader, harmonised classes."""

from typing import TYPE_CHECKING

from sa_datasets.errors import DamagedShardError, SceneAdaptError
from sa_datasets.lazy import lazy_exports

if TYPE_CHECKING:
    from sa_datasets.camera import Camera, Pose
    from sa_datasets.dataset import Dataset, open_dataset
    from sa_datasets.sample import IGNORE, DatasetInfo, Sample
    from sa_datasets.writer import DatasetWriter, write_dataset

__all__ = [
    "IGNORE",
    "Camera",
    "DamagedShardError",
    "Dataset",
    "DatasetInfo",
    "DatasetWriter",
    "Pose",
    "Sample",
    "SceneAdaptError",
    "open_dataset",
    "write_dataset",
]

__getattr__ = lazy_exports(
    __name__,
    camera=["Camera", "Pose"],
    dataset=["Dataset", "open_dataset"],
    sample=["IGNORE", "DatasetInfo", "Sample"],
    writer=["DatasetWriter", "write_dataset"],
)
