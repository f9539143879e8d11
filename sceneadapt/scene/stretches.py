"""Finds the stretches of a recording in which the camera stood still."""

from bisect import bisect_left
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sa_datasets import Dataset
from sa_datasets.conversion.motion import Edges, edges, unmoved_share
from sceneadapt.frames import spread

_PROBES = 120
_STEADY = 3  # probes in a row that must agree on a new view
_SAME_VIEW = 0.25  # share of unmoved cells; low, since night and fog hide many edges


def find_stretches(dataset: Dataset) -> list[NDArray[np.intp]]:
    """Each stretch's positions, in order of time. Frames of a camera in motion are in none."""
    order = np.array(dataset.index.sort_values(["sequence", "view", "time"], kind="stable").index)
    probes = spread(len(order), _PROBES)

    @cache
    def edges_at(rank: int) -> Edges:
        return edges(dataset[order[rank]].image)

    def shows(view: Edges, rank: int) -> bool:
        share = unmoved_share(view, edges_at(rank))
        return share is None or share >= _SAME_VIEW

    groups: list[list[int]] = []  # the probes that show each view
    views: list[Edges] = []  # their mean edges, in which traffic and shadows fade
    for number, rank in enumerate(probes):
        ahead = probes[number : number + _STEADY]
        if views and shows(views[-1], rank):
            groups[-1].append(rank)
            views[-1] = views[-1] + (edges_at(rank) - views[-1]) / len(groups[-1])
        elif (
            len(ahead) == min(_STEADY, len(probes))
            and all(shows(edges_at(rank), later) for later in ahead[1:])
            and not (views and any(shows(views[-1], later) for later in ahead))
        ):
            groups.append([rank])
            views.append(edges_at(rank))

    def first(wanted: bool, view: Edges, low: int, high: int) -> int:
        """Between two probes, the very frame at which a view begins or ends."""
        return bisect_left(range(high), True, low, key=lambda rank: shows(view, rank) == wanted)

    before, after = {b: a for a, b in pairwise(probes)}, dict(pairwise(probes))
    stretches, stop = [], 0
    for group, view in zip(groups, views, strict=True):
        start = first(True, view, max(stop, before.get(group[0], -1) + 1), group[0])
        stop = first(False, view, group[-1] + 1, after.get(group[-1], len(order)))
        stretches.append(order[start:stop])
    return stretches
