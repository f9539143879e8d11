"""Lists folders and archives. No member is ever written to a path made from its name."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sa_datasets.conversion.source import READ_ERRORS, Source, SourceFile, close_archives
from sa_datasets.errors import SceneAdaptError

SCRATCH_PREFIX = ".decompressed-"

_CLUTTER = re.compile(r"(?:^|/)(?:\.[^/]|__MACOSX/|@eaDir/|Thumbs\.db$|desktop\.ini$)", re.I)
_ARCHIVE_SUFFIX = re.compile(r"\.(zip|rar|7z|tar|tgz|tar\.gz|tar\.bz2|tar\.xz)$", re.I)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_UTF8_FLAG = 0x800


@contextmanager
def open_source(paths: Sequence[Path], out: Path) -> Iterator[Source]:
    """List folders, the archives in them, archives and single files as one source.

    A compressed tar cannot be read out of order, so it is held as one plain tar in `out` until
    the block ends.
    """
    scratch = out.absolute() / f"{SCRATCH_PREFIX}{os.urandom(4).hex()}"
    try:
        files = [file for path in paths for file in _list(path, out, scratch)]
        unique = {file.path: file for file in files}.values()
        yield Source(", ".join(map(str, paths)), tuple(sorted(unique, key=lambda f: f.name)))
    finally:
        close_archives()
        if scratch.exists():
            shutil.rmtree(scratch)
            with suppress(OSError):
                out.rmdir()  # if the conversion failed and left nothing


def source_name(path: Path) -> str:
    """A folder's name, or a file's without its suffix."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 - resolve() would follow a link
    return name if path.is_dir() else Path(_ARCHIVE_SUFFIX.sub(".archive", name)).stem


def _list(path: Path, out: Path, scratch: Path) -> list[SourceFile]:
    if not path.exists():
        raise SceneAdaptError(f"There is no {path}. Name a folder or archives as SOURCE.")
    if not path.is_dir():
        file = _loose_file(path.name, str(path.absolute()))
        return _members(file, scratch) if _is_archive(file) else [file]
    loose = list(_walk(str(path.absolute()), source_name(path), (os.path.realpath(out),)))
    unpacked: dict[tuple[str, int], list[SourceFile]] = defaultdict(list)
    for file in loose:
        unpacked[_likeness(file)].append(file)
    files = list(loose)
    for archive in filter(_is_archive, loose):
        members = _members(archive, scratch)
        if members and not _is_unpacked(members, unpacked):
            files += members
    return files


def _is_unpacked(members: list[SourceFile], loose: dict[tuple[str, int], list[SourceFile]]) -> bool:
    largest = max(members, key=lambda member: member.size)
    all_there = all(_likeness(member) in loose for member in members)
    return all_there and any(map(largest.copies, loose[_likeness(largest)]))


def _walk(folder: str, name: str, entered: tuple[str, ...]) -> Iterator[SourceFile]:
    """Links are followed, except back into a folder above or into the output."""
    real = os.path.realpath(folder)
    if real not in entered:
        for entry in list(os.scandir(folder)):
            if _CLUTTER.search(f"{entry.name}/" if entry.is_dir() else entry.name):
                continue
            if entry.is_dir():
                yield from _walk(entry.path, f"{name}/{entry.name}", (*entered, real))
            elif entry.is_file() or not Path(entry.path).exists():  # a dead link, but no pipe
                yield _loose_file(f"{name}/{entry.name}", entry.path)


def _loose_file(name: str, path: str) -> SourceFile:
    status = os.stat(path) if os.path.exists(path) else os.lstat(path)  # noqa: PTH110, PTH116
    return SourceFile(_tidy(name), path, status.st_size, status.st_mtime_ns)


def _likeness(file: SourceFile) -> tuple[str, int]:
    return file.name.rpartition("/")[2], file.size


def _is_archive(file: SourceFile) -> bool:
    # Mapillary's zip arrives under a random name with no suffix.
    unnamed = "." not in file.name.rpartition("/")[2]
    if _ARCHIVE_SUFFIX.search(file.name):
        return file.suffix not in ("rar", "7z")
    return unnamed and zipfile.is_zipfile(file.path)


def _members(archive: SourceFile, scratch: Path) -> list[SourceFile]:
    folder = _ARCHIVE_SUFFIX.sub("", archive.name)
    try:
        is_tar = folder != archive.name and archive.suffix != "zip"
        listed = list(_tar_members(archive, scratch) if is_tar else _zip_members(archive))
    except (*READ_ERRORS, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # such as a full disk, which is no fault of the archive
        raise SceneAdaptError(
            f"{archive.path} is damaged or incomplete ({error}). Download it again, or move it "
            "out of the source."
        ) from error
    tidied = ((_tidy(name), details) for name, *details in listed)
    return [
        SourceFile(f"{folder}/{name}", f"{archive.path}/{name}", *details)
        for name, details in tidied
        if not _CLUTTER.search(name)
    ]


def _zip_members(archive: SourceFile) -> Iterator[tuple[Any, ...]]:
    with zipfile.ZipFile(archive.path) as opened:
        for member in opened.infolist():
            name = member.filename
            if not member.flag_bits & _UTF8_FLAG:  # macOS and Linux write UTF-8 without the flag
                name = name.encode("cp437").decode(errors="surrogateescape")
            if not member.is_dir():
                yield name, member.file_size, member.CRC, archive.path, member.filename


def _tar_members(archive: SourceFile, scratch: Path) -> Iterator[tuple[Any, ...]]:
    path = archive.path
    with Path(path).open("rb") as stream:
        decompress = None if archive.suffix == "tar" else _DECOMPRESSORS.get(stream.read(2))
    if decompress:
        scratch.mkdir(parents=True, exist_ok=True)
        with (
            decompress(path) as compressed,
            tempfile.NamedTemporaryFile(dir=scratch, delete=False) as plain,
        ):
            shutil.copyfileobj(compressed, plain)
        path = plain.name
    with tarfile.open(path, "r:") as opened:
        for member in opened:
            if member.isfile():
                yield member.name, member.size, int(member.mtime), path, member
        # tarfile takes a file that was cut between two members for a whole one.
        if opened.offset + tarfile.BLOCKSIZE > Path(path).stat().st_size:
            raise EOFError("it has no end marker")


def _tidy(name: str) -> str:
    """One spelling for every system, since keys are made from names."""
    parts = (part for part in re.split(r"[/\\]", name) if part.strip("."))
    return unicodedata.normalize("NFC", "/".join(parts)).encode(errors="backslashreplace").decode()
