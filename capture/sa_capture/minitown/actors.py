"""Vehicles and people. Each stands at the origin and faces +x."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sa_capture.minitown.materials import Glow, Paint, Tag, Texture, pick
from sa_capture.minitown.mesh import Mesh, Span, box, disc, join, lathe, panel

BODYWORK = "e4e4e0 d0d0cc a4a8ac 74787c 44464a 24262a a02826 702428 28487c 5078a0 3c5c40 c8a838"
CLOTHES = "26282c 484c54 80848c d8d4cc 2c3c60 587ca4 983030 c87838 4c6440 c8b488 6c4c38 b06888"
SKIN = "e8c0a0 d0a078 a87450 70482c"
HAIR = "201814 483020 a88850 989898"


class Shape(NamedTuple):
    """In metres. The cabin is the glazed part, measured from the vehicle's middle."""

    tag: Tag
    length: float
    width: float
    waist: float
    roof: float
    cabin: Span
    rake: Span  # how far the rear window and the windscreen lean in
    load: float = 0.0  # height of the cargo body behind the cabin


SHAPES = {
    "saloon": Shape(Tag.CAR, 4.6, 1.8, 0.92, 1.42, (-1.6, 1.1), (0.6, 0.75)),
    "hatchback": Shape(Tag.CAR, 3.8, 1.7, 0.92, 1.48, (-1.8, 0.95), (0.35, 0.7)),
    "suv": Shape(Tag.CAR, 4.7, 1.9, 1.12, 1.75, (-2.25, 1.1), (0.25, 0.6)),
    "pickup": Shape(Tag.TRUCK, 5.2, 1.9, 1.1, 1.78, (-0.6, 1.35), (0.1, 0.5), load=1.25),
    "van": Shape(Tag.TRUCK, 5.3, 2.0, 1.25, 2.15, (0.6, 2.1), (0.0, 0.6), load=2.3),
    "lorry": Shape(Tag.TRUCK, 7.4, 2.3, 1.55, 2.55, (1.9, 3.6), (0.0, 0.2), load=3.3),
    "bus": Shape(Tag.BUS, 10.0, 2.45, 1.5, 2.85, (-4.9, 4.9), (0.05, 0.15)),
}


def vehicle(rng: Generator, shape: Shape) -> Mesh:
    body = Paint(shape.tag, pick(rng, BODYWORK), gloss=0.45)
    glass, rubber = Paint(shape.tag, "1c242c", gloss=0.9), Paint(shape.tag, "1c1c1e")
    end, side, waist, roof = shape.length / 2, shape.width / 2, shape.waist, shape.roof
    (back, front), (rear_rake, front_rake) = shape.cabin, shape.rake
    top = (back + rear_rake, front - front_rake)
    across, shoulder = (0.08 - side, side - 0.08), waist - 0.2
    parts = [
        box((-end, end), (-side, side), (0.22, 0.4), body.coloured("34363a")),
        box((-end, end), (-side, side), (0.4, shoulder), body),
        box(
            (-end, end), (-side, side), (shoulder, waist), body, (0.08, 0.1 + front_rake / 3, 0.07)
        ),
        box(shape.cabin, across, (waist, roof - 0.06), glass, (*shape.rake, 0.12)),
        box(top, (0.19 - side, side - 0.19), (roof - 0.07, roof), body, (0.1, 0.1, 0.08)),
        box((end, end + 0.02), (-0.4, 0.4), (0.45, shoulder - 0.04), rubber),
        box((-end - 0.02, -end), (-0.25, 0.25), (0.45, 0.58), body.coloured("d8d8c8")),
    ]
    pillar = box(
        (-0.06, 0.06), (0.06 - side, side - 0.06), (waist, roof - 0.05), body, (0, 0, 0.11)
    )
    parts.append(
        pillar.repeated(x=np.linspace(*top, 2 + max(1, int(top[1] - top[0]) * 2 // 3))[1:-1])
    )
    if shape.load:
        cargo = Paint(shape.tag, pick(rng, BODYWORK), Texture.PLASTER) if shape.load > 3 else body
        parts.append(
            box((0.03 - end, back), (0.02 - side, side - 0.02), (waist, shape.load), cargo)
        )
    radius = 0.22 + shape.length / 40
    flank = [
        disc(radius + 0.06, side + 0.01, radius, rubber).repeated(x=[-0.62 * end, 0.62 * end]),
        disc(radius * 0.55, side + 0.02, radius, body.coloured("a0a4a8"), sides=6).repeated(
            x=[-0.62 * end, 0.62 * end]
        ),
    ]
    for x, colour in ((end + 0.02, "f0ecd8"), (-end - 0.02, "b01814")):
        light = Paint(shape.tag, colour, glow=Glow.LAMP)
        flank.append(
            panel((side - 0.42, side - 0.05), -x, (shoulder - 0.18, shoulder), light).at(0, 1j)
        )
    return join([*parts, *flank, join(flank).mirrored()])


def person(rng: Generator) -> Mesh:
    """About 1.8 m tall, standing."""
    top, legs, skin, hair = (
        Paint(Tag.PEDESTRIAN, pick(rng, palette)) for palette in (CLOTHES, CLOTHES, SKIN, HAIR)
    )
    limbs = [
        box((-0.085, 0.085), (0.015, 0.19), (0.0, 0.92), legs),
        box((-0.06, 0.06), (0.225, 0.33), (1.1, 1.48), top),
        box((-0.05, 0.05), (0.235, 0.32), (0.8, 1.1), skin if rng.random() < 0.4 else top),
    ]
    hem = 0.6 if rng.random() < 0.25 else 0.88
    parts = [
        box((-0.14, 0.14), (-0.22, 0.22), (hem, 1.52), top, (0.03, 0.03, 0.0)),
        lathe([(0.06, 1.52), (0.125, 1.62), (0.125, 1.71)], skin, sides=5),
        lathe([(0.14, 1.69), (0.07, 1.82), (0, 1.83)], hair, sides=5),
    ]
    if rng.random() < 0.3:
        parts.append(
            box((-0.32, -0.12), (-0.16, 0.16), (1.0, 1.42), top.coloured(pick(rng, CLOTHES)))
        )
    return join([*parts, *limbs, join(limbs).mirrored()])


def striding(standing: Mesh, swing: float) -> Mesh:
    """A `person` with legs and arms swung in opposite ways; `swing` is from -1 to 1."""
    corners = standing.corners.copy()
    _, y, z = corners.transpose(2, 0, 1)
    lever = np.where(abs(y) > 0.222, z - 1.48, 0.92 * (z < 0.01))
    corners[..., 0] += 0.36 * swing * np.sign(y) * lever
    return Mesh(corners, standing.paint)
