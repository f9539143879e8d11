"""Tells a fixed camera from a moving one, whatever the light and the traffic do."""

from collections.abc import Sequence
from itertools import combinations
from statistics import median

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_datasets.sample import Pixels

PROBES = 24

_SIZE = (320, 240)
_CELL = 20  # pixels of that size
_MIN_CONTRAST = 1.0  # grey levels a pixel; flatter cells hold only noise
_MIN_CELLS = 4

type Edges = NDArray[np.complex64]


def edges(image: Pixels) -> Edges:
    """(cells, pixels): each edge's direction, doubled so that its lighter side does not matter."""
    grey = cv2.cvtColor(cv2.resize(image, _SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.0)
    down, across = np.gradient(smooth)
    gradient = across + 1j * down
    doubled = gradient**2 / (np.abs(gradient) + 1e-6)
    cells = doubled.reshape(_SIZE[1] // _CELL, _CELL, -1, _CELL).swapaxes(1, 2)
    return np.asarray(cells.reshape(-1, _CELL**2), np.complex64)


def is_fixed(probes: Sequence[Edges]) -> bool:
    """`probes` are of frames spread over a recording, in order.

    Each is compared with those an eighth to a quarter of the recording away, so that a slow drive
    shows, while a bump spoils only the few comparisons that span it. Most probes must agree well
    with the one that is lit most alike, and somewhat with the others.
    """
    lag = max(1, len(probes) // 8)
    shares: list[list[float]] = [[] for _ in probes]
    for first, second in combinations(range(len(probes)), 2):
        if lag <= second - first <= 2 * lag:
            share = _spread_share(probes[first], probes[second])
            if share is not None:
                shares[first].append(share)
                shares[second].append(share)
    verdicts = [max(own) >= 0.4 and median(own) >= 0.2 for own in shares if own]
    return 2 * sum(verdicts) > len(verdicts)


def _spread_share(first: Edges, second: Edges) -> float | None:
    """A bonnet or a dashboard stands still too, so the upper half must agree on its own."""
    upper = len(first) // 2
    shares = unmoved_share(first, second), unmoved_share(first[:upper], second[:upper])
    return min((share for share in shares if share is not None), default=None)


def unmoved_share(first: Edges, second: Edges) -> float | None:
    """Of the cells with edges in both frames, those where they are the same edges."""
    textured = np.minimum(np.abs(first).mean(axis=1), np.abs(second).mean(axis=1)) > _MIN_CONTRAST
    if textured.sum() < _MIN_CELLS:
        return None
    a, b = (
        cells[textured] - cells[textured].mean(axis=1, keepdims=True) for cells in (first, second)
    )
    norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return float(np.mean((a * b.conj()).real.sum(axis=1) > 0.6 * norms))
