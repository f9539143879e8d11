"""All that the recorder asks of a simulator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sa_capture.scenes import Scene
from sa_capture.weather import Weather
from sa_datasets.camera import Camera


class Shot(NamedTuple):
    """What one view sees at one moment. The recorder keeps the arrays: do not reuse them."""

    image: NDArray[np.uint8]  # (H, W, 3) RGB
    label: NDArray[np.uint8]  # (H, W) the simulator's own tags
    camera: Camera  # with its pose in the world
    depth: NDArray[np.float32] | None = None  # (H, W) metres along the optical axis
    instances: NDArray[np.uint32] | None = None  # (H, W)


class Simulator(ABC):
    """A running scene. It is built and used in a worker process, by one thread."""

    class_table: str  # the name of the table that explains its tags

    def __init__(self, scene: Scene, seed: int) -> None:
        self.scene = scene
        self.seed = seed

    @abstractmethod
    def shoot(self, frame: int, weather: Weather) -> list[Shot]:
        """One shot for each of `scene.views`, all of the moment `scene.seconds(frame)`."""

    def remarks(self) -> list[str]:
        """What a user should hear at the end and cannot see in the frames, as clauses."""
        return []

    def close(self) -> None:  # noqa: B027 (most simulators have nothing to put back)
        """Leave the world as it was found."""


@dataclass(frozen=True)
class Backend:
    """What is known of a simulator without importing it."""

    path: str  # module:Class
    folder: str  # its datasets' default home under the data root
    # A remote simulator is also given a Server and all the towns that it must have, and moves on
    # by one frame at each shot. A local one gives any frame at any time, the same whatever other
    # frames or views it is asked for.
    remote: bool

    def load(self) -> Callable[..., Simulator]:
        module, name = self.path.split(":")
        simulator: Callable[..., Simulator] = getattr(import_module(module), name)
        return simulator


SIMULATORS = {
    "carla": Backend("sa_capture.carla:Carla", folder="carla-sa", remote=True),
    "minitown": Backend("sa_capture.minitown:Minitown", folder="minitown", remote=False),
}
