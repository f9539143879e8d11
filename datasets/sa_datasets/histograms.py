"""Exact pixel counts. Label maps are mostly long runs, so runs are counted instead of pixels."""

import numpy as np
from numpy.typing import NDArray


def count_values(*labels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Counts of each value of one label map (256,), or of each pair in two (256, 256)."""
    rows = [label.ravel() for label in labels]
    ends_run = np.zeros(rows[0].size, dtype=bool)
    ends_run[-1:] = True
    for row in rows:
        ends_run[:-1] |= row[:-1] != row[1:]
    ends = np.flatnonzero(ends_run)
    shape = (256,) * len(rows)
    values = np.ravel_multi_index([row[ends] for row in rows], shape)
    counts = np.bincount(values, np.diff(ends, prepend=-1), minlength=256 ** len(rows))
    return counts.astype(np.int64).reshape(shape)
