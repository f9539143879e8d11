"""Writes a dataset's folder: one writer at a time, resumable, and never half done when it opens."""

import json
import shutil
from collections.abc import Iterable
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Self

from sa_datasets.errors import SceneAdaptError, differences
from sa_datasets.files import TEMPORARY_SUFFIX, lock_folder, read_json, write_json
from sa_datasets.manifest import (
    MANIFEST,
    NOTES,
    SPLITS,
    UNFINISHED,
    shard_files,
    shard_number,
    shard_path,
    write_manifest,
)
from sa_datasets.sample import DatasetInfo, Sample
from sa_datasets.shards import Shard, ShardWriter

__all__ = ["DatasetExistsError", "DatasetWriter", "shard_path", "write_dataset"]

_WAYS_OUT = "Choose another folder with --out, or replace it with --overwrite."


class DatasetExistsError(SceneAdaptError):
    """`same_settings` tells whether the finished dataset is the one that was asked for."""

    def __init__(self, message: str, same_settings: bool = False) -> None:
        super().__init__(message)
        self.same_settings = same_settings


class DatasetWriter:
    """Holds a dataset's folder from `with` until `finish`.

    Shards are numbered from 0 and may be written in any order, by any process. Entering again
    with the same `info` resumes, and `finished_shards` says what is already there.
    """

    def __init__(self, folder: Path, info: DatasetInfo, overwrite: bool = False) -> None:
        self.folder = Path(folder)
        self.info = info
        self._overwrite = overwrite

    def __enter__(self) -> Self:
        self._lock = lock_folder(self.folder)
        try:
            self._claim()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def finished_shards(self) -> list[int]:
        return [shard_number(path) for path in shard_files(self.folder)]

    def shard(self, number: int) -> ShardWriter:
        return ShardWriter(shard_path(self.folder, number), self.info)

    def remove_shard(self, number: int) -> None:
        shard_path(self.folder, number).unlink(missing_ok=True)

    def finish(self) -> None:
        write_manifest(self.folder)
        self._remove_temporaries()
        (self.folder / UNFINISHED).unlink()

    def abandon(self) -> None:
        """Remove what was written, and the folder too if nothing else is in it."""
        self._clear()
        (self.folder / UNFINISHED).unlink(missing_ok=True)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)
        if not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _claim(self) -> None:
        marker, wanted = self.folder / UNFINISHED, _settings(self.info)
        shards = shard_files(self.folder)
        if marker.exists():
            stored = read_json(marker, "Delete the folder and start again.")
            changed = differences(stored, wanted)
            if not changed:
                self._remove_temporaries()
                return
            if shards and not self._overwrite:
                raise SceneAdaptError(
                    f"{self.folder} was begun with other settings: {'; '.join(changed)}. "
                    f"Repeat those to carry on. {_WAYS_OUT}"
                )
        elif shards and not self._overwrite:
            changed = differences(_settings(Shard(shards[0]).info), wanted)
            detail = f" ({'; '.join(changed[:4])})" if changed else ""
            raise DatasetExistsError(
                f"{self.folder} already holds a dataset{detail}. {_WAYS_OUT}", not changed
            )
        elif not shards:
            for name in (MANIFEST, SPLITS, NOTES):
                if (self.folder / name).exists() and not self._overwrite:
                    raise SceneAdaptError(f"{self.folder / name} is in the way. {_WAYS_OUT}")
        self._clear()
        write_json(marker, wanted)

    def _clear(self) -> None:
        (self.folder / MANIFEST).unlink(missing_ok=True)
        for path in shard_files(self.folder):
            path.unlink()
        for name in (SPLITS, NOTES):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        self._remove_temporaries()

    def _remove_temporaries(self) -> None:
        for stem in ("shard-", MANIFEST, UNFINISHED):
            for path in self.folder.glob(f"{stem}*{TEMPORARY_SUFFIX}"):
                path.unlink(missing_ok=True)


def write_dataset(
    folder: Path | str,
    info: DatasetInfo,
    samples: Iterable[Sample],
    frames_per_shard: int = 256,
    overwrite: bool = False,
) -> Path:
    """Write all of `samples` in this process. Returns the dataset's folder."""
    remaining = iter(samples)
    with DatasetWriter(Path(folder), info, overwrite) as writer:
        for number in writer.finished_shards():  # nothing says that they hold these samples
            writer.remove_shard(number)
        for number, first in zip(count(), remaining):
            with writer.shard(number) as shard:
                for sample in chain([first], islice(remaining, frames_per_shard - 1)):
                    shard.append(sample)
        writer.finish()
    return writer.folder


def _settings(info: DatasetInfo) -> dict[str, Any]:
    """What must agree to resume, flat and as JSON returns it, so that differences read well."""
    general = {
        "origin": info.origin,
        "classes": info.classes.name,
        "class names": info.classes.names,
        "fixed_camera": info.fixed_camera,
        "recording": info.recording,
    }
    settings: dict[str, Any] = json.loads(json.dumps({**info.options, **general}))
    return settings
