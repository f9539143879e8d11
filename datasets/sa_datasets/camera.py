"""Pinhole cameras in CARLA's conventions.

The world is left-handed, in metres and degrees: x forward, y right, z up. A camera looks along
its own +x. Image coordinates are continuous: pixel (row, column) has its centre at
(column + 0.5, row + 0.5).
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.float64]

# From a camera's (forward, right, up) to the optical axes (right, down, forward).
_TO_OPTICAL = np.array([[0.0, 1, 0], [0, 0, -1], [1, 0, 0]])


class Pose(NamedTuple):
    """Positive pitch looks up, positive yaw turns right, positive roll lowers the right side."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0
    roll: float = 0.0

    @property
    def position(self) -> Matrix:
        return np.array([self.x, self.y, self.z], dtype=np.float64)

    @property
    def rotation(self) -> Matrix:
        """(3, 3), from local to world directions."""
        angles = np.radians([self.pitch, self.yaw, self.roll])
        (cp, cy, cr), (sp, sy, sr) = np.cos(angles), np.sin(angles)
        yaw = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
        pitch = np.array([[cp, 0, -sp], [0, 1, 0], [sp, 0, cp]])
        roll = np.array([[1, 0, 0], [0, cr, sr], [0, -sr, cr]])
        rotation: Matrix = yaw @ pitch @ roll
        return rotation


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels and, where it is known, the pose in the world."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    pose: Pose | None = None

    @classmethod
    def from_fov(cls, width: int, height: int, fov: float, pose: Pose | None = None) -> Self:
        """`fov` is the horizontal field of view in degrees."""
        focal = width / (2 * math.tan(math.radians(fov) / 2))
        return cls(width, height, focal, focal, width / 2, height / 2, pose)

    @property
    def intrinsics(self) -> Matrix:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def world_to_image(self) -> Matrix:
        """(3, 3), from a world direction to (u, v, 1) times its depth along the optical axis."""
        matrix: Matrix = self.intrinsics @ _TO_OPTICAL @ (self.pose or Pose()).rotation.T
        return matrix

    def resized(self, width: int, height: int) -> Self:
        across, down = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=self.cx * across,
            cy=self.cy * down,
        )

    def cropped(self, top: int, left: int, height: int, width: int) -> Self:
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def project(self, points: Matrix) -> Matrix:
        """World points (N, 3) as (u, v, depth) rows; depth is negative behind the camera."""
        projected: Matrix = (points - (self.pose or Pose()).position) @ self.world_to_image.T
        projected[:, :2] /= projected[:, 2:]
        return projected


def homography(source: Camera, target: Camera) -> Matrix:
    """(3, 3), from source to target pixel indices, as `cv2.warpPerspective` takes it.

    It is exact at every depth when the cameras share a centre. Otherwise it is exact for the
    ground, z = 0.
    """
    start, end = (source.pose or Pose()).position, (target.pose or Pose()).position
    parallax = np.eye(3)
    if not np.allclose(start, end):
        parallax -= np.outer(start - end, [0, 0, 1]) / start[2]
    to_centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    between = target.world_to_image @ parallax @ np.linalg.inv(source.world_to_image)
    matrix: Matrix = np.linalg.inv(to_centres) @ between @ to_centres
    return matrix
