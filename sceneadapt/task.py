"""What a method is given to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from sa_datasets import Dataset, SceneAdaptError
from sa_datasets.progress import Progress, no_progress
from sa_datasets.taxonomies import Taxonomy
from sceneadapt.runs import PREPARED, read_tensors, write_tensors
from sceneadapt.settings import Settings


@dataclass(frozen=True)
class Task:
    settings: Settings
    taxonomy: Taxonomy
    labelled: list[Dataset]  # the training parts of the sources
    unlabelled: Dataset | None  # the target's training part, with its labels hidden
    device: torch.device
    folder: Path
    progress: Progress = no_progress

    @property
    def target(self) -> Dataset:
        if self.unlabelled is None:
            raise SceneAdaptError(
                f"{self.settings.method} has no target. Set target_use = 'images'."
            )
        return self.unlabelled

    def prepared(self, work: Callable[[], Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """The result of slow `work`, kept in the run so that a resume does not repeat it."""
        path = self.folder / PREPARED
        if not path.exists():
            write_tensors(path, work())
        return read_tensors(path)
