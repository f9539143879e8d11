"""Casts rays with Embree, and describes the surfaces that they meet.

Vectors are stored as (3, n), since NumPy is several times faster on whole rows.
"""

from typing import Any, NamedTuple

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore import EmbreeDevice
from embreex.rtcore_scene import EmbreeScene
from numpy.typing import NDArray

from sa_capture.minitown.materials import Floats, Tag, Texture, blotches, sample_texture, texel
from sa_capture.minitown.mesh import ALBEDO, GLOSS, GLOW, INSTANCE, TAG, TEXTURE, Mesh

SKY_DEPTH = 1000.0  # metres, as in CARLA

_DEVICE = EmbreeDevice()
_SKY_PAINT = np.array([[0, 0, 0, Tag.SKY, Texture.PLAIN, 0, 0, 0]], np.float32)


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


class Surfaces(NamedTuple):
    """What n rays see."""

    depth: Floats  # in lengths of the ray's direction
    point: Floats
    view: Floats  # the ray's unit direction
    normal: Floats  # on the ray's side of the surface
    albedo: Floats
    gloss: Floats
    glow: NDArray[np.uint8]
    tag: NDArray[np.uint8]
    instance: NDArray[np.uint32]

    @property
    def lifted(self) -> Floats:
        """Points from which new rays can start without meeting the surface itself."""
        return np.asarray(self.point + 0.02 * self.normal)

    @property
    def mirrored_view(self) -> Floats:
        return np.asarray(self.view - 2 * dot(self.view, self.normal) * self.normal)


class Solid:
    """A mesh that is ready for rays."""

    def __init__(self, mesh: Mesh) -> None:
        self._scene = EmbreeScene(_DEVICE)
        if len(mesh.corners):
            TriangleMesh(self._scene, mesh.corners)
        first, second, third = mesh.corners.transpose(1, 0, 2)
        normals = np.cross(second - first, third - first)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20
        # A ray that meets nothing reports triangle -1, which is the sky's row.
        self._normals = np.concatenate([normals, np.zeros((1, 3), np.float32)]).T.copy()
        self._paint = np.concatenate([mesh.paint, _SKY_PAINT]).T.copy()

    def _run(self, origins: Floats, directions: Floats, **options: Any) -> Any:
        rays = np.broadcast_arrays(origins.reshape(3, -1), directions.reshape(3, -1))
        return self._scene.run(
            *(np.array(part.T, np.float32, order="C") for part in rays), **options
        )

    def blocks(self, origins: Floats, direction: Floats) -> NDArray[np.bool_]:
        return np.asarray(self._run(origins, direction, query="OCCLUDED") >= 0)

    def cast(self, origins: Floats, directions: Floats) -> tuple[NDArray[np.int32], Floats]:
        """Each ray's first triangle or -1, and its distance in lengths of the direction."""
        found = self._run(origins, directions, output=True)
        return found["primID"], np.minimum(found["tfar"], SKY_DEPTH)

    def surfaces(
        self, eye: Floats, rays: Floats, triangle: NDArray[np.int32], depth: Floats, focal: float
    ) -> Surfaces:
        """Describe what `cast` found for a camera with this focal length in pixels."""
        paint, normal = self._paint.take(triangle, axis=1), self._normals.take(triangle, axis=1)
        point, view = eye[:, None] + rays * depth, rays / np.sqrt(dot(rays, rays))
        slant = dot(normal, view)
        normal *= -np.sign(slant)

        # Textures are projected from above, or along whichever axis an upright face looks.
        x, y, z = point
        level = abs(normal[2]) > 0.95
        u = np.where(level | (abs(normal[1]) > abs(normal[0])), x, y)
        v = np.where(level, y, z)
        footprint = depth / (focal * np.sqrt(abs(slant) + 0.01))
        texture = paint[TEXTURE].astype(np.int32)
        shade = sample_texture(texture, u, v, footprint)
        shade *= 1 + 0.07 * blotches().take(texel(u, v, 37.0)) * (texture != Texture.PLAIN)
        glow, tag = paint[[GLOW, TAG]].astype(np.uint8)
        albedo, instance = paint[ALBEDO] * shade, paint[INSTANCE].astype(np.uint32)
        return Surfaces(
            depth, point, view, normal, albedo, paint[GLOSS].copy(), glow, tag, instance
        )
