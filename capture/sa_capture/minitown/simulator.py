"""Points a scene's views at the town."""

import cmath
import math
import zlib

import numpy as np

from sa_capture import rigs
from sa_capture.minitown.actors import SHAPES
from sa_capture.minitown.light import Light, photograph
from sa_capture.minitown.render import Backdrop, LitBackdrop, Moment, Scenery
from sa_capture.minitown.streets import KERB
from sa_capture.minitown.styles import STYLES
from sa_capture.minitown.town import Town
from sa_capture.minitown.traffic import Timetable
from sa_capture.rigs import View
from sa_capture.scenes import Scene
from sa_capture.simulator import Shot, Simulator
from sa_capture.weather import Weather
from sa_datasets.camera import Pose

_HEAD_START = 5.0  # seconds of traffic before frame 0, so that it finds the junction busy
_WALKER = (0.4, 0.5, 1.8)  # length, width and height in metres


class Minitown(Simulator):
    class_table = "minitown"

    def __init__(self, scene: Scene, seed: int) -> None:
        super().__init__(scene, seed)
        self._style = STYLES[scene.minitown]
        self._entropy = zlib.crc32(f"{scene.minitown} {seed}".encode())
        self._scenery = Scenery(Town(self._style, self._entropy))
        self._timetable = Timetable(self._style, scene.traffic, self._entropy)
        self._latest: dict[str, LitBackdrop] = {}

    def shoot(self, frame: int, weather: Weather) -> list[Shot]:
        seconds, channels = self.scene.seconds(frame), self.scene.channels
        clock = seconds + _HEAD_START
        moment = Moment(self._timetable.movers(clock), self._timetable.green(clock))
        shots = []
        for view in self.scene.views:
            pose = self._pose(view, seconds)
            lit = self._lit(view, pose, weather)
            radiance, tags, depth, instances = lit.draw(moment)
            rng = np.random.default_rng([self._entropy, 2, frame, *view.name.encode()])
            shots.append(
                Shot(
                    photograph(radiance, lit.light, rng),
                    tags,
                    view.camera(pose),
                    depth if "depth" in channels else None,
                    instances if "instances" in channels else None,
                )
            )
        return shots

    def _lit(self, view: View, pose: Pose, weather: Weather) -> LitBackdrop:
        """Reuses as much of the view's previous frame as is still valid."""
        x, y = self.scene.centre
        camera = view.camera(pose._replace(x=pose.x - x, y=pose.y - y))
        latest = self._latest.get(view.name)
        if latest is None or latest.backdrop.camera != camera:
            backdrop = Backdrop(self._scenery, camera)
        elif latest.light.weather != weather:
            backdrop = latest.backdrop
        else:
            return latest
        self._latest[view.name] = LitBackdrop(backdrop, Light(weather, self._style.lamp_light))
        return self._latest[view.name]

    def _pose(self, view: View, seconds: float) -> Pose:
        if view.category == rigs.FIXED:
            return view.pose
        if view.category == rigs.HELICOPTER:
            return rigs.flight(view, self.scene.centre, seconds)
        if view.category == "pedestrian":
            (place, facing), z, size = self._timetable.stroll(seconds), KERB, _WALKER
        else:
            is_bus = view.category == "bus"
            shape = SHAPES["bus" if is_bus else "saloon"]
            place, facing = self._timetable.ride(seconds + _HEAD_START, shape.length, is_bus)
            z, size = 0.0, (shape.length, shape.width, shape.roof)
        place += complex(*self.scene.centre)
        carrier = Pose(place.real, place.imag, z, yaw=math.degrees(cmath.phase(facing)))
        return rigs.carried(carrier, rigs.mount(view, *size))
