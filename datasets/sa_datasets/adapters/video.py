"""A camera's unlabelled recording: one video, or a folder of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, pairwise, takewhile

from sa_datasets.conversion.own_data import UNLABELLED, content_name, with_camera
from sa_datasets.conversion.pairing import below_common_folder
from sa_datasets.conversion.plan import Entry, Place, Plan, Skipped, VideoFrame
from sa_datasets.conversion.source import (
    VIDEO_TYPES,
    BadFileError,
    Source,
    SourceFile,
    natural_order,
)
from sa_datasets.conversion.videos import Video
from sa_datasets.errors import SceneAdaptError

LAYOUT = f"videos, or folders of them, ending in {', '.join(VIDEO_TYPES)}"


def recognises(source: Source) -> bool:
    return any(file.suffix in VIDEO_TYPES for file in source.files)


def scan(
    source: Source,
    fps: float | None = None,
    stride: int | None = None,
    fixed_camera: bool | None = None,
    fov: float | None = None,
    intrinsics: Sequence[float] | None = None,
    pose: Sequence[float] | None = None,
) -> Plan:
    if fps is not None and stride:
        raise SceneAdaptError("--fps and --stride exclude each other. Give one.")
    if fps is not None and not fps > 0:
        raise SceneAdaptError(f"--fps is {fps}. Give the frames to keep a second, such as 0.5.")
    found, _ = below_common_folder(source.find(r"(.*/)?([^/]+)", VIDEO_TYPES), [])
    named: dict[str, SourceFile] = {}
    entries: list[Entry] = []
    for file, parts in sorted(found, key=lambda video: natural_order("/".join(video.parts))):
        name = "/".join(filter(None, parts))
        if named.setdefault(name, file) is not file:  # the same moments would be stored twice
            entries.append(Skipped(file.path, f"has the name of {named[name].path}; rename one"))
            continue
        try:
            entries += _frames(name, Video.probe(file), fps or 1, stride)
        except BadFileError as error:
            entries.append(Skipped.because(error))
    plan = Plan(UNLABELLED, entries, content_name("video", entries))
    return with_camera(plan, fixed_camera, fov, intrinsics, pose)


def _frames(name: str, video: Video, fps: float, stride: int | None) -> Iterator[Entry]:
    step = stride or max(1, video.rate / fps)
    starts = takewhile(lambda n: n < video.length, (math.floor(i * step + 0.5) for i in count()))
    for start, stop in pairwise([*starts, video.length]):
        place = Place(f"{name}/{start:06d}", sequence=name, time=start / video.rate)
        yield VideoFrame(place, video.file, range(start, stop))
    if video.truncated:
        yield Skipped(video.file.path, video.shortfall)
