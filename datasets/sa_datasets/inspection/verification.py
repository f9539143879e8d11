"""Reads every byte of some datasets, and checks their splits."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sa_datasets.dataset import open_dataset
from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import read_json
from sa_datasets.inspection.leaks import Finding, check_splits
from sa_datasets.manifest import MANIFEST, shard_files
from sa_datasets.progress import Progress, no_progress
from sa_datasets.shards import Shard

_READERS = 4  # hashing outruns any disk, so these only hide its latency


@dataclass(frozen=True)
class Verification:
    shards: int
    findings: list[Finding]
    damaged: set[Path]  # the folders that cannot be read in full

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind != "note"]


def verify(folders: Sequence[Path], progress: Progress = no_progress) -> Verification:
    """Carries on past every fault, so that all of them are named."""
    files = [(folder, path) for folder in dict.fromkeys(folders) for path in _expected(folder)]
    findings, damaged = [], set()
    with ThreadPoolExecutor(_READERS) as pool:
        faults = pool.map(_fault, (path for _, path in files))
        for done, ((folder, path), fault) in enumerate(zip(files, faults, strict=True), 1):
            progress("Verifying shards", done, len(files))
            if fault:
                findings.append(Finding("damage", str(path), fault))
                damaged.add(folder)
    datasets = []
    for folder in dict.fromkeys(folders):
        try:
            if folder not in damaged:
                datasets.append(open_dataset(folder))
        except SceneAdaptError as error:
            findings.append(Finding("damage", str(folder), str(error)))
    findings += check_splits(datasets)
    damaged |= {Path(path) for kind, path, _ in findings if kind == "damage"}.intersection(folders)
    return Verification(len(files), findings, damaged)


def _expected(folder: Path) -> list[Path]:
    """The shards that are there, and those that should be."""
    paths = set(shard_files(folder))
    with suppress(OSError, SceneAdaptError, KeyError, TypeError):  # opening it reports these
        paths |= {folder / entry["file"] for entry in read_json(folder / MANIFEST, "")["shards"]}
    return sorted(paths)


def _fault(path: Path) -> str | None:
    try:
        Shard(path).verify()
    except SceneAdaptError as error:
        return str(error)
    except OSError as error:
        return f"{path} cannot be read ({error.strerror}). Restore it from a copy."
    return None
