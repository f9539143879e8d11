"""A shuffle that depends on names and a seed alone: on no order, platform or library version."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest


def seeded_order(names: Sequence[str], seed: int, purpose: str) -> NDArray[np.intp]:
    """Positions into `names`, by rank. `purpose` keeps different uses of one seed unrelated."""
    salt = f"{purpose}\0{seed}\0"
    ranks = np.array([xxh3_64_intdigest((salt + name).encode()) for name in names], np.uint64)
    return np.argsort(ranks, kind="stable")
