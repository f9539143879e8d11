"""A run's folder. It holds only JSON and safetensors, so loading one never executes code."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import atomic_path, check_version, read_json, write_json
from sa_datasets.shards.layout import digest
from sa_datasets.taxonomies import Taxonomy
from sceneadapt.hardware import choose_device
from sceneadapt.models import create_model
from sceneadapt.prediction import Predictor
from sceneadapt.settings import Settings

RUN_VERSION = 1
DESCRIPTION = "run.json"
WEIGHTS = "weights.safetensors"  # written last: a run that has it is finished
CHECKPOINT = "checkpoint.safetensors"
TRAINED_ON = "trained-on.safetensors"
PREPARED = "prepared.safetensors"  # what a method worked out before its first step
LOG = "log.jsonl"
REPORT = "report.html"
FILES = (WEIGHTS, CHECKPOINT, PREPARED, TRAINED_ON, LOG, REPORT, DESCRIPTION)

_CHECKSUM = "checksum"
_RESTORE = "Restore it from a copy, or train again."


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Settings
    taxonomy: Taxonomy
    data: list[dict[str, Any]]  # each dataset's role, name, size and fingerprint
    processes: int = 1

    @property
    def finished(self) -> bool:
        return (self.folder / WEIGHTS).exists()

    def to_json(self) -> dict[str, Any]:
        return {
            "version": RUN_VERSION,
            "settings": asdict(self.settings),
            "processes": self.processes,
            "data": self.data,
            "taxonomy": self.taxonomy.to_json(),
        }

    def save(self, trained_on: Mapping[str, NDArray[np.uint64]]) -> None:
        hashes = {
            name: torch.from_numpy(values.view(np.int64)) for name, values in trained_on.items()
        }
        write_tensors(self.folder / TRAINED_ON, hashes)
        write_json(self.folder / DESCRIPTION, self.to_json())

    def trained_on(self) -> dict[str, NDArray[np.uint64]]:
        """The `moment` and `content` hashes of every frame that shaped the weights."""
        stored = read_tensors(self.folder / TRAINED_ON)
        return {name: values.numpy().view(np.uint64) for name, values in stored.items()}

    def log(self) -> list[dict[str, float]]:
        path = self.folder / LOG
        lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
        # A kill may have cut the last line.
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def weights(self) -> dict[str, Tensor]:
        """The final weights or, while the run is unfinished, those of its last checkpoint."""
        if self.finished:
            return read_tensors(self.folder / WEIGHTS)
        if (self.folder / CHECKPOINT).exists():
            return with_prefix(read_tensors(self.folder / CHECKPOINT), "method.segmenter.")
        raise SceneAdaptError(f"{self.folder} has no weights yet. Repeat its sa-train command.")

    def predictor(self, device: str | None = None) -> Predictor:
        segmenter = create_model(self.settings.model, len(self.taxonomy), weights="none")
        try:
            segmenter.load_state_dict(self.weights())
        except RuntimeError as error:
            raise SceneAdaptError(
                f"The weights in {self.folder} do not fit its {DESCRIPTION}. {_RESTORE}"
            ) from error
        segmenter.to(choose_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
        return Predictor(segmenter.eval(), self.taxonomy, self.settings.short_side)


def load_run(folder: str | Path) -> Run:
    path = Path(folder) / DESCRIPTION
    if not path.exists():
        raise SceneAdaptError(
            f"{folder} is not a run: it has no {DESCRIPTION}. Name sa-train's --out."
        )
    stored = read_json(path, _RESTORE)
    try:
        check_version(path, stored["version"], RUN_VERSION)
        settings = Settings.from_mapping(stored["settings"])
        taxonomy = Taxonomy.from_json(stored["taxonomy"])
        return Run(Path(folder), settings, taxonomy, stored["data"], stored["processes"])
    except (KeyError, TypeError) as error:
        raise SceneAdaptError(f"{path} does not describe a run. {_RESTORE}") from error


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(plain, {_CHECKSUM: _checksum(plain)}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    content = path.read_bytes()
    try:
        tensors = load(content)
    except SafetensorError as error:
        raise SceneAdaptError(f"{path} is damaged ({error}). {_RESTORE}") from error
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    if header.get("__metadata__", {}).get(_CHECKSUM) != _checksum(tensors):
        raise SceneAdaptError(f"{path} is damaged: it does not match its checksum. {_RESTORE}")
    return tensors


def with_prefix(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors whose names begin with `prefix`, without it."""
    return {
        name[len(prefix) :]: value for name, value in tensors.items() if name.startswith(prefix)
    }


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    hashes = [f"{name} {digest(tensors[name].numpy().tobytes())}" for name in sorted(tensors)]
    return f"{digest(' '.join(hashes).encode()):016x}"
