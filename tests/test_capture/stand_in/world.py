"""The stand-in's actors, and its answers to the client's calls, under the calls' own names."""

import itertools
import math
import struct
import time
from dataclasses import dataclass, field

from sa_capture.rigs import carried
from sa_datasets.camera import Pose
from tests.test_capture.stand_in import town
from tests.test_capture.stand_in.pictures import CAR

STATE_STREAM = 1
DEFAULT_SETTINGS = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
DEFAULT_WEATHER = [5.0, 0, 0, 10.0, 170.0, 45.0, 2.0, 0.75, 0.125, 0, 1.0, 0.03125, 0.03125, 0]
_SPAWN, _DESTROY, _DRIVE, _WALK = 0, 1, 2, 7  # commands of a batch


class Refusal(Exception):
    """Reaches the client as a RuntimeError."""


@dataclass
class Actor:
    id: int
    description: list
    local: Pose
    parent: "Actor | None" = None
    control: list = field(default_factory=lambda: [0, 0, 0])  # throttle, steer, brake
    speed: float = 0.0
    driven: float = 0.0

    def __post_init__(self):
        self.kind, self.start = self.description[1], self.local
        self.attributes = {name: value for name, _, value in self.description[2]}

    @property
    def pose(self):
        return carried(self.parent.pose, self.local) if self.parent else self.local

    def drive(self, seconds):
        """As a kinematic bicycle."""
        throttle, steer, brake = self.control
        self.speed = max(0, self.speed + (4 * throttle - 8 * brake - 0.1 * self.speed) * seconds)
        x, y, z, _, yaw, _ = self.local
        distance = self.speed * seconds
        yaw += math.degrees(distance * math.tan(1.2 * steer) / 2.8)
        heading = math.radians(yaw)
        x, y = x + distance * math.cos(heading), y + distance * math.sin(heading)
        self.local, self.driven = Pose(x, y, z, yaw=yaw), self.driven + distance

    def record(self):
        pose = self.pose
        heading = math.radians(pose.yaw)
        velocity = self.speed * math.cos(heading), self.speed * math.sin(heading), 0
        own = b""
        if self.kind.startswith("vehicle"):  # limited to 30 km/h, at no traffic light
            own = struct.pack("<3f3?if2BIB", *self.control, 0, 0, 0, 1, 30, 2, 0, 0, 0)
        return struct.pack("<IB6f3f24x54s", self.id, 1, *pose, *velocity, own)


class World:
    def __init__(self, token, publish, frame=0):
        self._token, self._publish = token, publish
        self.release = "0.9.16"
        self.vehicle_tag = CAR
        self.towns = ["Town01", "Town02"]
        self.has_navigation = True
        self.jammed = False
        self.town, self.episode, self.frame, self.seconds = "Town01", frame + 1, frame, 0.0
        self.settings, self.weather = list(DEFAULT_SETTINGS), list(DEFAULT_WEATHER)
        self.weather_changed = frame
        self.actors = {}
        self.loaded = []  # every town that was asked for
        self.spawned = []  # every actor that there ever was
        self._ids = itertools.count(100)
        self._map_changed = False

    @property
    def synchronous(self):
        return self.settings[0]

    @property
    def delta(self):
        return self.settings[2][1] if self.settings[2][0] else 0.05

    def of_kind(self, prefix):
        return [actor for actor in self.actors.values() if actor.kind.startswith(prefix)]

    def state(self):
        header = self.episode, time.time(), self.delta, 0, 0, 0, self._map_changed
        records = b"".join(actor.record() for actor in self.actors.values())
        return struct.pack("<Qdf3iI", *header) + records

    def tick_cue(self):
        self.frame += 1
        self.seconds += self.delta
        for vehicle in [] if self.jammed else self.of_kind("vehicle"):
            vehicle.drive(self.delta)
        self._publish()
        self._map_changed = False
        return self.frame

    def version(self):
        return self.release

    def get_episode_info(self):
        return [self.episode, self.get_sensor_token(STATE_STREAM)]

    def get_sensor_token(self, stream):
        return [self._token(stream)]

    def get_episode_settings(self):
        return self.settings

    def set_episode_settings(self, settings):
        self.settings = settings
        return self.tick_cue()

    def get_available_maps(self):
        return [f"/Game/Carla/Maps/{name}" for name in self.towns]

    def load_new_episode(self, name, reset_settings, layers):
        self.town, self.episode, self.actors = name or self.town, self.episode + 1, {}
        self.loaded.append(self.town)
        self._map_changed = True
        if reset_settings:
            self.settings = list(DEFAULT_SETTINGS)

    def get_map_info(self):
        return [f"Carla/Maps/{self.town}", [[at[:3], at[3:]] for at in town.spawn_points()]]

    def get_map_data(self):
        return town.opendrive()

    def get_required_files(self, folder):
        return ["Nav/stand-in.bin"] if folder == "Nav" and self.has_navigation else []

    def request_file(self, path):
        return town.navigation_mesh()

    def get_actor_definitions(self):
        return town.definitions()

    def get_weather_parameters(self):
        return self.weather

    def set_weather_parameters(self, weather):
        self.weather, self.weather_changed = weather, self.frame

    def spawn_actor(self, description, transform):
        return self.spawn_actor_with_parent(description, transform, None)

    def spawn_actor_with_parent(self, description, transform, parent, *attachment):
        pose = Pose(*transform[0], *transform[1])
        actor = Actor(next(self._ids), description, pose, self.actors.get(parent))
        if actor.kind.startswith("vehicle"):
            others = self.of_kind("vehicle")
            if any(math.dist(other.local[:2], pose[:2]) < 3 for other in others):
                raise Refusal("Spawn failed because of collision at spawn position")
        self.actors[actor.id] = actor
        self.spawned.append(actor)
        return self._described(actor)

    def destroy_actor(self, actor):
        if self.actors.pop(actor, None) is None:
            raise Refusal("unable to destroy actor: not found")
        return True

    def get_actors_by_id(self, ids):
        return [self._described(self.actors[each]) for each in ids if each in self.actors]

    def get_actor_bounding_box(self, actor):
        kind = self.actors[actor].kind if actor in self.actors else ""
        return [*town.BOXES.get(kind, ((0, 0, 0), (0, 0, 0))), [0, 0, 0], actor]

    def set_actor_transform(self, actor, transform):
        self.actors[actor].local = Pose(*transform[0], *transform[1])

    def is_traffic_manager_running(self, port):
        return False

    def add_traffic_manager_running(self, address):
        return True

    def query_lights_state(self, client):
        return []

    def get_vehicle_light_states(self):
        return [[vehicle.id, 0] for vehicle in self.of_kind("vehicle")]

    def apply_batch(self, commands, do_tick):
        responses = [respond(self._command, *command) for (command,) in commands]
        if do_tick:
            self.tick_cue()
        return responses

    def _accept(self, *arguments):
        """For calls that change nothing here."""

    set_actor_simulate_physics = set_actor_collisions = reset_all_traffic_lights = _accept
    update_lights_state = destroy_traffic_manager = set_actor_dead = _accept

    def _command(self, index, fields):
        if index == _SPAWN:
            description, transform, parent = fields[:3]
            return self.spawn_actor_with_parent(description, transform, parent[-1])[0]
        actor = fields[0]
        if actor not in self.actors:
            raise Refusal("actor not found")
        if index == _DESTROY:
            self.destroy_actor(actor)
        elif index == _DRIVE:
            self.actors[actor].control = fields[1][:3]
        elif index == _WALK:
            self.set_actor_transform(actor, fields[1])
        return actor

    def _described(self, actor):
        token = self._token(actor.id) if actor.kind.startswith("sensor") else b""
        box = self.get_actor_bounding_box(actor.id)
        return [
            actor.id,
            actor.parent.id if actor.parent else 0,
            actor.description,
            box,
            b"",
            token,
        ]


def respond(call, *arguments):
    """The result of a call, wrapped as CARLA's Response."""
    try:
        value = call(*arguments)
    except Refusal as refusal:
        return [[0, [str(refusal)]]]
    return [[False]] if value is None else [[1, value]]
