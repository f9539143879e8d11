"""The files of a download, alike whether they lie in folders, zip files or tar files."""

import io
import json
import os
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from sa_datasets.errors import SceneAdaptError

MAX_FILE_BYTES = 2**30  # of a file that is read whole; videos are streamed
_HEAD_BYTES = 2**20

# Lossless types come first: of an image and its JPEG copy, the former is converted.
LOSSLESS_TYPES = ("png", "bmp", "tif", "tiff")
IMAGE_TYPES = (*LOSSLESS_TYPES, "jpg", "jpeg", "webp")
_UNCOMPRESSED_TYPES = ("bmp", "tif", "tiff")  # all frames of a camera have one file size
VIDEO_TYPES = ("avi", "mp4", "m4v", "mov", "mkv", "webm", "mpg", "mpeg", "ts", "mts", "wmv", "flv")

# What reading may raise. zipfile raises RuntimeError for encrypted members and unknown methods.
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error)


@dataclass(frozen=True, slots=True)
class SourceFile:
    name: str  # from the source's own name down, with forward slashes
    path: str  # as messages show it
    size: int
    stamp: int  # changes when the content does: a time or a checksum
    archive: str = ""
    member: str | tarfile.TarInfo = ""

    @property
    def suffix(self) -> str:
        """In lower case, without the dot."""
        return self.name.rpartition(".")[2].lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            if isinstance(self.member, tarfile.TarInfo):
                with tarfile.open(self.archive, "r:") as tar:
                    yield tar.extractfile(self.member) or io.BytesIO()
            elif self.archive:
                with _open_zip(self.archive, os.getpid()).open(self.member) as stream:
                    yield stream
            else:
                with Path(self.path).open("rb") as stream:
                    yield stream
        except READ_ERRORS as error:
            raise BadFileError(self, f"cannot be read ({error})") from error

    def read(self) -> bytes:
        if self.size > MAX_FILE_BYTES:
            raise BadFileError(self, f"is over the limit of {MAX_FILE_BYTES:,} bytes")
        with self.open() as stream:
            return stream.read()

    def head(self) -> bytes:
        """Enough of its start to tell it from another picture or video."""
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    def copies(self, other: Self) -> bool:
        """Whether both hold the same. Compressed pictures of equal size are not read."""
        if self.size != other.size or self.suffix not in _UNCOMPRESSED_TYPES:
            return self.size == other.size
        try:
            return self.head() == other.head()
        except BadFileError:
            return False

    def read_json(self) -> Any:
        try:
            return json.loads(self.read())
        except (ValueError, RecursionError) as error:
            raise BadFileError(self, f"is not valid JSON ({error})") from error

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """For readers that need a path. A member is copied out for as long as the block lasts."""
        if not self.archive:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, re.sub(r"[^\w.]", "_", self.name.rpartition("/")[2]))
            copy.write_bytes(self.read())
            yield copy


class BadFileError(SceneAdaptError):
    """A file that cannot be converted. Raised while a frame loads, it skips only that frame."""

    def __init__(self, file: SourceFile, cause: str) -> None:
        super().__init__(file, cause)
        self.file = file
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.file.path} {self.cause}."


class Found(NamedTuple):
    file: SourceFile
    parts: tuple[str, ...]  # the pattern's groups; empty text for one that took no part


@dataclass(frozen=True)
class Source:
    """All files that the user named, sorted, without what operating systems leave behind."""

    name: str
    files: tuple[SourceFile, ...]

    def find(self, pattern: str, types: Collection[str] = IMAGE_TYPES) -> list[Found]:
        """The files whose path, less its suffix, ends in `pattern`, in any letter case."""
        search = re.compile(f"(?:^|/)(?:{pattern})$", re.IGNORECASE).search
        return [
            Found(file, match.groups(""))
            for file in self.files
            if file.suffix in types and (match := search(file.name.rpartition(".")[0]))
        ]


def natural_order(text: str) -> list[str]:
    """A sort key under which frame 9 comes before frame 10."""
    return [part.zfill(24) if part.isdecimal() else part for part in re.split(r"(\d+)", text)]


@lru_cache(maxsize=32)
def _open_zip(path: str, process: int) -> zipfile.ZipFile:
    """Parsing a large zip's directory takes a second. Threads may share it, forks may not."""
    return zipfile.ZipFile(path)


def close_archives() -> None:
    _open_zip.cache_clear()
