"""What an adapter returns: the frames of a source, not yet read, and what it had to leave out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from sa_datasets.camera import Camera
from sa_datasets.conversion.images import Picture, decode_image, dimensions
from sa_datasets.conversion.labels import LabelReader, read_ids
from sa_datasets.conversion.source import BadFileError, SourceFile
from sa_datasets.conversion.videos import OpenVideos
from sa_datasets.sample import Pixels, Sample
from sa_datasets.taxonomies import Taxonomy

_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


@dataclass(frozen=True, slots=True)
class Place:
    """Where a frame belongs. The first six fields become those of its `Sample`."""

    key: str
    official_split: str = ""
    sequence: str = ""
    time: float | None = None
    view: str = ""
    category: str = ""
    labelled: bool = True  # False: the frame needs no label, and a label file is passed over
    known_fault: str = ""  # why the official release of this frame cannot be used

    def sample(self, picture: Picture, label: Pixels | None) -> Sample:
        return Sample(
            self.key,
            picture.pixels,
            label,
            jpeg=picture.jpeg,
            official_split=self.official_split,
            sequence=self.sequence,
            time=self.time,
            view=self.view,
            category=self.category,
        )


class Skipped(NamedTuple):
    path: str
    cause: str  # reads on from the path
    known: bool = False  # expected of this format, and so no failure

    @classmethod
    def because(cls, error: BadFileError) -> Self:
        return cls(error.file.path, error.cause)


@dataclass(frozen=True, slots=True)
class Frame:
    place: Place
    image: SourceFile
    label: SourceFile | None = None
    read_label: LabelReader = read_ids
    drawn_upright: bool = False  # by a tool that is known to obey EXIF rotations

    def load(self, classes: Taxonomy, videos: OpenVideos) -> Sample:
        picture = decode_image(self.image)
        if self.label is None:
            return self.place.sample(picture, None)
        label = self.read_label(self.label, classes)
        height, width = picture.pixels.shape[:2]
        # Only its shape can show that a label was drawn on the turned image.
        shows_turn = picture.orientation in _SIDEWAYS and height != width
        turned_too = shows_turn and label.shape != (width, height)
        if picture.orientation != 1 and not (turned_too or self.drawn_upright):
            raise BadFileError(
                self.image,
                f"has an EXIF rotation (orientation {picture.orientation}) that its label "
                f"{self.label.path} does not show; save both upright, without the tag",
            )
        _check_sizes(self.label, label, picture.pixels)
        return self.place.sample(picture, label)


@dataclass(frozen=True, slots=True)
class VideoFrame:
    place: Place
    image: SourceFile
    numbers: range  # the first of these frames that the video holds is taken
    label: SourceFile | None = None
    recover_ids: Callable[[Pixels], Pixels] | None = None  # from a frame of the label video

    def load(self, classes: Taxonomy, videos: OpenVideos) -> Sample | None:
        image, label = videos.read(self.image, self.numbers), None
        if image is None:
            return None
        if self.label and self.recover_ids:
            colours = videos.read(self.label, self.numbers)
            if colours is None:
                raise BadFileError(self.label, f"has no frame {self.numbers.start}")
            _check_sizes(self.label, colours, image)
            label = self.recover_ids(colours)
        return self.place.sample(Picture(image), label)


AnyFrame = Frame | VideoFrame
Entry = AnyFrame | Skipped


@dataclass(frozen=True)
class Plan:
    classes: Taxonomy
    entries: Sequence[Entry]  # in the order in which they are stored
    recording: str  # see DatasetInfo
    fixed_camera: bool = False
    camera: Camera | None = None
    findings: list[str] = field(default_factory=list)  # sentences for the user

    @property
    def frames(self) -> list[AnyFrame]:
        return frames_in(self.entries)

    @property
    def skipped(self) -> list[Skipped]:
        return [entry for entry in self.entries if isinstance(entry, Skipped)]


def frames_in(entries: Iterable[Entry]) -> list[AnyFrame]:
    return [entry for entry in entries if not isinstance(entry, Skipped)]


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items at even steps, the first and the last among them."""
    if len(items) <= count:
        return list(items)
    return [items[step * (len(items) - 1) // (count - 1)] for step in range(count)]


def readable[T, R](items: Iterable[T], read: Callable[[T], R]) -> Iterator[R]:
    """Look into a few files while planning. Bad ones are reported later, with their frames."""
    for item in items:
        with suppress(BadFileError):
            yield read(item)


def _check_sizes(file: SourceFile, label: Pixels, image: Pixels) -> None:
    if label.shape[:2] != image.shape[:2]:
        raise BadFileError(
            file, f"differs in size from its image: {dimensions(label)}, not {dimensions(image)}"
        )
