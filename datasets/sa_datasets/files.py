"""Where datasets live, and writes that a crash cannot leave half done."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sa_datasets.errors import SceneAdaptError

if TYPE_CHECKING:
    from filelock import BaseFileLock

TEMPORARY_SUFFIX = ".tmp"


def data_root() -> Path:
    """The folder under which datasets are found by name."""
    return Path(os.environ.get("SA_DATA") or "data")


def temporary_path(path: Path) -> Path:
    """A name beside `path` that no other process writes to."""
    return path.with_name(f"{path.name}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")


def publish(temporary: Path, path: Path) -> None:
    """Give a finished file its real name, once its bytes are on the disk."""
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    temporary.replace(path)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_path(path)
    try:
        yield temporary
        publish(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path, fix: str) -> Any:
    """Parse a JSON file; `fix` tells the user what to do if it is broken."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise SceneAdaptError(f"{path} is not valid JSON ({error}). {fix}") from error


def check_version(path: Path, version: int, supported: int) -> None:
    if version > supported:
        raise SceneAdaptError(
            f"{path} has format version {version}, and this release reads up to {supported}. "
            "Upgrade SceneAdapt to open it."
        )


def lock_folder(folder: Path) -> "BaseFileLock":
    """Create a folder and take its lock, which the system frees if the process dies."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise SceneAdaptError(
            f"Another process is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    return lock
