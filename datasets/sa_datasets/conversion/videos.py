"""Reads chosen frames of videos. Frames are numbered by their timestamps, never by a seek."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any, Self

import cv2
import numpy as np

from sa_datasets.conversion.images import check_size
from sa_datasets.conversion.source import READ_ERRORS, BadFileError, SourceFile
from sa_datasets.sample import Pixels

_SEEK_BEYOND = 300  # frames; nearer ones are reached sooner by decoding on
_ALL_CORES = 0  # as FFmpeg counts threads
_OPEN_AT_ONCE = 2  # an image video and its label video


@dataclass(frozen=True)
class Video:
    file: SourceFile
    rate: float  # frames a second
    length: int  # frames that can be read
    promised: int  # by the header; only an estimate in some containers

    @classmethod
    def probe(cls, file: SourceFile) -> Self:
        with _open(file, threads=1) as reader:
            reader.seek(reader.promised - 1)
            while reader.step():
                pass
            video = cls(file, reader.rate, reader.number + 1, reader.promised)
        if video.truncated:  # the last frame is then partly missing
            video = cls(file, video.rate, video.length - 1, video.promised)
        if video.length <= 0:
            raise BadFileError(file, "holds no frame that can be decoded")
        return video

    @property
    def truncated(self) -> bool:
        # Other containers give the length of their longest track, and sound may run on a little.
        slack = max(2, 0.01 * self.promised, min(2 * self.rate, 0.1 * self.promised))
        return self.promised - self.length > (0 if self.file.suffix == "avi" else slack)

    @property
    def shortfall(self) -> str:
        return f"is truncated: only {self.length:,} of its {self.promised:,} frames can be read"


class OpenVideos:
    """Keeps the latest videos open, so that a run of frames is decoded in one pass."""

    def __init__(self, threads: int = _ALL_CORES) -> None:
        self._threads = threads
        self._readers: dict[str, tuple[_Reader, ExitStack]] = {}

    def close(self) -> None:
        while self._readers:
            self._readers.popitem()[1][1].close()

    def read(self, file: SourceFile, numbers: range) -> Pixels | None:
        """The first frame among `numbers`; None where the recorder wrote none."""
        if file.path not in self._readers:
            if len(self._readers) == _OPEN_AT_ONCE:
                self._readers.pop(next(iter(self._readers)))[1].close()
            stack = ExitStack()
            self._readers[file.path] = stack.enter_context(_open(file, self._threads)), stack
        return self._readers[file.path][0].read(numbers)


class _Reader:
    def __init__(self, file: SourceFile, stream: IO[bytes], threads: int) -> None:
        self._file = file
        self._threads = threads
        self._stream = _QuietStream(stream)
        self.number = self._previous = -1  # of the frame that was decoded last, and before it
        self._timed = False
        self.capture = cv2.VideoCapture()
        self._rewind()
        self.rate = self.capture.get(cv2.CAP_PROP_FPS)
        self.promised = max(0, int(self.capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        if not self.capture.isOpened() or not self.rate > 0:
            raise BadFileError(file, "cannot be decoded: it is truncated, or no video")
        sides = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        check_size(file, *(int(self.capture.get(side)) for side in sides))

    def read(self, numbers: range) -> Pixels | None:
        if numbers.start <= self._previous or numbers.start > self.number + _SEEK_BEYOND:
            self.seek(numbers.start)
        while self.number < numbers.start and self.step():
            pass
        if self.number >= numbers.stop:
            return None
        decoded, bgr = self.capture.retrieve() if self.number >= numbers.start else (False, None)
        if not decoded or bgr is None:
            raise BadFileError(self._file, "has frames that cannot be decoded")
        return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)

    def step(self) -> bool:
        if not self.capture.grab():
            return False
        self._previous = self.number
        seconds = self.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        self._timed = seconds > 0  # the last frames of some streams have no timestamp
        self.number = round(seconds * self.rate) if self._timed else self.number + 1
        return True

    def seek(self, number: int) -> None:
        """Stop before frame `number`. OpenCV may overshoot, so check, and aim earlier."""
        margin = 2
        while number - margin > 0:
            self.capture.set(cv2.CAP_PROP_POS_FRAMES, number - margin)
            if self.step() and self._timed and self.number < number:
                self._previous = self.number
                return
            margin *= 4
        self._rewind()

    def _rewind(self) -> None:
        self._stream.seek(0)
        stream: Any = self._stream
        self.capture.open(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, self._threads])
        self.capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.number = self._previous = -1


class _QuietStream(io.BufferedIOBase):
    """An exception must not cross FFmpeg's C code, so a failed read ends the file instead."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int | None = -1) -> bytes:
        try:
            return self._stream.read(-1 if size is None else size)
        except READ_ERRORS:
            return b""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (*READ_ERRORS, ValueError):
            return -1


@contextmanager
def _open(file: SourceFile, threads: int) -> Iterator[_Reader]:
    with file.open() as stream:
        reader = _Reader(file, stream, threads)
        try:
            yield reader
        finally:
            reader.capture.release()
