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
    lengths = None
    if np.count_nonzero(ends_run) < ends_run.size // 8:  # else it is noise, best counted as it is
        ends = np.flatnonzero(ends_run)
        rows, lengths = [row[ends] for row in rows], np.diff(ends, prepend=-1)
    values = rows[0] if len(rows) == 1 else rows[0].astype(np.uint16) << 8 | rows[1]
    counts = np.bincount(values, lengths, minlength=256 ** len(rows))
    return counts.astype(np.int64).reshape((256,) * len(rows))
