"""Painted triangles, and the few solids from which everything is modelled.

Places on the ground are complex numbers, x + yj, and directions are complex numbers of length 1.
Multiplying by 1j turns right.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sa_capture.minitown.materials import Floats, Paint
from sa_capture.minitown.streets import Line

type Span = tuple[float, float]
type Point = tuple[float, float, float]

# The columns of Mesh.paint.
ALBEDO, TAG, TEXTURE, GLOSS, GLOW, INSTANCE = slice(0, 3), 3, 4, 5, 6, 7

_QUAD = [[0, 1, 2], [0, 2, 3]]
_BOX = np.array([[4, 5, 6, 7], [0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]])[:, _QUAD]


@dataclass(frozen=True)
class Mesh:
    corners: Floats  # (triangles, 3 corners, xyz) in metres
    paint: Floats  # (triangles, 8)

    def at(self, place: complex, facing: complex = 1, z: float = 0.0, scale: float = 1.0) -> "Mesh":
        """Scaled, turned so that its +x points along `facing`, and moved."""
        cos, sin = facing.real * scale, facing.imag * scale
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, scale]], np.float32)
        moved = self.corners.reshape(-1, 3) @ turn + np.array([place.real, place.imag, z], "f4")
        return Mesh(moved.reshape(-1, 3, 3), self.paint)

    def mirrored(self) -> "Mesh":
        return Mesh(self.corners * np.array([1, -1, 1], np.float32), self.paint)

    def repeated(self, x: ArrayLike = 0, y: ArrayLike = 0, z: ArrayLike = 0) -> "Mesh":
        """A copy at every combination of the offsets."""
        offsets = np.stack(np.meshgrid(x, y, z), -1).reshape(-1, 1, 1, 3).astype(np.float32)
        corners = (self.corners + offsets).reshape(-1, 3, 3)
        return Mesh(corners, np.tile(self.paint, (len(offsets), 1)))

    def numbered(self, instance: int) -> "Mesh":
        paint = self.paint.copy()
        paint[:, INSTANCE] = instance
        return Mesh(self.corners, paint)


def join(meshes: Iterable[Mesh]) -> Mesh:
    parts = [Mesh(np.empty((0, 3, 3), np.float32), np.empty((0, 8), np.float32)), *meshes]
    corners = np.concatenate([part.corners for part in parts])
    return Mesh(corners, np.concatenate([part.paint for part in parts]))


@cache
def _row(paint: Paint) -> Floats:
    linear = [(value / 255) ** 2 for value in bytes.fromhex(paint.colour)]
    return np.array([[*linear, paint.tag, paint.texture, paint.gloss, paint.glow, 0]], np.float32)


def triangles(corners: ArrayLike, paint: Paint) -> Mesh:
    shaped = np.asarray(corners, np.float32).reshape(-1, 3, 3)
    return Mesh(shaped, _row(paint).repeat(len(shaped), axis=0))


def box(x: Span, y: Span, z: Span, paint: Paint, taper: Point = (0, 0, 0)) -> Mesh:
    """A box with no floor. `taper` draws its top in at the back, the front and both sides."""
    back, front, side = taper
    bottom = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
    insets = [(back, side), (-front, side), (-front, -side), (back, -side)]
    top = [(a + da, b + db, z[1]) for (a, b), (da, db) in zip(bottom, insets, strict=True)]
    return triangles(np.array([(a, b, z[0]) for a, b in bottom] + top)[_BOX], paint)


def patch(x: Span, y: Span, z: float, paint: Paint) -> Mesh:
    """A level rectangle."""
    corners = [(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)]
    return triangles(np.array(corners)[_QUAD], paint)


def panel(x: Span, y: float, z: Span, paint: Paint) -> Mesh:
    """An upright rectangle along x."""
    corners = [(x[0], y, z[0]), (x[1], y, z[0]), (x[1], y, z[1]), (x[0], y, z[1])]
    return triangles(np.array(corners)[_QUAD], paint)


def skin(lines: Sequence[Line], heights: Sequence[float], paint: Paint) -> Mesh:
    """The surface stretched over level polylines that have equally many points."""
    plan = np.array(lines)
    grid = np.stack([plan.real, plan.imag, np.outer(heights, np.ones(plan.shape[1]))], -1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2)
    return triangles(quads[:, :, _QUAD], paint)


def lathe(profile: Sequence[Span], paint: Paint, sides: int = 8) -> Mesh:
    """The solid that a profile of (radius, z) points sweeps around the z axis."""
    ring = np.exp(2j * np.pi * (np.arange(sides + 1) % sides) / sides)
    return skin([radius * ring for radius, _ in profile], [z for _, z in profile], paint)


def disc(radius: float, y: float, z: float, paint: Paint, sides: int = 10, turn: float = 0) -> Mesh:
    """An upright regular polygon along x, with a corner `turn` degrees from its top."""
    angles = np.radians(np.arange(sides) * 360 / sides + turn)
    rim = np.stack([radius * np.sin(angles), np.full(sides, y), z + radius * np.cos(angles)], -1)
    return triangles(rim[[(0, n, n + 1) for n in range(1, sides - 1)]], paint)
