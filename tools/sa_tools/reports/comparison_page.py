"""Before and after, for data without labels. It shows what changed, and claims no score."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from sa_datasets.colours import overlay, shrink
from sa_datasets.sample import Pixels
from sa_tools.reports.pages import PICTURE_SIDE, write_page
from sceneadapt.prediction import Predictor
from sceneadapt.runs import Run

_SHOWN = 12


@dataclass(frozen=True)
class _Frame:
    key: str
    image: Pixels
    labels: tuple[Pixels, Pixels]  # before, after


class Comparison:
    """Keeps an evenly spread handful of the frames that it is shown, however many those are."""

    def __init__(self, before: Run, after: Run, predict_before: Predictor) -> None:
        self.runs, self._predict_before = (before, after), predict_before
        self._frames: list[_Frame] = []
        self._seen, self._stride = 0, 1

    def add(self, key: str, image: Pixels, label: Pixels) -> None:
        if self._seen % self._stride == 0:
            if len(self._frames) == _SHOWN:
                self._frames, self._stride = self._frames[::2], self._stride * 2
            before, after = (
                shrink(each, PICTURE_SIDE) for each in (self._predict_before(image), label)
            )
            self._frames.append(_Frame(key, shrink(image, PICTURE_SIDE), (before, after)))
        self._seen += 1

    def write(self, path: Path) -> None:
        frames = [
            {
                "key": frame.key,
                "image": frame.image,
                "overlays": [
                    overlay(frame.image, label, run.taxonomy, 0.6)
                    for label, run in zip(frame.labels, self.runs, strict=True)
                ],
            }
            for frame in self._frames
        ]
        write_page(
            path,
            "comparison.html",
            runs=self.runs,
            frames=frames,
            flicker=[self._flicker(0), self._flicker(1)],
        )

    def _flicker(self, side: int) -> float | None:
        """The share of pixels that go from one class that cannot move to another."""
        moving, changed, still = self.runs[side].taxonomy.moving, 0, 0
        for first, second in pairwise(frame.labels[side] for frame in self._frames):
            if first.shape == second.shape:
                counted = ~np.isin(first, moving) & ~np.isin(second, moving)
                changed += int((counted & (first != second)).sum())
                still += int(counted.sum())
        return changed / still if still else None
