"""Plants, boundaries and street furniture. Boundaries run along +x from the origin."""

import numpy as np
from numpy.random import Generator

from sa_capture.minitown.materials import Glow, Paint, Tag, Texture, pick
from sa_capture.minitown.mesh import Mesh, Point, box, disc, join, lathe, panel, triangles


def foliage(rng: Generator, colour: str, radii: Point, z: float, taper: float = 0.0) -> Mesh:
    """A solid core under loose leaves. `taper` narrows it upwards, from 0 to 1 (a cone)."""
    paint = Paint(Tag.VEGETATION, colour, Texture.LEAVES)
    angles = np.linspace(0, np.pi, 5)
    core = lathe(list(zip(np.sin(angles), -np.cos(angles), strict=True)), paint, sides=6)
    count = int(50 + 45 * radii[0] * radii[2])
    twigs = rng.normal(size=(count, 1, 3))
    twigs *= 0.88 / np.linalg.norm(twigs, axis=2, keepdims=True)
    spread = min(0.45, 0.4 * min(radii)) / np.array(radii)
    leaves = triangles(twigs + rng.uniform(-1, 1, (count, 3, 3)) * spread, paint)
    leaves.paint[:, :3] *= rng.uniform(0.7, 1.4, (count, 1))
    crown = join([core, leaves])
    crown.corners[..., :2] *= 1 - taper * crown.corners[..., 2:]
    crown.corners[:] = crown.corners * radii + (0, 0, z)
    return crown


def tree(rng: Generator, kind: str, colour: str) -> Mesh:
    bark = Paint(Tag.VEGETATION, pick(rng, "584838 6c6454 403830"), Texture.LEAVES)
    parts = [lathe([(0.24, 0), (0.16, 1), (0.12, 3.4)], bark, sides=5)]
    if kind == "fir":
        parts += [foliage(rng, colour, (r, r, 1.4), z, 0.8) for r, z in ((1.5, 2.5), (0.9, 4.6))]
    elif kind == "poplar":
        parts.append(foliage(rng, colour, (1.15, 1.15, 4.2), 5.6, 0.25))
    else:
        for bough in range(4):
            radius = rng.uniform(1.2, 1.6)
            crown = foliage(rng, colour, (radius, radius, 1.15), 3.8 if bough else 4.9)
            parts.append(crown.at(np.exp(2.1j * bough) if bough else 0, z=rng.uniform(-0.3, 0.3)))
    return join(parts)


def _every(step: float, length: float) -> list[float]:
    """About `step` apart, from one end to the other."""
    return list(np.linspace(0, length, max(2, round(length / step) + 1)))


def fence(length: float, height: float, slat: float, step: float, paint: Paint) -> Mesh:
    """Upright slats on two rails between posts."""
    return join(
        [
            panel((-slat / 2, slat / 2), 0, (0.08, height), paint).repeated(_every(step, length)),
            box((0, length), (0.01, 0.06), (0, 0.14), paint).repeated(z=[0.15, height - 0.3]),
            box((-0.08, 0.08), (-0.08, 0.08), (0, height + 0.12), paint).repeated(
                _every(2.4, length)
            ),
        ]
    )


def wall(length: float, height: float, piers: float, paint: Paint, coping: str) -> Mesh:
    cap = Paint(Tag.WALL, coping, Texture.PLASTER)
    pier = box((-0.24, 0.24), (-0.24, 0.24), (0, height + 0.25), paint)
    return join(
        [
            box((0, length), (-0.15, 0.15), (0, height), paint),
            box((0, length), (-0.2, 0.2), (height, height + 0.1), cap),
            pier.repeated(_every(piers, length)),
        ]
    )


def post(height: float, radius: float, paint: Paint) -> Mesh:
    return lathe([(radius * 1.5, 0), (radius, 0.9), (radius * 0.8, height), (0, height)], paint, 6)


def street_lamp(kind: str, paint: Paint) -> Mesh:
    """Its arm, if it has one, reaches towards -y."""
    light = Paint(Tag.POLE, "e0d8b8", glow=Glow.LAMP)
    if kind == "lantern":
        lantern = lathe([(0.14, 4.6), (0.3, 5.15)], light, sides=6)
        return join([post(4.6, 0.125, paint), lantern, lathe([(0.38, 5.15), (0, 5.5)], paint, 6)])
    height, reach = (7.2, 1.2) if kind == "timber" else (9.0, 2.2)
    parts = [
        post(height, 0.16, paint),
        box((-0.05, 0.05), (-reach, 0), (height - 1.1, height - 1.0), paint),
        box((-0.18, 0.18), (-reach - 0.7, -reach), (height - 1.2, height - 1.0), light),
    ]
    if kind == "timber":
        parts.append(box((-0.07, 0.07), (-1, 1), (height - 0.5, height - 0.35), paint))
    return join(parts)


def sign(rng: Generator, kind: str, pole: Paint) -> Mesh:
    """On its post, with a face to +y and another to -y."""
    plate = Paint(Tag.TRAFFIC_SIGN, "e8e8e4", gloss=0.15)
    if kind == "board":
        layers = [
            panel((-0.85, 0.85), 0.1, (2.3, 3.4), plate),
            panel((-0.79, 0.79), 0.11, (2.36, 3.34), plate.coloured(pick(rng, "1c6844 204c98"))),
            panel((-0.6, rng.uniform(0, 0.6)), 0.12, (2.55, 2.68), plate).repeated(z=[0, 0.42]),
        ]
    else:
        sides, turn, radius, rim, field, mark = {
            "limit": (12, 0, 0.56, "c02420", "e8e8e4", "202020"),
            "order": (12, 0, 0.56, "e8e8e4", "2454a8", "e8e8e4"),
            "warning": (3, 0, 0.78, "c02420", "e8e8e4", "202020"),
            "diamond": (4, 0, 0.74, "202020", "e4b820", "202020"),
            "stop": (8, 22.5, 0.58, "e8e8e4", "b82020", "e8e8e4"),
        }[kind]
        inner = radius * (0.88 if kind in ("diamond", "stop", "order") else 0.7)
        layers = [
            disc(radius, 0.1, 2.8, plate.coloured(rim), sides, turn),
            disc(inner, 0.11, 2.8, plate.coloured(field), sides, turn),
            panel((-0.22, 0.22), 0.12, (2.7, 2.9), plate.coloured(mark)),
        ]
    return join([post(3.0, 0.075, pole), *layers, join(layers).mirrored()])


def signal(street: int, reach: float, housing: str, pole: Paint) -> Mesh:
    """Traffic lights that face +x and -x; with a `reach`, they hang over the road at +y."""
    case = Paint(Tag.TRAFFIC_LIGHT, housing)
    lenses = [
        disc(0.15, 0.21, z, Paint(Tag.TRAFFIC_LIGHT, colour, glow=glow), sides=6)
        for z, colour, glow in (
            (1.05, "701410", Glow.SIGNAL + 2 * street),
            (0.65, "584010", Glow.NEVER),
            (0.25, "106038", Glow.SIGNAL + 2 * street + 1),
        )
    ]
    head = join([box((-0.27, 0.27), (-0.2, 0.2), (0, 1.3), case), *lenses, join(lenses).mirrored()])
    parts = [head.at(0, 1j, z=2.5), post(5.6 if reach else 2.6, 0.12, pole)]
    if reach:
        parts += [box((-0.08, 0.08), (0, reach), (5.2, 5.38), pole), head.at(reach * 1j, 1j, z=4.5)]
    return join(parts)


def clutter(rng: Generator, kind: str, colour: str) -> Mesh:
    """Whatever CARLA-SA calls "other". Its longer side runs along x."""
    paint = Paint(Tag.STATIC, colour, Texture.PLASTER, gloss=0.1)
    dark, timber = paint.coloured("303234"), Paint(Tag.STATIC, "98784c", Texture.BOARDS)
    match kind:
        case "bin":
            parts = [
                box((-0.33, 0.33), (-0.35, 0.35), (0, 1.05), paint, (-0.04, -0.04, -0.04)),
                box((-0.4, 0.4), (-0.42, 0.42), (1.05, 1.15), dark),
            ]
        case "bench":
            parts = [
                box((-1, 1), (-0.25, 0.25), (0.4, 0.48), timber),
                box((-1, 1), (0.22, 0.28), (0.55, 0.95), timber),
                box((-0.04, 0.04), (-0.24, 0.3), (0, 0.6), dark).repeated(x=[-0.85, 0.85]),
            ]
        case "column":
            poster = paint.coloured(pick(rng, "d8c8a0 c86048 7098c0"))
            parts = [
                lathe([(0.55, 0), (0.55, 2.4), (0.7, 2.45), (0, 2.9)], paint),
                lathe([(0.57, 0.7), (0.57, 2.1)], poster),
            ]
        case "cabinet":
            door = panel((-0.3, 0.3), -0.31, (0.3, 1.2), paint._replace(texture=Texture.BOARDS))
            parts = [box((-0.75, 0.75), (-0.3, 0.3), (0, 1.4), paint), door.repeated([-0.35, 0.35])]
        case "hydrant":
            parts = [lathe([(0.2, 0), (0.16, 0.55), (0.25, 0.6), (0.2, 0.8), (0, 0.95)], paint)]
        case "barrels":
            barrel = lathe([(0.3, 0), (0.3, 0.92), (0, 0.92)], paint)
            parts = [barrel.repeated(x=[-0.66, 0, 0.66])]
        case "crates":
            parts = [box((-0.9, 0.9), (-0.4, 0.4), (0, 0.8), timber)]
            parts.append(box((-0.7, 0.2), (-0.35, 0.35), (0.8, 1.4), paint))
        case _:
            steel = paint._replace(texture=Texture.CORRUGATED)
            parts = [box((-3, 3), (-1.2, 1.2), (0, 2.6), steel)]
    return join(parts)
