"""A rig's sensors, and the pairing of their images by frame number."""

from collections.abc import Mapping
from functools import partial
from threading import Condition
from typing import Any

import carla
import cv2
import numpy as np
from numpy.typing import NDArray

from sa_capture.rigs import FIXED, HELICOPTER, View, flight, mount
from sa_capture.scenes import Scene
from sa_capture.simulator import Shot
from sa_datasets.camera import Pose

_BLUEPRINTS = {
    "image": "sensor.camera.rgb",
    "label": "sensor.camera.semantic_segmentation",
    "depth": "sensor.camera.depth",
    "instances": "sensor.camera.instance_segmentation",
}
_RGB_ATTRIBUTES = {
    "motion_blur_intensity": 0.0,  # it would smear objects past their labels
    # In stops a second. At CARLA's 3 and 1, night would still be dark many frames after noon.
    "exposure_speed_up": 20.0,
    "exposure_speed_down": 20.0,
}
_DEPTH_RANGE = 1000.0  # metres, over 24 bits

type Images = dict[tuple[str, str], Any]  # by view name and channel


class Cameras:
    """Listens to every tick, since CARLA's own `sensor_tick` lets cameras drift apart."""

    def __init__(self, world: Any, scene: Scene) -> None:
        self._world, self._scene = world, scene
        self._sensors: dict[tuple[str, str], Any] = {}  # a collected sensor goes silent
        self._arrival = Condition()
        self._wanted_from: float = np.inf
        self._images: dict[int, Images] = {}  # by frame

    @property
    def actor_ids(self) -> list[int]:
        return [sensor.id for sensor in self._sensors.values()]

    def spawn(self, carriers: Mapping[str, Any]) -> None:
        library = self._world.get_blueprint_library()
        for view in self._scene.views:
            carrier = carriers.get(view.category)
            for channel in ("image", "label", *self._scene.channels):
                blueprint = library.find(_BLUEPRINTS[channel])
                attributes = {"image_size_x": view.width, "image_size_y": view.height}
                extras = _RGB_ATTRIBUTES if channel == "image" else {}
                for name, value in {**attributes, "fov": view.fov}.items():
                    blueprint.set_attribute(name, str(value))
                for name in filter(blueprint.has_attribute, extras):
                    blueprint.set_attribute(name, str(extras[name]))
                place = to_transform(_on_carrier(view, carrier) if carrier else view.pose)
                sensor = self._world.spawn_actor(blueprint, place, attach_to=carrier)
                self._sensors[view.name, channel] = sensor
                sensor.listen(partial(self._receive, (view.name, channel)))

    def fly(self, seconds: float) -> None:
        """Move the helicopter's cameras. The pose shows from the next tick."""
        flying = {view.name: view for view in self._scene.views if view.category == HELICOPTER}
        for (name, _), sensor in self._sensors.items():
            if name in flying:
                sensor.set_transform(
                    to_transform(flight(flying[name], self._scene.centre, seconds))
                )

    def keep_from(self, frame: float) -> None:
        """Drop the images of earlier ticks, also those that are yet to arrive."""
        with self._arrival:
            self._wanted_from = frame
            self._images = {tick: got for tick, got in self._images.items() if tick >= frame}

    def shots(self, timeout: float) -> list[Shot] | None:
        """Of the earliest kept tick that every sensor has delivered; None if there is none yet."""

        def complete() -> list[int]:
            return [tick for tick, got in self._images.items() if len(got) == len(self._sensors)]

        with self._arrival:
            if not (ticks := self._arrival.wait_for(complete, timeout)):
                return None
            images = self._images[min(ticks)]
            self.keep_from(np.inf)
        return [_shot(view, images) for view in self._scene.views]

    def stop(self) -> None:
        for sensor in self._sensors.values():
            sensor.stop()

    def _receive(self, sensor: tuple[str, str], image: Any) -> None:
        with self._arrival:
            if image.frame >= self._wanted_from:
                # The client recycles an image's buffer as soon as the image object is let go.
                self._images.setdefault(image.frame, {})[sensor] = image
                self._arrival.notify()


def to_transform(pose: Pose) -> Any:
    return carla.Transform(carla.Location(*pose[:3]), carla.Rotation(*pose[3:]))


def to_pose(transform: Any) -> Pose:
    place, turn = transform.location, transform.rotation
    return Pose(place.x, place.y, place.z, turn.pitch, turn.yaw, turn.roll)


def _on_carrier(view: View, carrier: Any) -> Pose:
    """From the actor's origin, which is on the ground for a vehicle and at a walker's waist."""
    middle, half = carrier.bounding_box.location, carrier.bounding_box.extent
    pose = mount(view, 2 * half.x, 2 * half.y, 2 * half.z)
    return pose._replace(x=pose.x + middle.x, y=pose.y + middle.y, z=pose.z + middle.z - half.z)


def _shot(view: View, images: Images) -> Shot:
    """Every array is a copy."""
    bgra = {channel: _bgra(image) for (name, channel), image in images.items() if name == view.name}
    pose = view.pose if view.category == FIXED else to_pose(images[view.name, "image"].transform)
    return Shot(
        image=np.asarray(cv2.cvtColor(bgra["image"], cv2.COLOR_BGRA2RGB), np.uint8),
        label=np.asarray(cv2.extractChannel(bgra["label"], 2), np.uint8),
        camera=view.camera(pose),
        depth=_metres(bgra["depth"]) if "depth" in bgra else None,
        instances=_object_ids(bgra["instances"]) if "instances" in bgra else None,
    )


def _bgra(image: Any) -> NDArray[np.uint8]:
    return np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4)


def _metres(bgra: NDArray[np.uint8]) -> NDArray[np.float32]:
    steps = bgra.view(">u4")[..., 0] >> 8  # R + 256 G + 65536 B
    return np.asarray(steps * (_DEPTH_RANGE / (2**24 - 1)), np.float32)


def _object_ids(bgra: NDArray[np.uint8]) -> NDArray[np.uint32]:
    return np.asarray(bgra.view(">u4")[..., 0] >> 16, np.uint32)  # G + 256 B; R is the tag
