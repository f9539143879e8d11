"""Matches two views of one scene, and carries labels from one to the other."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_datasets.camera import Matrix
from sa_datasets.sample import Pixels

_FEWEST_MATCHES = 20  # unrelated streets reach about half as many by chance
_PLANES = 4  # the ground and a few facades
_MATCHING_SIDE = 720
_MOST_ERROR = 0.05  # of the range of a colour, over a neighbourhood

type Floats = NDArray[np.float32]


def find_homographies(source: Pixels, target: Pixels) -> list[Matrix]:
    """From source to target pixels, one for each plane, largest first. None: the views differ."""
    (starts, described), (ends, candidates) = _features(source), _features(target)
    if min(len(starts), len(ends)) < _FEWEST_MATCHES:
        return []
    pairs = cv2.BFMatcher().knnMatch(described, candidates, k=2)
    # One match for each target feature, since many to one fit a collapsed homography.
    matches = {
        best.trainIdx: best.queryIdx
        for best, rival in pairs
        if best.distance < 0.8 * rival.distance
    }
    starts, ends = starts[list(matches.values())], ends[list(matches)]
    found: list[Matrix] = []
    while len(found) < _PLANES and len(starts) >= _FEWEST_MATCHES:
        matrix, inliers = cv2.findHomography(
            starts, ends, cv2.USAC_MAGSAC, min(target.shape[:2]) / 160
        )
        if matrix is None or inliers.sum() < (_FEWEST_MATCHES // 2 if found else _FEWEST_MATCHES):
            break
        found.append(np.asarray(matrix, np.float64))
        starts, ends = (points[inliers.ravel() == 0] for points in (starts, ends))
    return found


def carry_labels(source: Pixels, label: Pixels, target: Pixels, classes: int) -> Floats:
    """(classes, H, W) shares of the source's classes, where the target checks out as the same.

    Cameras that share a centre are matched exactly by one homography. Otherwise each plane has
    its own, optical flow mends the rest, and each pixel takes whichever looks most alike.
    """
    height, width = target.shape[:2]
    carried = np.zeros((classes, height, width), np.float32)
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0)
    lowest = np.full((height, width), _MOST_ERROR, np.float32)
    origins = np.full((height, width, 2), -9, np.float32)
    colours = None
    # Softened alike, so that resampling does not make sharp edges look different.
    soft_source, soft_target = (
        np.asarray(cv2.GaussianBlur(image, (0, 0), 0.9), np.uint8) for image in (source, target)
    )
    for matrix in find_homographies(source, target):
        inverse = np.linalg.inv(matrix)
        rigid = np.asarray(cv2.perspectiveTransform(pixels, inverse), np.float32)
        warped = _sample(source, rigid, cv2.BORDER_REPLICATE)
        shifts = flow.calc(_grey(target), _grey(warped), np.zeros_like(pixels))
        mended = np.asarray(cv2.perspectiveTransform(pixels + shifts, inverse), np.float32)
        if colours is None:
            colours = _matched_colours(soft_source, soft_target, mended)
        for places, handicap in ((rigid, 1.0), (mended, 1.2)):  # flow can make anything look alike
            seen = _sample(colours, places, cv2.BORDER_CONSTANT)
            misses = np.where(
                seen[..., 3] > 0.99, np.abs(seen[..., :3] - soft_target / 255).max(axis=2), 1
            )
            error = handicap * np.maximum(cv2.blur(misses, (7, 7)), misses / 2)
            origins[error < lowest] = places[error < lowest]
            lowest = np.minimum(lowest, error)
    for number in range(classes):
        carried[number] = _sample(
            (label == number).astype(np.float32), origins, cv2.BORDER_CONSTANT
        )
    return carried


def _features(image: Pixels) -> tuple[Floats, Floats]:
    """SIFT points (N, 2) and their descriptors."""
    scale = _MATCHING_SIDE / min(image.shape[:2])
    grey = cv2.resize(_grey(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    points, descriptors = cv2.SIFT.create(4000, contrastThreshold=0.01).detectAndCompute(grey, None)
    places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
    return (places + 0.5) / scale - 0.5, np.asarray(descriptors)


def _matched_colours(source: Pixels, target: Pixels, places: Floats) -> Floats:
    """The source in the target's colours, in [0, 1], with a fourth channel of ones."""
    colours = np.dstack([source / 255, np.ones(source.shape[:2])]).astype(np.float32)
    seen = _sample(colours, places, cv2.BORDER_CONSTANT)
    inside = seen[..., 3] > 0.99
    own, wanted = seen[inside], target[inside] / 255
    for _ in range(3):  # each round drops the quarter that fits worst
        mixing = np.linalg.lstsq(own, wanted)[0]
        misses = np.abs(own @ mixing - wanted).sum(axis=1)
        kept = np.argsort(misses)[: len(misses) * 3 // 4]
        own, wanted = own[kept], wanted[kept]
    colours[..., :3] = colours @ mixing
    return colours


def _sample(values: NDArray[Any], places: Floats, border: int) -> NDArray[Any]:
    return cv2.remap(values, places, None, cv2.INTER_LINEAR, borderMode=border)


def _grey(image: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
