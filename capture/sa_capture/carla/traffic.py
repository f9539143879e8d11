"""Vehicles, pedestrians and a rig's carriers, kept up for as long as a capture runs."""

import math
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from typing import Any

import carla

from sa_capture.rigs import EYE_HEIGHTS
from sa_capture.scenes import Scene
from sa_capture.servers import ServerError, ServerLostError

_CROSSING_SHARE = 0.2  # of pedestrians, who may cross where there is no crosswalk
_WALKING_SPEEDS = (1.0, 1.7)  # metres a second
# Pedestrians keep to the nearest of many random places, since a town is too wide to fill.
_PLACES_DRAWN, _PLACES_KEPT = 2400, 600
_ERRAND_SECONDS = 40.0  # left alone, a walker's next goal is anywhere in town
_STUCK_SECONDS = 240.0  # CARLA's Traffic Manager allows 180 at a red light
_SPAWN_ATTEMPTS = 20
_WAIST = 1.0  # metres; a walker whose origin is put on the ground collides with it

_CRAWL = 0.1  # metres a second, below which an actor counts as standing
_JAMMED_SHARE = 0.8  # red lights alone hold up much less


@dataclass
class _Census:
    """How much one kind of actor has moved."""

    places: dict[int, Any] = field(default_factory=dict)  # by actor, at the last count
    most: int = 0
    sightings: int = 0
    standing: int = 0

    def count(self, state: Any, actors: Iterable[int], rate: float) -> None:
        places = {actor: state.find(actor).get_transform().location for actor in actors}
        for actor in places.keys() & self.places.keys():
            self.sightings += 1
            self.standing += places[actor].distance(self.places[actor]) * rate < _CRAWL
        self.places, self.most = places, max(self.most, len(places))


class Population:
    def __init__(self, client: Any, world: Any, scene: Scene, random: Random) -> None:
        self._client, self._world, self._scene, self._random = client, world, scene, random
        self.carriers: dict[str, Any] = {}  # by category
        self._vehicles: set[int] = set()
        self._controllers: dict[int, Any] = {}  # by walker
        self._idle: list[Any] = []  # controllers that wait for their walker's first tick
        self._spawned: list[int] = []
        self._last_moved: dict[str, tuple[Any, float]] = {}  # by category: where and when
        self._censuses: dict[str, _Census] = {}

        self._manager = client.get_trafficmanager(_free_port())
        self._manager.set_synchronous_mode(True)
        self._manager.set_random_device_seed(random.getrandbits(31))
        world.set_pedestrians_seed(random.getrandbits(31))
        world.set_pedestrians_cross_factor(_CROSSING_SHARE)

        library = world.get_blueprint_library()
        vehicles = _by_id(library.filter("vehicle.*"))
        self._models = {
            # Buses jam the narrow towns' junctions, so one is there only to carry cameras.
            "vehicle": [model for model in vehicles if _base_type(model) != "bus"],
            "car": [model for model in vehicles if _base_type(model) in ("car", "")],
            "bus": [model for model in vehicles if _base_type(model) == "bus"],
            "pedestrian": _by_id(library.filter("walker.pedestrian.*")),
            "controller": _by_id(library.filter("controller.ai.walker")),
        }
        self._spawn_points = world.get_map().get_spawn_points()
        drawn = (world.get_random_location_from_navigation() for _ in range(_PLACES_DRAWN))
        self._places = sorted(
            (place for place in drawn if place is not None),
            key=lambda place: math.dist((place.x, place.y), scene.centre),
        )[:_PLACES_KEPT]

    @property
    def actor_ids(self) -> list[int]:
        """All that were ever spawned, controllers before their walkers."""
        return self._spawned[::-1]

    def spawn(self) -> None:
        for category in EYE_HEIGHTS:
            if any(view.category == category for view in self._scene.views):
                self.carriers[category] = self._spawn_carrier(category)
        self._top_up()

    def after_tick(self) -> None:
        """Set new walkers going. Before their first tick, that would crash the client."""
        while self._idle:
            controller = self._idle.pop(0)
            controller.start()
            controller.go_to_location(self._random.choice(self._places))
            controller.set_max_speed(self._random.uniform(*_WALKING_SPEEDS))

    def maintain(self, seconds: float) -> None:
        """Replace who has gone: the Traffic Manager destroys vehicles that stand for long."""
        state = self._world.get_snapshot()
        for category, carrier in self.carriers.items():
            self._check_carrier(category, state.find(carrier.id), seconds)
        self._vehicles = set(filter(state.has_actor, self._vehicles))
        self._controllers = {
            walker: ai for walker, ai in self._controllers.items() if state.has_actor(walker)
        }
        for kind, actors in {"vehicles": self._vehicles, "pedestrians": self._controllers}.items():
            self._censuses.setdefault(kind, _Census()).count(state, actors, self._scene.rate)
        for controller in self._controllers.values():
            if self._random.random() < 1 / (self._scene.rate * _ERRAND_SECONDS):
                controller.go_to_location(self._random.choice(self._places))
        self._top_up()

    def remarks(self) -> list[str]:
        found, town = [], self._scene.town
        for kind, census in self._censuses.items():
            if 2 * census.most < (wanted := getattr(self._scene.traffic, kind)):
                found.append(f"{town} had room for only {census.most} of {wanted} {kind}")
            if census.standing > _JAMMED_SHARE * census.sightings:
                share = census.standing / census.sightings
                found.append(f"the {kind} of {town} stood still for {share:.0%} of the time")
        return found

    def stop(self) -> None:
        for controller in self._controllers.values():
            if controller not in self._idle:
                controller.stop()

    def shut_down(self) -> None:
        self._manager.set_synchronous_mode(False)
        self._manager.shut_down()

    def _top_up(self) -> None:
        """A spawn fails where the place is taken; the next call tries elsewhere."""
        wanted, carriers = self._scene.traffic, {carrier.id for carrier in self.carriers.values()}
        self._vehicles.update(
            self._spawn_vehicles("vehicle", wanted.vehicles - len(self._vehicles))
        )
        self._spawn_walkers(wanted.pedestrians - len(self._controllers.keys() - carriers))

    def _spawn_carrier(self, category: str) -> Any:
        for _ in range(_SPAWN_ATTEMPTS):
            if category == "pedestrian":
                spawned = self._spawn_walkers(1)
            else:
                spawned = self._spawn_vehicles(category, 1, role="hero")  # never destroyed as idle
            if spawned:
                return self._world.get_actors(spawned)[0]
        raise ServerError(
            f"CARLA could not place a {category} in {self._scene.town} to carry a camera. "
            "Choose another town, or leave out that view."
        )

    def _check_carrier(self, category: str, state: Any, seconds: float) -> None:
        """The recorder answers these errors with a fresh world."""
        if state is None:
            raise ServerLostError(f"The {category} that carried a camera has gone.")
        place = state.get_transform().location
        before, since = self._last_moved.setdefault(category, (place, seconds))
        if place.distance(before) > 1:
            self._last_moved[category] = place, seconds
        elif seconds - since > _STUCK_SECONDS:
            raise ServerLostError(f"The {category} that carries a camera is stuck.")

    def _spawn_vehicles(self, kind: str, count: int, role: str = "autopilot") -> list[int]:
        if not self._models[kind]:
            return []
        drive = carla.command.SetAutopilot(
            carla.command.FutureActor, True, self._manager.get_port()
        )
        points = self._random.sample(self._spawn_points, min(count, len(self._spawn_points)))
        spawned = self._batch(
            [carla.command.SpawnActor(self._model(kind, role), at).then(drive) for at in points]
        )
        for vehicle in self._world.get_actors(spawned):
            self._manager.update_vehicle_lights(vehicle, True)
        return spawned

    def _spawn_walkers(self, count: int) -> list[int]:
        places = self._random.sample(self._places, min(count, len(self._places)))
        starts = [carla.Transform(carla.Location(at.x, at.y, at.z + _WAIST)) for at in places]
        walkers = self._batch(
            [carla.command.SpawnActor(self._model("pedestrian"), start) for start in starts]
        )
        controllers = self._batch(
            [
                carla.command.SpawnActor(self._model("controller"), carla.Transform(), walker)
                for walker in walkers
            ]
        )
        for controller in sorted(self._world.get_actors(controllers), key=lambda actor: actor.id):
            self._controllers[controller.parent.id] = controller
            self._idle.append(controller)
        return walkers

    def _model(self, kind: str, role: str | None = None) -> Any:
        model = self._random.choice(self._models[kind])
        if role and model.has_attribute("role_name"):
            model.set_attribute("role_name", role)
        if model.has_attribute("color") and (
            paints := model.get_attribute("color").recommended_values
        ):
            model.set_attribute("color", self._random.choice(paints))
        return model

    def _batch(self, commands: list[Any]) -> list[int]:
        responses = self._client.apply_batch_sync(commands) if commands else []
        spawned = [response.actor_id for response in responses if not response.error]
        self._spawned += spawned
        return spawned


def _by_id(blueprints: Any) -> list[Any]:
    """The client lists blueprints in no fixed order, which would undo the seed."""
    return sorted(blueprints, key=lambda blueprint: blueprint.id)


def _base_type(model: Any) -> str:
    return (
        str(model.get_attribute("base_type").as_str()).lower()
        if model.has_attribute("base_type")
        else ""
    )


def _free_port() -> int:
    """For the Traffic Manager, whose usual 8000 belongs to the first client on a machine."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
