"""Cameras, and where they sit on the things that carry them."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from sa_datasets.camera import Camera, Matrix, Pose

FIXED = "fixed"
HELICOPTER = "helicopter"
# Metres above the ground: the eyes of a driver or walker.
EYE_HEIGHTS = {"car": 1.3, "bus": 2.4, "pedestrian": 1.6}
CATEGORIES = (FIXED, *EYE_HEIGHTS, HELICOPTER)

_CLEARANCE = 0.15  # metres; mirrors and swinging arms reach past a bounding box
_FLIGHT_HEIGHT = 40.0  # metres
_FLIGHT_RADII = (20.0, 50.0)
_FLIGHT_LAP_SECONDS = 47.0
_FLIGHT_SWELL_SECONDS = 173.0  # shares no factor with the lap, so laps do not repeat


@dataclass(frozen=True)
class View:
    """One camera of a rig. All views of one moving category ride the same carrier."""

    name: str
    pose: Pose  # in the world if fixed, else from the carrier's eye point and heading
    category: str = FIXED
    width: int = 800
    height: int = 600
    fov: float = 90.0  # horizontal, in degrees

    def camera(self, pose: Pose) -> Camera:
        """The view's calibration when it stands at `pose` in the world."""
        return Camera.from_fov(self.width, self.height, self.fov, pose)


def mount(view: View, length: float, width: float, height: float) -> Pose:
    """Where a view sits on a car, bus or pedestrian, from the ground under the carrier's middle.

    The camera slides level from the eye point, the way it faces, until the carrier's whole box
    lies behind the image plane. No field of view can then see the carrier (MSS thesis, 3.2.1).
    """
    eye = view.pose.position + np.array([0, 0, EYE_HEIGHTS[view.category]])
    axis = view.pose.rotation[:, 0]
    level = Pose(yaw=view.pose.yaw).rotation[:, 0]
    corners = np.array(
        list(product((-length / 2, length / 2), (-width / 2, width / 2), (0, height)))
    )
    slide = max(0.0, (((corners - eye) @ axis).max() + _CLEARANCE) / (level @ axis))
    return _moved(view.pose, eye + slide * level)


def carried(carrier: Pose, local: Pose) -> Pose:
    """The world pose of a camera at `local` on a level carrier."""
    position = carrier.position + Pose(yaw=carrier.yaw).rotation @ local.position
    return _moved(local, position)._replace(yaw=(carrier.yaw + local.yaw + 180) % 360 - 180)


def flight(view: View, centre: tuple[float, float], seconds: float) -> Pose:
    """The world pose of a helicopter view. It circles the junction, facing it, and has no body."""
    bearing = 2 * math.pi * seconds / _FLIGHT_LAP_SECONDS
    near, far = _FLIGHT_RADII
    swell = (1 - math.cos(2 * math.pi * seconds / _FLIGHT_SWELL_SECONDS)) / 2
    radius = near + (far - near) * swell
    x, y = centre[0] + radius * math.cos(bearing), centre[1] + radius * math.sin(bearing)
    return carried(Pose(x, y, _FLIGHT_HEIGHT, yaw=math.degrees(bearing) + 180), view.pose)


def _moved(pose: Pose, position: Matrix) -> Pose:
    x, y, z = map(float, position)
    return pose._replace(x=x, y=y, z=z)
