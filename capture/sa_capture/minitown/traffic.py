"""Vehicles and pedestrians, as a function of the seed and the time alone.

Time is cut into phases. In each, one street has green and releases the vehicles that queued on it,
and another is closed so that people can cross it. Every vehicle follows the same speed curve a
little later than the one ahead, and the last leaves the junction before the phase ends. So no two
ever meet, and nothing has to be simulated step by step.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sa_capture.minitown import actors
from sa_capture.minitown.materials import pick
from sa_capture.minitown.mesh import Mesh
from sa_capture.minitown.streets import KERB, LANE, REACH, Line
from sa_capture.minitown.styles import Style
from sa_capture.scenes import Traffic

PHASE = 14.0  # seconds
_SPEED = 7.5  # metres a second
_RAMP = 3.0  # seconds from standstill to full speed
_REACTION = 0.5  # seconds between one driver's start and the next's
_GAP = 1.8  # metres between queueing vehicles
_QUEUE = 32.0  # the longest queue that clears the junction within a phase
_WALK = 70.0  # metres from the junction at which people come and go
_RIDE = 1.5  # phases for which a camera stays on one vehicle
_PHASES_ALIVE = 8  # how long before or after its phase anything can be in the town


class Path:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._distances = np.concatenate([[0], np.cumsum(abs(np.diff(line)))])
        self.length = float(self._distances[-1])

    def pose(self, distance: float, wheelbase: float) -> tuple[complex, complex]:
        """The place and direction of something whose two ends both follow the path."""
        ends = np.array([distance - wheelbase / 2, distance + wheelbase / 2])
        back, front = np.interp(ends, self._distances, self._line)
        return (back + front) / 2, (front - back) / abs(front - back)


@dataclass(frozen=True)
class Trip:
    """Along a path, with one halt."""

    path: Path
    halt: float  # metres along the path
    arrival: float  # seconds
    departure: float
    speed: float = _SPEED
    ramp: float = _RAMP

    def distance(self, seconds: float) -> float:
        def covered(elapsed: float) -> float:
            accelerating = min(max(elapsed, 0), self.ramp)
            return self.speed * (accelerating**2 / (2 * self.ramp) + max(elapsed - self.ramp, 0))

        return self.halt - covered(self.arrival - seconds) + covered(seconds - self.departure)


class Mover(NamedTuple):
    mesh: Mesh  # in the town's coordinates
    place: complex
    facing: complex
    length: float
    width: float
    is_vehicle: bool


class _Phase(NamedTuple):
    vehicles: list[tuple[Trip, Mesh, actors.Shape]]
    people: list[tuple[Trip, Mesh]]
    carrier: Trip  # of the front of a vehicle that follows the rest and is never drawn


class Timetable:
    def __init__(self, style: Style, traffic: Traffic, seed: int) -> None:
        self._style, self._junction, self._traffic, self._seed = (
            style,
            style.junction,
            traffic,
            seed,
        )
        self._streets = len(style.junction.arms)
        self._phase = lru_cache(4 * _PHASES_ALIVE)(self._plan)

    def green(self, seconds: float) -> int | None:
        """The street whose lights are green. Between greens the junction clears."""
        number, elapsed = divmod(seconds, PHASE)
        return int(number) % self._streets if elapsed < 0.65 * PHASE else None

    def movers(self, seconds: float) -> list[Mover]:
        now, movers = int(seconds // PHASE), []
        for number in range(now - _PHASES_ALIVE, now + _PHASES_ALIVE):
            phase = self._phase(number)
            for trip, mesh, shape in phase.vehicles:
                distance = trip.distance(seconds)
                if shape.length < distance < trip.path.length - shape.length:
                    pose = trip.path.pose(distance, 0.62 * shape.length)
                    movers.append(Mover(mesh.at(*pose), *pose, shape.length, shape.width, True))
            for trip, mesh in phase.people:
                distance = trip.distance(seconds)
                if REACH - _WALK < distance < trip.path.length - (REACH - _WALK):
                    pose = trip.path.pose(distance, 0.8)
                    body = actors.striding(mesh, math.sin(4.2 * (distance - trip.halt)))
                    on_road = self._junction.is_road(pose[0])
                    body = body.at(*pose, z=0 if on_road else KERB, scale=0.72 + 0.2 * trip.speed)
                    movers.append(Mover(body, *pose, 0.4, 0.5, False))
        return movers

    def ride(self, seconds: float, length: float, lag: int) -> tuple[complex, complex]:
        """The middle and direction of a vehicle that carries cameras.

        The town is small, so a ride passes the junction once and the next begins on another street.
        Carriers whose `lag` differs pass that many phases apart.
        """
        ride = math.floor((seconds / PHASE - lag + 0.5) / _RIDE)
        trip = self._phase(math.floor(ride * _RIDE) + lag).carrier
        return trip.path.pose(trip.distance(seconds) - length / 2, 0.62 * length)

    def stroll(self, seconds: float) -> tuple[complex, complex]:
        """The place and direction of a pedestrian who takes cameras round each corner in turn."""
        corner, walked = divmod(1.3 * seconds, 60)
        path = Path(self._junction.route(int(corner), int(corner) + 1, self._junction.edge - 0.65))
        distance = path.length / 2 - 40 + walked
        return path.pose(distance, 0.1)[0], path.pose(distance, 4.0)[1]

    def _plan(self, number: int) -> _Phase:
        rng = np.random.default_rng([self._seed, 1, number + 2 * _PHASES_ALIVE])
        junction, start, green = self._junction, number * PHASE, number % self._streets
        closed, *exits = ((green + 1 + rng.permutation(self._streets - 1)) % self._streets).tolist()
        instance = 1 + (number + 2 * _PHASES_ALIVE) % 100_000 * 100

        # Arrivals begin once the street's previous queue has gone.
        wanted = math.ceil(rng.uniform(0.3, 1.5) * self._traffic.vehicles / 12)
        arrivals = np.sort(start - rng.uniform(-2, (self._streets - 1.3) * PHASE, wanted))
        vehicles: list[tuple[Trip, Mesh, actors.Shape]] = []
        queue, departure = 0.0, start
        for arrival in arrivals:
            shape = actors.SHAPES[pick(rng, self._style.vehicles)]
            leave = exits[rng.integers(len(exits))]
            turns_right = junction.arms[leave] == -1j * junction.arms[green]
            if queue + shape.length > _QUEUE or (turns_right and shape.length > 8):
                continue
            path = Path(junction.route(green, leave, LANE + rng.uniform(-0.1, 0.2)))
            halt = REACH - junction.stop_line - queue - shape.length / 2 - 0.3
            trip = Trip(path, halt, min(arrival, departure), departure)
            mesh = actors.vehicle(rng, shape).numbered(instance + len(vehicles))
            vehicles.append((trip, mesh, shape))
            queue, departure = queue + shape.length + _GAP, departure + _REACTION
        path = Path(junction.route(green, exits[0], LANE))
        carrier = Trip(path, REACH - junction.stop_line - queue - 2, departure, departure)

        people = [
            (self._walk(rng, closed, start), actors.person(rng).numbered(instance + 50 + n))
            for n in range(math.ceil(rng.uniform(0.5, 1.5) * self._traffic.pedestrians / 14))
        ]
        return _Phase(vehicles, people, carrier)

    def _walk(self, rng: np.random.Generator, closed: int, start: float) -> Trip:
        """Round a corner, or across the street that is closed from `start` on."""
        junction = self._junction
        offset = rng.uniform(junction.kerb + max(junction.verge + 0.5, 1.4), junction.edge - 1.15)
        speed, way = rng.uniform(1.15, 1.6), rng.choice([1, -1])
        if rng.random() < 0.5:
            street = int(rng.integers(self._streets))
            path = Path(junction.route(street, street + 1, offset)[::way])
            passing = start + rng.uniform(0, PHASE)
            return Trip(path, path.length / 2, passing, passing, speed, ramp=0.01)

        arm, along = junction.arms[closed], junction.crossing + rng.uniform(-0.8, 1.1)
        halves = []  # each from far away to one kerb of the crossing
        for side, sidewalk in (
            (-1, junction.route(closed, closed + 1, offset)),
            (1, junction.route(closed - 1, closed, offset)[::-1]),
        ):
            approach = sidewalk[:1] if rng.random() < 0.5 else sidewalk[:0:-1]
            kerbside = [arm * complex(along, side * y) for y in (offset, junction.kerb + 0.4)]
            halves.append(np.array([*approach, *kerbside]))
        first, second = halves[::way]
        path = Path(np.concatenate([first, second[::-1]]))
        departure = start + rng.uniform(0, 2)
        return Trip(path, Path(first).length, start - rng.uniform(0, 8), departure, speed, 0.3)
