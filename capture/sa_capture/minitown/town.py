"""Lays out everything that stands still. The seed varies it within a style."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from sa_capture.minitown import props
from sa_capture.minitown.materials import Paint, Tag, Texture, pick
from sa_capture.minitown.mesh import Mesh, join, patch, skin, triangles
from sa_capture.minitown.streets import KERB, LANE, REACH
from sa_capture.minitown.styles import Style

_HORIZON = 2 * REACH  # where the ground ends
_PAINT_HEIGHT = 0.01
_SQUARE = 16.0  # metres along the side of a park
_VISTA_SPREAD = 0.07  # metres that the vista widens to each side, per metre
# What stands along a kerb, from the junction outwards and then over again.
_KERBSIDE = ("lamp", "clutter", "sign", "tree", "clutter", "lamp", "tree", "nothing")

Placed = Iterator[tuple[complex, Mesh]]


class Town:
    def __init__(self, style: Style, seed: int) -> None:
        self.style, self.junction = style, style.junction
        self.lamps: list[complex] = []  # where light falls at night
        self._rng = rng = np.random.default_rng([seed, 0])
        self._plots: list[tuple[complex, float]] = []  # middle and radius of each building
        self._trees = [
            props.tree(rng, pick(rng, style.trees), pick(rng, style.leaves)) for _ in range(10)
        ]
        self._bushes = [
            props.foliage(rng, pick(rng, style.leaves), (1.1, 0.8, 0.75), 0.55) for _ in range(4)
        ]
        self._lamp = props.street_lamp(style.lamp, style.pole)
        ground = list(self._ground())
        raised = [*self._corners()]
        for street, arm in enumerate(self.junction.arms):
            ground += [mesh.at(0, arm) for mesh in self._markings()]
            lights = props.signal(street, style.signal_reach, style.signal_colour, style.pole)
            place = complex(self.junction.stop_line - 0.5, -self.junction.kerb - 0.5)
            raised.append(lights.at(arm * place, arm))
            for side in (1, -1):
                raised += self._frontage(arm, side)
        raised += self._hinterland()
        self.mesh = join([*ground, join(raised).at(0, z=KERB)])

    def _ground(self) -> Iterator[Mesh]:
        style, junction = self.style, self.junction
        yield patch((-_HORIZON, _HORIZON), (-_HORIZON, _HORIZON), 0, style.road)
        kerbstone = Paint(Tag.SIDEWALK, "a8a8a4", Texture.STONE)
        for street, arm in enumerate(junction.arms):
            offsets = [*(junction.kerb + np.array([0, 0.25, 0.25 + junction.verge])), junction.edge]
            kerb, verge, walk, back = (junction.route(street, street + 1, y) for y in offsets)
            yield skin([kerb, kerb, verge], [0, KERB, KERB], kerbstone)
            yield skin([verge, walk], [KERB, KERB], style.land)
            yield skin([walk, back], [KERB, KERB], style.sidewalk)
            straight = junction.arms[(street + 1) % len(junction.arms)] == -arm
            along = (-_HORIZON if straight else junction.edge, _HORIZON)
            yield patch(along, (-_HORIZON, -junction.edge), KERB, style.land).at(0, arm)

    def _markings(self) -> Iterator[Mesh]:
        """Those of a street that leaves along +x."""
        style, kerb = self.style, self.junction.kerb
        middle, stop = self.junction.crossing, self.junction.stop_line
        white = Paint(Tag.ROAD_LINE, "d8d8d4", Texture.WORN)
        coloured = white.coloured(style.centre_line)

        def mark(x: float, length: float, y: float, width: float, paint: Paint = white) -> Mesh:
            return patch((x, x + length), (y - width / 2, y + width / 2), _PAINT_HEIGHT, paint)

        yield mark(stop - 0.5, 0.45, -kerb / 2, kerb - 0.4)
        dashes = np.arange(stop, REACH - 12, sum(style.dash))
        if style.crossing == "zebra":
            yield mark(middle - 1.3, 2.6, 0, 0.8).repeated(y=np.arange(-2, 3) * 1.6)
            yield mark(0, style.dash[0], 0, 0.24, coloured).repeated(dashes)
        elif style.crossing == "rails":
            yield mark(middle - 1.4, 0.35, 0, 2 * kerb).repeated(x=[0, 2.4])
            yield mark(0, style.dash[0], 0, 0.18, coloured).repeated(dashes, y=[-0.17, 0.17])
        else:
            yellow = white.coloured("d8b030")
            yield mark(middle - 1.5, 0.5, 0, 0.5).repeated([0, 2.5], np.arange(-4, 5))
            yield mark(0, style.dash[0], 0, 0.26, coloured).repeated(dashes)
            yield mark(stop, REACH - stop, 0, 0.24, yellow).repeated(y=[0.5 - kerb, kerb - 0.5])
            arrow = [
                (-0.7, -0.45, _PAINT_HEIGHT),
                (-0.7, 0.45, _PAINT_HEIGHT),
                (-2, 0, _PAINT_HEIGHT),
            ]
            yield join([triangles(arrow, white), mark(-0.7, 2.7, 0, 0.26)]).at(stop + 4 - LANE * 1j)

    def _corners(self) -> Iterator[Mesh]:
        """A sign and some clutter on every corner, and the parks."""
        style, junction = self.style, self.junction
        for street in range(len(junction.arms)):
            bend = junction.route(street, street + 1, junction.kerb + 0.55)
            along = (bend[6] - bend[4]) / abs(bend[6] - bend[4])
            if not self._near_lookout(bend[5]):
                towards = style.lookout - bend[5]
                yield self._sign().at(bend[3], 1j * towards / abs(towards))
                yield self._clutter(style.clutter.split()[0]).at(bend[7], along)
                if style.squares:  # the busiest town keeps people off its corners with railings
                    yield self._boundary("railing", abs(bend[6] - bend[4])).at(bend[4], along)
        for corner in style.squares:
            for x, y in ((4, 12), (12, 4)):
                place = complex(
                    corner.real * (junction.edge + x), corner.imag * (junction.edge + y)
                )
                yield self._bush(place) if self._near_lookout(place) else self._tree(place)

    def _frontage(self, arm: complex, side: int) -> Iterator[Mesh]:
        """What lines one side (1 is the right) of the street that leaves along `arm`."""
        start = self.junction.edge if side * 1j * arm in self.junction.arms else 0.0
        square = _SQUARE * (arm * complex(1, side) in self.style.squares)
        for place, mesh in (
            *self._lots(arm, side, start, square),
            *self._boundaries(side, start, square),
            *self._kerbside(arm, side, start),
        ):
            yield (mesh if side == 1 else mesh.mirrored()).at(arm * place, arm)

    # The next three give places as seen along the street, and meshes that have it at their -y.

    def _lots(self, arm: complex, side: int, start: float, square: float) -> Placed:
        style = self.style
        along, front = start + square, self.junction.edge + style.setback
        # A corner's building belongs to the street that has it on its right.
        if start and not square:
            along = front if side == 1 else front + style.lot_depth + style.setback / 2 + 0.05
        while along < REACH - style.lot_width[1]:
            width = self._rng.uniform(*style.lot_width)
            middle = arm * complex(along + width / 2, side * (front + style.lot_depth / 2))
            if square or style.is_low or not self._in_vista(middle, width / 2):
                self._plots.append((middle, math.hypot(width, style.lot_depth) / 2))
                yield (
                    complex(along, side * front),
                    style.building(self._rng, width, style.lot_depth),
                )
                along += width + 0.05
            else:
                along += 2

    def _boundaries(self, side: int, start: float, square: float) -> Placed:
        """At the junction walls are on the right and fences on the left, so that both are seen."""
        style, rng, edge = self.style, self._rng, self.junction.edge
        along, kind = start, "wall" if side == 1 else "fence"
        while along < (REACH - 16 if style.setback else start + square):
            length = square or rng.uniform(12, 16)
            yield complex(along + 0.3, side * (edge + 0.3)), self._boundary(kind, length - 0.3)
            if style.yard:
                place = complex(
                    along + rng.uniform(5, length - 3), side * (edge + style.setback / 2)
                )
                thing = pick(rng, style.yard)
                yield place, self._bush(0) if thing == "bush" else self._clutter(thing)
            along += length + 3 * (rng.random() < 0.4)
            kind = pick(rng, "wall fence fence hedge")

    def _kerbside(self, arm: complex, side: int, start: float) -> Placed:
        style, rng = self.style, self._rng
        first = (self.junction.stop_line + 1.2 if start else 2.0) + (side < 0)
        for slot, along in enumerate(np.arange(first, REACH - 40, 3.6)):
            kind = _KERBSIDE[slot % len(_KERBSIDE)]
            place = complex(along + rng.uniform(-0.5, 0.5), side * (self.junction.kerb + 0.65))
            if self._near_lookout(arm * place):
                continue
            if kind == "lamp" and (slot % len(_KERBSIDE) == 0 or style.lamp == "lantern"):
                self.lamps.append(arm * (place - 1.5j * side))
                yield place, self._lamp
            elif kind == "sign" and slot < len(_KERBSIDE):
                yield place, self._sign().at(0, 1j)
            elif kind == "clutter" and (slot < len(_KERBSIDE) or rng.random() < 0.3):
                yield place, self._clutter(pick(rng, style.clutter))
            elif kind == "tree" and not style.setback and slot > 3:
                yield place, self._tree(0)

    def _hinterland(self) -> Iterator[Mesh]:
        """Buildings behind those on the streets, and plants wherever there is room."""
        style, rng = self.style, self._rng
        pitch = style.lot_width[1] + 9
        rows = np.arange(-REACH + pitch / 2, REACH, pitch)
        for middle in (rows[:, None] + 1j * rows).ravel():
            width = rng.uniform(*style.lot_width)
            radius = math.hypot(width, style.lot_depth) / 2
            if 42 < abs(middle) < 130 and self._is_free(middle, radius):
                if (self._in_vista(middle, radius) and not style.is_low) or rng.random() < 0.3:
                    continue
                self._plots.append((middle, radius))
                building = style.building(rng, width, style.lot_depth)
                yield building.at(middle - complex(width, style.lot_depth) / 2)
        planted = 0
        while planted < style.plants:
            place = cmath.rect(12 + 125 * rng.random() ** 2, rng.uniform(0, math.tau))
            if self._is_free(place, 1.5) and not self._near_lookout(place):
                planted += 1
                hides_town = abs(place) < 22 or (self._in_vista(place, 1) and abs(place) < 60)
                yield self._bush(place) if planted % 3 == 0 or hides_town else self._tree(place)
        for distance in range(70, 150, 4):  # a wood closes the vista
            bearing = math.radians(style.vista + rng.uniform(-9, 9))
            place = style.lookout + cmath.rect(distance, bearing)
            if self._is_free(place, 1.5):
                yield self._tree(place)

    def _is_free(self, place: complex, radius: float) -> bool:
        """Whether a circle lies clear of the streets and the buildings."""
        margin = self.junction.edge + radius
        on_street = any(
            (place / arm).real > -margin and abs((place / arm).imag) < margin
            for arm in self.junction.arms
        )
        return not on_street and all(abs(place - at) > 0.8 * r + radius for at, r in self._plots)

    def _near_lookout(self, place: complex) -> bool:
        return abs(place - self.style.lookout) < 9

    def _in_vista(self, place: complex, radius: float) -> bool:
        seen = (place - self.style.lookout) / cmath.rect(1, math.radians(self.style.vista))
        return seen.real > 0 and abs(seen.imag) < radius + seen.real * _VISTA_SPREAD

    def _boundary(self, kind: str, length: float) -> Mesh:
        style, rng = self.style, self._rng
        if kind == "wall":
            masonry = Paint(Tag.WALL, pick(rng, style.wall_colours), style.wall_texture)
            return props.wall(length, *style.wall, masonry, "a8a49c")
        if kind == "hedge":
            return self._bushes[rng.integers(4)].repeated(np.arange(1, length, 1.5), y=0.6)
        height, slat, step = style.fence
        paint = style.fence_paint.coloured(pick(rng, style.fence_colours))
        return props.fence(length, 1.1 if kind == "railing" else height, slat, step, paint)

    def _sign(self) -> Mesh:
        return props.sign(self._rng, pick(self._rng, self.style.signs), self.style.pole)

    def _clutter(self, kind: str) -> Mesh:
        return props.clutter(self._rng, kind, pick(self._rng, self.style.clutter_colours))

    def _tree(self, place: complex) -> Mesh:
        return self._planted(self._trees, place)

    def _bush(self, place: complex) -> Mesh:
        return self._planted(self._bushes, place)

    def _planted(self, plants: list[Mesh], place: complex) -> Mesh:
        rng = self._rng
        facing = cmath.rect(1, rng.uniform(0, math.tau))
        return plants[rng.integers(len(plants))].at(place, facing, scale=rng.uniform(0.8, 1.15))
