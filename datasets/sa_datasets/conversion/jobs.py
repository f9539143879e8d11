"""A conversion as independent jobs of one shard each, which any executor can run."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from sa_datasets.camera import Camera
from sa_datasets.conversion.images import MAX_PIXELS, dimensions
from sa_datasets.conversion.plan import AnyFrame, Skipped
from sa_datasets.conversion.report import save_shard_skips
from sa_datasets.conversion.source import BadFileError
from sa_datasets.conversion.videos import OpenVideos
from sa_datasets.errors import SceneAdaptError
from sa_datasets.manifest import UNFINISHED, shard_path
from sa_datasets.sample import DatasetInfo, Pixels, Sample
from sa_datasets.shards import ShardWriter

MAX_FRAMES_PER_SHARD = 256


@dataclass(frozen=True)
class Resize:
    size: tuple[int, int] | None = None  # width, height
    max_side: int | None = None  # never enlarges

    def __post_init__(self) -> None:
        if self.size and self.max_side:
            raise SceneAdaptError("--size and --max-side exclude each other. Give one.")
        if self.size and math.prod(self.size) > MAX_PIXELS:
            raise SceneAdaptError("--size is over the limit of 100 megapixels. Give a smaller one.")

    def __call__(self, sample: Sample) -> Sample:
        height, width = sample.image.shape[:2]
        scale = min(1, (self.max_side or math.inf) / max(width, height))
        size = self.size or (max(1, round(width * scale)), max(1, round(height * scale)))
        if size == (width, height):
            return sample

        def resized(pixels: Pixels, method: int) -> Pixels:
            return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)

        shrinks = size[0] <= width and size[1] <= height
        return replace(
            sample,
            image=resized(sample.image, cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR),
            # Plain INTER_NEAREST would shift the label by half a pixel against the image.
            label=None if sample.label is None else resized(sample.label, cv2.INTER_NEAREST_EXACT),
            jpeg=None,
            camera=sample.camera and sample.camera.resized(*size),
        )


@dataclass(frozen=True)
class ShardJob:
    folder: Path
    number: int
    frames: Sequence[AnyFrame]
    info: DatasetInfo
    resize: Resize
    camera: Camera | None

    def run(self, after_frame: Callable[[], None] = lambda: None) -> None:
        """Write the shard. Running it again, even at the same time, gives the same data."""
        if not (self.folder / UNFINISHED).exists():
            raise SceneAdaptError(
                f"A worker finds no conversion under way in {self.folder}. Every machine must "
                "see the source and the output under the same paths."
            )
        skipped = []
        with (
            ShardWriter(shard_path(self.folder, self.number), self.info) as shard,
            closing(OpenVideos(threads=1)) as videos,
        ):
            for frame in self.frames:
                try:
                    if sample := self.load(frame, videos):
                        shard.append(sample)
                except BadFileError as error:
                    skipped.append(Skipped.because(error))
                sample = None  # or two frames would be in memory at once
                after_frame()
            # Before the shard commits, so that no finished shard lacks its list.
            save_shard_skips(self.folder, self.number, skipped)

    def load(self, frame: AnyFrame, videos: OpenVideos) -> Sample | None:
        sample = frame.load(self.info.classes, videos)
        if sample and self.camera:
            if sample.image.shape[:2] != (self.camera.height, self.camera.width):
                raise BadFileError(
                    frame.image,
                    f"is {dimensions(sample.image)}, but the calibration is for "
                    f"{self.camera.width}x{self.camera.height}",
                )
            sample = replace(sample, camera=self.camera)
        return sample and self.resize(sample)


def cut(frames: Sequence[AnyFrame]) -> list[Sequence[AnyFrame]]:
    """About as many shards as frames in each: small sets fill the cores, large ones stay tidy.

    The count of workers plays no part, so it cannot change the result.
    """
    size = min(MAX_FRAMES_PER_SHARD, math.isqrt(len(frames)))
    count = math.ceil(len(frames) / size)
    bounds = [len(frames) * number // count for number in range(count + 1)]
    return [frames[start:stop] for start, stop in pairwise(bounds)]
