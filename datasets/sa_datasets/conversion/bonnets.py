"""Finds the bonnet of the car that carries the camera, where labels call it a vehicle."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_datasets.conversion.labels import LabelReader
from sa_datasets.conversion.plan import Entry, Frame, readable, spread
from sa_datasets.conversion.source import SourceFile
from sa_datasets.sample import IGNORE, Pixels
from sa_datasets.taxonomies import Taxonomy

_PROBES = 12


def without_bonnets(entries: list[Entry], classes: Taxonomy, car: int) -> tuple[list[Entry], float]:
    """The entries with bonnets ignored, and the largest share of a picture that one covers."""
    cameras: dict[str, dict[int, Frame]] = defaultdict(dict)  # each folder may be another camera
    for position, entry in enumerate(entries):
        if isinstance(entry, Frame):
            cameras[entry.place.key.rpartition("/")[0]][position] = entry
    masked, share = list(entries), 0.0
    for frames in cameras.values():
        bonnet = _find_bonnet(list(frames.values()), classes, car)
        if bonnet is not None:
            share = max(share, float(bonnet.mean()))
            for position, frame in frames.items():
                read = partial(_read_masked, read=frame.read_label, bonnet=bonnet, car=car)
                masked[position] = replace(frame, read_label=read)
    return masked, share


def _find_bonnet(frames: list[Frame], classes: Taxonomy, car: int) -> NDArray[np.bool_] | None:
    """The patch that is a car in every frame and spans half of the bottom edge or more."""
    probes = [(frame.read_label, frame.label) for frame in spread(frames, _PROBES) if frame.label]
    cars = [label == car for label in readable(probes, lambda probe: probe[0](probe[1], classes))]
    if not cars:
        return None
    shapes = [mask.shape for mask in cars]
    usual = max(shapes, key=shapes.count)
    always = np.mean([mask for mask in cars if mask.shape == usual], axis=0) > 0.9
    _, patches = cv2.connectedComponents(always.astype(np.uint8))
    middle = patches[-1, usual[1] // 2]
    bonnet: NDArray[np.bool_] = patches == middle
    # A scene that is one car from top to bottom has no bonnet to tell from it.
    return bonnet if middle and bonnet[-1].mean() >= 0.5 and not bonnet[0].any() else None


def _read_masked(
    file: SourceFile, classes: Taxonomy, read: LabelReader, bonnet: NDArray[np.bool_], car: int
) -> Pixels:
    label = read(file, classes)
    if label.shape != bonnet.shape:
        return label
    return np.where(bonnet & (label == car), np.uint8(IGNORE), label)
