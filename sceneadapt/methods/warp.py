"""WARP, of the SceneAdapt paper: train on source frames as the target camera would see them."""

import logging

import cv2
import numpy as np
import torch

from sa_datasets import IGNORE, Dataset, SceneAdaptError
from sa_datasets.camera import Camera, Matrix, homography
from sa_datasets.sample import Pixels, Window
from sceneadapt.frames import Frames, spread
from sceneadapt.methods.base import Method
from sceneadapt.models import Segmenter
from sceneadapt.scene.alignment import find_homographies
from sceneadapt.scene.background import LARGEST_SIDE, sample_stretch, scene_size
from sceneadapt.streams import Stream
from sceneadapt.task import Task

log = logging.getLogger(__name__)

_LEAST_OVERLAP = 0.1  # share of the target's picture


class WarpedFrames(Frames):
    def __init__(self, dataset: Dataset, matrix: Matrix, size: tuple[int, int]) -> None:
        super().__init__(dataset)
        self.matrix = matrix
        self.sizes = np.tile(size, (len(dataset), 1))

    def read(self, position: int, window: Window) -> tuple[Pixels, Pixels]:
        sample = self.dataset[position]
        matrix = np.array([[1, 0, -window.left], [0, 1, -window.top], [0, 0, 1]]) @ self.matrix
        size = window.width, window.height
        image = cv2.warpPerspective(sample.image, matrix, size)
        return np.asarray(image, np.uint8), _warp_label(np.asarray(sample.label), matrix, size)


class Warp(Method):
    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        found = task.prepared(
            lambda: {
                "homographies": torch.tensor(
                    np.stack([_match(s, task.target) for s in task.labelled])
                )
            }
        )
        self.homographies = found["homographies"].numpy()

    def streams(self) -> dict[str, Stream]:
        pairs = zip(self.task.labelled, self.homographies, strict=True)
        parts = [WarpedFrames(source, matrix, _size(self.task.target)) for source, matrix in pairs]
        return {"source": Stream(parts, self.task.settings.mix)}


def _match(source: Dataset, target: Dataset) -> Matrix:
    """The homography from source to target pixels."""
    start, end = _calibration(source), _calibration(target)
    refusal = "warp needs two fixed views of one scene. Try --method fixed-camera or self-training."
    for dataset in (source, target):
        if not dataset.info.fixed_camera or dataset.index[["height", "width"]].nunique().max() > 1:
            raise SceneAdaptError(f"{dataset.name} is not from one fixed camera, and {refusal}")
    # Poses of different recordings may be in different towns, so then the frames must agree too.
    calibrated = start is not None and end is not None
    same_world = calibrated and source.info.recording == target.info.recording
    matrix = None if same_world else estimate_homography(source, target)
    if start and end and (same_world or matrix is not None):
        matrix = homography(start, end)
    overlap = 0.0
    if matrix is not None:
        covered = _warp_label(np.zeros(_size(source), np.uint8), matrix, _size(target)[::-1])
        overlap = float(np.mean(covered == 0))
    if matrix is None or overlap < _LEAST_OVERLAP:
        raise SceneAdaptError(f"{source.name} and {target.name} do not overlap, and {refusal}")
    origin = "the stored calibration" if calibrated else "matching the frames"
    log.info(f"By {origin}, {source.name} covers {overlap:.0%} of {target.name}.")
    return matrix


def _calibration(dataset: Dataset) -> Camera | None:
    """The camera, if it is known and never changes."""
    camera, *others = {dataset.camera(position) for position in spread(len(dataset), 20)}
    return camera if camera and camera.pose and not others else None


def estimate_homography(source: Dataset, target: Dataset) -> Matrix | None:
    backgrounds, shrinkings = [], []
    for dataset in (source, target):
        size = scene_size(dataset, LARGEST_SIDE)
        backgrounds.append(sample_stretch(dataset, np.arange(len(dataset)), size).background)
        down, across = np.divide(size, _size(dataset))
        shrinkings.append(
            np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        )
    found = find_homographies(*backgrounds)
    return np.linalg.inv(shrinkings[1]) @ found[0] @ shrinkings[0] if found else None


def _warp_label(label: Pixels, matrix: Matrix, size: tuple[int, int]) -> Pixels:
    """`size` is (width, height). What lies outside the source, or behind it, is ignored."""
    warped = cv2.warpPerspective(
        label, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(IGNORE,)
    )
    across, down, offset = np.linalg.inv(matrix)[2]
    depth = across * np.arange(size[0]) + down * np.arange(size[1])[:, None] + offset
    return np.where(depth > 0, warped, IGNORE).astype(np.uint8)


def _size(dataset: Dataset) -> tuple[int, int]:
    return int(dataset.index["height"][0]), int(dataset.index["width"][0])
