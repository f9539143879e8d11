"""Draws the town in three layers, each kept for as long as it stays valid.

`Backdrop` is what a camera sees of the empty town. `LitBackdrop` is that in one weather. Its
`draw` adds a moment's traffic, casting only the rays that may meet a mover or a mover's shadow.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_capture.minitown.light import Light, blotches_at
from sa_capture.minitown.materials import Floats, Glow, Tag
from sa_capture.minitown.mesh import join
from sa_capture.minitown.rays import Solid, Surfaces, dot
from sa_capture.minitown.streets import KERB, REACH, Line
from sa_capture.minitown.town import Town
from sa_capture.minitown.traffic import Mover
from sa_datasets.camera import Camera, Pose

_CELLS = 1024  # along the side of a map of the town
_CELL = 2 * REACH / _CELLS  # metres
_BOX_CORNERS = np.array(list(product((0, 1), repeat=3)))
_UPSIDE_DOWN = np.array([[1], [1], [-1]], np.float32)


def _cells(metres: Floats) -> Floats:
    return np.asarray(metres / np.float32(_CELL) + _CELLS // 2)


def _map(outlines: Iterable[Line], blur: float) -> NDArray[np.uint8]:
    """The town from above: 255 inside the convex outlines, fading over `blur` metres."""
    plan = np.zeros((_CELLS, _CELLS), np.uint8)
    for outline in outlines:
        corners = 16 * _cells(np.stack([outline.real, outline.imag], -1))
        cv2.fillConvexPoly(plan, corners.astype(np.int32), (255,), shift=4)
    side = int(blur / _CELL) | 1
    return np.asarray(cv2.blur(cv2.blur(plan, (side, side)), (side, side)), np.uint8)


def _covered(boxes: Floats, width: int, height: int) -> NDArray[np.bool_]:
    """A flat mask that holds the rectangle around each set of points in (n, points, 2)."""
    mask = np.zeros((height, width), bool)
    bounds = np.stack([boxes.min(axis=1) - 1, boxes.max(axis=1) + 2], 1)
    for (left, top), (right, bottom) in bounds.clip(0, (width, height)).astype(int):
        mask[top:bottom, left:right] = True
    return mask.ravel()


class Scenery:
    """The empty town, ready for rays, and the maps that light it."""

    def __init__(self, town: Town) -> None:
        self.solid = Solid(town.mesh)
        ring = 4.5 * np.exp(2j * np.pi * np.arange(10) / 10)
        self.lamplight = _map((lamp + ring for lamp in town.lamps), blur=6)
        # How much of the sky is hidden near the ground, judged by what stands around.
        axis = (np.arange(_CELLS // 2, dtype=np.float32) * 2 + 0.5 - _CELLS // 2) * _CELL
        above = np.stack(np.broadcast_arrays(axis, axis[:, None], np.float32(50)))
        heights = 50 - self.solid.cast(above, np.array([0, 0, -1], np.float32))[1]
        cover = np.clip(heights / 2 - 0.1, 0, 1).reshape(len(axis), -1)
        blurred = cv2.resize(cv2.GaussianBlur(cover, (0, 0), 1.6), (_CELLS, _CELLS))
        self.shelter = (255 * blurred).astype(np.uint8)


class Moment:
    """Everything that moves, at one time."""

    def __init__(self, movers: list[Mover], green: int | None) -> None:
        self._movers, self.green = movers, green
        self.solid = Solid(join(mover.mesh for mover in movers))
        points = [mover.mesh.corners.reshape(-1, 3).T.copy() for mover in movers]
        extents = np.array([(p.min(axis=1), p.max(axis=1)) for p in points]).reshape(-1, 2, 3)
        self.boxes: Floats = extents[:, _BOX_CORNERS, [0, 1, 2]]  # (movers, 8 corners, xyz)

    @cached_property
    def underside(self) -> NDArray[np.uint8]:
        square = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) / 2
        outlines = (
            m.place + m.facing * (square.real * m.length + 1j * square.imag * m.width)
            for m in self._movers
            if m.is_vehicle
        )
        return _map(outlines, blur=0.9)

    @cached_property
    def headlights(self) -> NDArray[np.uint8]:
        beam = np.array([1.2 + 0.7j, 1.2 - 0.7j, 9 - 1.7j, 9 + 1.7j])
        vehicles = (mover for mover in self._movers if mover.is_vehicle)
        return _map((m.place + m.facing * (m.length / 2 + beam) for m in vehicles), blur=1.6)


class Backdrop:
    def __init__(self, scenery: Scenery, camera: Camera) -> None:
        self.scenery, self.camera = scenery, camera
        self.shape = (camera.height, camera.width)
        self.eye = (camera.pose or Pose()).position.astype(np.float32)
        # Through the pixels' centres, and scaled so that distance along them is depth.
        u, v = np.arange(camera.width) + 0.5, np.arange(camera.height)[:, None] + 0.5
        rows = np.linalg.inv(camera.world_to_image)
        rays = [a * u + (b * v + c) for a, b, c in rows]
        self.rays = np.array(rays, np.float32).reshape(3, -1)
        found = scenery.solid.cast(self.eye, self.rays)
        self.seen = scenery.solid.surfaces(self.eye, self.rays, *found, camera.fx)
        self.starts = self.seen.lifted
        self._on_map = _cells(self.seen.point[:2]).reshape(2, *self.shape)
        self.lowness = np.exp(-0.6 * np.maximum(self.seen.point[2] - KERB, 0))
        self.openness = 1 - 0.6 * self.look_up(scenery.shelter) * self.lowness
        self.lenses = np.flatnonzero(self.seen.glow >= Glow.SIGNAL)

    def look_up(self, plan: NDArray[np.uint8]) -> Floats:
        """A map's value, from 0 to 1, under each pixel."""
        values = cv2.remap(plan, self._on_map[0], self._on_map[1], cv2.INTER_LINEAR)
        return np.multiply(values.ravel(), 1 / 255, dtype=np.float32)

    @cached_property
    def reflections(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The paved pixels, and the pixel that each would mirror if wet (-1 for the sky)."""
        seen, (height, width) = self.seen, self.shape
        paved = np.isin(seen.tag, (Tag.ROAD, Tag.ROAD_LINE, Tag.SIDEWALK)) & (seen.normal[2] > 0.9)
        pixels = np.flatnonzero(paved)
        starts, upwards = (
            self.starts[:, pixels],
            seen.view[:, pixels] * _UPSIDE_DOWN,
        )
        triangle, distance = self.scenery.solid.cast(starts, upwards)
        u, v, _ = self.camera.project((starts + upwards * distance).T.astype(float)).T
        sources = v.clip(0, height - 1).astype(int) * width + u.clip(0, width - 1).astype(int)
        return pixels, np.where(triangle < 0, -1, sources)

    def may_show(self, boxes: Floats) -> NDArray[np.intp]:
        """The pixels that the boxes may cover."""
        projected = self.camera.project(boxes.reshape(-1, 3).astype(float)).reshape(-1, 8, 3)
        in_front = projected[..., 2] > 0
        # A box that reaches behind the camera runs off the picture, on the sides where it lies.
        sideways = projected[..., :2] - (self.camera.cx, self.camera.cy)
        outwards = 1e9 * sideways * projected[..., 2:]
        straddles = ~in_front[..., None].all(axis=1, keepdims=True)
        corners = np.where(in_front[..., None], projected[..., :2], outwards)
        extremes = np.concatenate([corners, np.where(straddles, outwards, corners)], axis=1)
        return np.flatnonzero(_covered(extremes[in_front.any(axis=1)], *self.shape[::-1]))


class Picture(NamedTuple):
    radiance: Floats  # (3, H, W)
    tags: NDArray[np.uint8]
    depth: Floats
    instances: NDArray[np.uint32]


class LitBackdrop:
    def __init__(self, backdrop: Backdrop, light: Light) -> None:
        self.backdrop, self.light = backdrop, light
        seen, scenery = backdrop.seen, backdrop.scenery
        self._direct = light.direct(seen)
        facing = np.flatnonzero(self._direct[0])
        shaded = scenery.solid.blocks(backdrop.starts.take(facing, axis=1), light.towards_sun)
        self._direct[:, facing[shaded]] = 0
        self._sunlit = facing[~shaded]
        column, row = (
            self._from_sun(backdrop.starts.take(self._sunlit, axis=1))
            .clip(0, _CELLS - 1)
            .astype(int)
        )
        self._sun_cells = row * _CELLS + column

        lamplight = backdrop.look_up(scenery.lamplight) * np.sqrt(backdrop.lowness)
        colour = light.scattered(seen, backdrop.openness, 0.05 + 1.3 * lamplight)
        sky = np.flatnonzero(seen.tag == Tag.SKY)
        colour[:, sky] = light.sky(seen.view[:, sky])
        if light.wetness or light.weather.precipitation_deposits:
            self._add_water(colour)
        clarity = light.clarity(seen.depth * np.sqrt(dot(backdrop.rays, backdrop.rays)))
        self._haze = light.horizon * (1 - clarity)
        self._scattered = colour * clarity
        self._direct *= clarity
        self._beamed = (
            light.albedo(seen) * (0.3 * clarity * backdrop.lowness) if light.lamps_on else 0
        )

    def _from_sun(self, points: Floats) -> Floats:
        """Cells of a map that is drawn as the sun sees the town."""
        weather = self.light.weather
        axes = Pose(pitch=weather.sun_altitude_angle, yaw=weather.sun_azimuth_angle).rotation.T[1:]
        return _cells(np.stack([dot(points, axis) for axis in axes.astype(np.float32)]))

    def _add_water(self, colour: Floats) -> None:
        light, seen = self.light, self.backdrop.seen
        pixels, sources = self.backdrop.reflections
        x, y = seen.point[:2].take(pixels, axis=1)
        depth = blotches_at(x, y, 45) + light.weather.precipitation_deposits / 45 - 2.3
        water = np.maximum(np.clip(3 * depth, 0, 1), 0.45 * light.wetness)
        grazing = np.square(1 + seen.view[2][pixels])
        share = water * (0.07 + 0.75 * grazing**2)
        for channel, direct, sky in zip(colour, self._direct, light.horizon, strict=True):
            mirrored = np.append(channel + direct, 0.8 * sky)[sources]
            channel[pixels] += (mirrored - channel[pixels]) * share

    def draw(self, moment: Moment) -> Picture:
        backdrop, light, seen = self.backdrop, self.light, self.backdrop.seen
        colour = self._scattered + self._direct
        outlines = self._from_sun(moment.boxes.transpose(2, 0, 1)).transpose(1, 2, 0)
        near = self._sunlit[_covered(outlines, _CELLS, _CELLS)[self._sun_cells]]
        shaded = near[moment.solid.blocks(backdrop.starts.take(near, axis=1), light.towards_sun)]
        colour[:, shaded] = self._scattered[:, shaded]
        colour *= 1 - 0.75 * backdrop.look_up(moment.underside) * backdrop.lowness
        if light.lamps_on:
            colour += self._beamed * backdrop.look_up(moment.headlights)
        street, is_green = np.divmod(seen.glow[backdrop.lenses] - np.uint8(Glow.SIGNAL), 2)
        shining = backdrop.lenses[(street == moment.green) == is_green]
        colour[:, shining] += seen.albedo[:, shining] * (9 / light.exposure)
        colour += self._haze

        pixels = backdrop.may_show(moment.boxes)
        triangle, depth = moment.solid.cast(backdrop.eye, backdrop.rays.take(pixels, axis=1))
        in_front = depth < seen.depth[pixels]
        pixels, found = pixels[in_front], (triangle[in_front], depth[in_front])
        rays = backdrop.rays.take(pixels, axis=1)
        movers = moment.solid.surfaces(backdrop.eye, rays, *found, backdrop.camera.fx)
        colour[:, pixels] = self._shade(movers, moment, np.sqrt(dot(rays, rays)))

        picture = Picture(colour, seen.tag.copy(), seen.depth.copy(), seen.instance.copy())
        picture.tags[pixels] = movers.tag
        picture.depth[pixels] = movers.depth
        picture.instances[pixels] = movers.instance
        return Picture._make(layer.reshape(*layer.shape[:-1], *backdrop.shape) for layer in picture)

    def _shade(self, movers: Surfaces, moment: Moment, ray_lengths: Floats) -> Floats:
        light, scenery = self.light, self.backdrop.scenery
        direct = light.direct(movers)
        facing = np.flatnonzero(direct[0])
        for solid in (moment.solid, scenery.solid):
            direct[:, facing[solid.blocks(movers.lifted[:, facing], light.towards_sun)]] = 0
        column, row = _cells(movers.point[:2]).clip(0, _CELLS - 1).astype(int)
        lamplight = 0.15 + scenery.lamplight[row, column] / np.float32(255)
        openness = np.minimum(0.6 + 0.4 * movers.point[2], 1)
        colour: Floats = light.scattered(movers, openness, lamplight) + direct
        clarity = light.clarity(movers.depth * ray_lengths)
        return np.asarray(light.horizon + (colour - light.horizon) * clarity)
