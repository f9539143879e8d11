"""Steps a CARLA world from one shot to the next."""

import math
import time
from collections.abc import Sequence
from random import Random

import carla

from sa_capture.carla.cameras import Cameras
from sa_capture.carla.connection import Connection, tag_table
from sa_capture.carla.traffic import Population
from sa_capture.scenes import Scene
from sa_capture.servers import Server
from sa_capture.simulator import Shot, Simulator
from sa_capture.weather import Weather

_SLOWEST_PHYSICS = 10  # steps a second; CARLA's substeps cover no more than 0.1 s
_WARM_UP_SECONDS = 5.0  # for vehicles to land and pull away
_SETTLING_SECONDS = 1.0  # for exposure, after a change of weather
_PATIENCE_SECONDS = 1.0  # of wall time, for a late image, before the next tick is tried too


class Carla(Simulator):
    """The server is only checked until the first shot, which loads the town."""

    def __init__(self, scene: Scene, seed: int, server: Server, towns: Sequence[str]) -> None:
        super().__init__(scene, seed)
        self._connection = Connection(server, towns)
        self.class_table = tag_table(self._connection.release)
        self._ticks_per_frame = math.ceil(_SLOWEST_PHYSICS / scene.rate)
        self._step = 1 / (scene.rate * self._ticks_per_frame)
        self._population: Population | None = None
        self._cameras: Cameras | None = None
        self._weather: Weather | None = None
        self._tick = self._due = 0  # the server's frame numbers: the latest, and the next shot's

    def shoot(self, frame: int, weather: Weather) -> list[Shot]:
        with self._connection.watched():
            if self._population and self._cameras:
                population, cameras = self._population, self._cameras
                self._due += self._ticks_per_frame
                population.maintain(self._tick * self._step)  # a preview's frame numbers leap
            else:
                population, cameras = self._begin(frame)
                self._due = self._tick + self._ticks(_WARM_UP_SECONDS)
            if weather != self._weather:
                self._weather = weather
                self._world.set_weather(carla.WeatherParameters(**weather._asdict()))
                self._due = max(self._due, self._tick + self._ticks(_SETTLING_SECONDS))
            self._due = max(self._due, self._tick + 1)
            return self._advance(frame, population, cameras)

    def remarks(self) -> list[str]:
        return self._population.remarks() if self._population else []

    def close(self) -> None:
        if not self._connection.taken_over:
            return
        client = self._connection.client
        self._connection.check_alive()
        groups = [group for group in (self._cameras, self._population) if group]
        for group in groups:
            group.stop()
        destroy = carla.command.DestroyActor
        client.apply_batch_sync([destroy(actor) for group in groups for actor in group.actor_ids])
        self._connection.hand_back()
        if self._population:
            self._population.shut_down()
        client.get_server_version()  # once it answers, the calls that await no reply have arrived

    def _begin(self, frame: int) -> tuple[Population, Cameras]:
        self._world = self._connection.take_over(self.scene.town, self._step)
        # With the first frame in the seed, a resumed capture does not replay its own opening.
        random = Random(f"{self.seed} {self.scene.centre} {frame}")
        self._population = Population(self._connection.client, self._world, self.scene, random)
        self._population.spawn()
        self._cameras = Cameras(self._world, self.scene)
        self._cameras.spawn(self._population.carriers)
        self._tick = self._world.tick()
        return self._population, self._cameras

    def _advance(self, frame: int, population: Population, cameras: Cameras) -> list[Shot]:
        """Tick up to the due frame, and past it only if one of its images does not come."""

        def tick() -> None:
            cameras.fly(self.scene.seconds(frame) + (self._tick + 1 - self._due) * self._step)
            self._tick = self._world.tick()
            population.after_tick()

        cameras.keep_from(self._due)
        while self._tick < self._due:
            tick()
        timeout = self._connection.server.timeout
        deadline = time.monotonic() + timeout
        while not (shots := cameras.shots(min(_PATIENCE_SECONDS, timeout / 4))):
            if time.monotonic() > deadline:
                raise RuntimeError(
                    f"a camera sent no image for {timeout:g} s (images come through port "
                    f"{self._connection.server.port + 1})"
                )
            tick()
        return shots

    def _ticks(self, seconds: float) -> int:
        return math.ceil(round(seconds / self._step, 6))
