"""What a conversion wrote and skipped, read back from the dataset so that it survives a resume."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sa_datasets.conversion.plan import Skipped
from sa_datasets.files import read_json, write_json
from sa_datasets.manifest import NOTES, SKIPPED, shard_files
from sa_datasets.shards import Shard
from sa_datasets.taxonomies import Role, Taxonomy


@dataclass(frozen=True)
class Report:
    folder: Path
    frames: int
    labelled: int
    splits: dict[str, int]  # frames in each official split
    shards: int
    size: int  # bytes
    ignored_share: float  # of the labels' pixels, those stored as IGNORE
    all_void: bool
    skipped: list[Skipped]
    was_there: bool = False  # the same conversion had finished before, so nothing was written

    @classmethod
    def read(cls, folder: Path, classes: Taxonomy) -> Self:
        paths = shard_files(folder)
        splits: Counter[str] = Counter()
        counts, labelled, pixels = np.zeros(len(classes), np.int64), 0, 0
        for shard in map(Shard, paths):
            splits.update(split.decode() for split in shard.samples["official_split"])
            rows = shard.samples[shard.samples["has_label"] > 0]
            labelled += len(rows)
            pixels += int(rows["height"].astype(np.int64) @ rows["width"])
            counts += shard.class_counts().sum(axis=0, dtype=np.int64)
        seen = {classes.classes[number].role for number in np.flatnonzero(counts)}
        return cls(
            folder,
            frames=splits.total(),
            labelled=labelled,
            splits={split: splits[split] for split in ("train", "val", "test") if splits[split]},
            shards=len(paths),
            size=sum(path.stat().st_size for path in paths),
            ignored_share=1 - counts.sum() / pixels if pixels else 0,
            all_void=labelled > 0 and Role.REGULAR not in seen,
            skipped=_load(folder / SKIPPED) if (folder / SKIPPED).exists() else [],
        )

    @property
    def failures(self) -> list[Skipped]:
        return [entry for entry in self.skipped if not entry.known]


def save_shard_skips(folder: Path, number: int, skipped: list[Skipped]) -> None:
    path = folder / NOTES / f"skipped-{number:06d}.json"
    if skipped:
        _save(path, skipped)
    else:
        path.unlink(missing_ok=True)  # of an earlier try


def gather_skips(folder: Path, planned: list[Skipped]) -> None:
    """Write the one list that stays with the dataset."""
    found = (entry for path in _shard_skips(folder) for entry in _load(path))
    _save(folder / SKIPPED, dict.fromkeys([*planned, *found]))


def remove_shard_skips(folder: Path) -> None:
    for path in (folder / NOTES).glob("skipped*"):
        if path != folder / SKIPPED:
            path.unlink()


def _shard_skips(folder: Path) -> list[Path]:
    return sorted((folder / NOTES).glob("skipped-*.json"))


def _save(path: Path, skipped: Iterable[Skipped]) -> None:
    # A path that is not UTF-8 could not be written as it is.
    rows = [[_printable(entry.path), _printable(entry.cause), entry.known] for entry in skipped]
    write_json(path, [dict(zip(Skipped._fields, row, strict=True)) for row in rows])


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _load(path: Path) -> list[Skipped]:
    return [Skipped(**row) for row in read_json(path, "Convert again with --overwrite.")]
