"""The plan of a junction: where lanes, kerbs and crossings run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Line = NDArray[Any]  # a polyline of places, x + yj

REACH = 160.0  # metres from the junction to the end of every street
LANE = 1.8  # from a street's centre line to the middle of a lane
KERB = 0.14  # height of sidewalks and all land behind them


@dataclass(frozen=True)
class Junction:
    """Straight streets that meet at the origin. Traffic keeps right."""

    arms: tuple[complex, ...]  # the directions in which streets leave, each left of the one before
    kerb: float  # from a centre line to the kerb
    verge: float  # width of the grass between kerb and sidewalk
    edge: float  # from a centre line to the back of the sidewalk

    @property
    def crossing(self) -> float:
        """From the origin to the middle of each street's pedestrian crossing."""
        return self.edge + 0.9

    @property
    def stop_line(self) -> float:
        return self.edge + 3.4

    def route(self, entry: int, leave: int, offset: float) -> Line:
        """In by one street and out by another, `offset` metres right of their centre lines.

        From one street to the next, large offsets trace the kerb and sidewalk between them.
        """
        inward, outward = self.arms[entry % len(self.arms)], self.arms[leave % len(self.arms)]
        start, end = inward * (self.edge - 1j * offset), outward * (self.edge + 1j * offset)
        corner = (start + end) / 2 if inward == -outward else 1j * offset * (outward - inward)
        t = np.linspace(0, 1, 9)
        bend = (1 - t) ** 2 * start + 2 * t * (1 - t) * corner + t**2 * end
        return np.array([inward * (REACH - 1j * offset), *bend, outward * (REACH + 1j * offset)])

    def is_road(self, place: complex) -> bool:
        seen = [place / arm for arm in self.arms]
        return any(p.real > -self.kerb and abs(p.imag) < self.kerb for p in seen)
