"""One family of buildings for each town. Each fills x from 0 to `width`, and y from 0 to `depth`.

The front is at y = 0.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from sa_capture.minitown.materials import Glow, Paint, Tag, Texture, pick
from sa_capture.minitown.mesh import GLOW, Mesh, Span, box, join, lathe, panel

_GLASS = Paint(Tag.BUILDING, "2c3844", gloss=0.8)


def _paint(rng: Generator, palette: str, texture: Texture = Texture.PLASTER) -> Paint:
    return Paint(Tag.BUILDING, pick(rng, palette), texture)


def _all_round(width: float, depth: float, facade: Callable[[float], Mesh]) -> Mesh:
    """A facade of the right length on each of the four sides."""
    corners = (0, width, complex(width, depth), depth * 1j)
    return join(facade((width, depth)[n % 2]).at(corners[n], 1j**n) for n in range(4))


def _windows(
    rng: Generator, length: float, step: float, size: Span, sills: Sequence[float], frame: Paint
) -> Mesh:
    bays = max(1, int(length / step))
    middles = (np.arange(bays) + 0.5) * length / bays
    half, height = size[0] / 2, size[1]
    panes = panel((-half, half), -0.06, (0, height), _GLASS).repeated(middles, z=sills)
    count = len(panes.paint) // 2
    panes.paint[:, :3] *= rng.choice([0.6, 1, 1.5, 4], (count, 1)).repeat(2, axis=0)  # blinds
    panes.paint[:, GLOW] = Glow.WINDOW * (rng.random(count) < 0.35).repeat(2)
    trim = [
        panel((-half - 0.12, half + 0.12), -0.03, (-0.16, height + 0.12), frame),
        panel((-0.04, 0.04), -0.08, (0, height), frame),
    ]
    return join([panes, join(trim).repeated(middles, z=sills)])


def tenement(rng: Generator, width: float, depth: float) -> Mesh:
    """Storeys of brick or stucco over shops."""
    if rng.random() < 0.5:
        masonry = _paint(rng, "985840 804838 b08860 70605c", Texture.BRICK)
    else:
        masonry = _paint(rng, "d4c4a0 c8a478 b8b8b0 c09888 98a498 8c9098")
    trim, base = _paint(rng, "dcd8cc c4bca8 686460"), _paint(rng, "989088 605c58", Texture.STONE)
    sills = list(4.9 + 3.1 * np.arange(rng.integers(2, 6)))
    top, step = sills[-1] + 2.8, rng.uniform(2.3, 3.0)
    awning = _paint(rng, "983028 2c5840 30487c c8b890", Texture.CORRUGATED)

    def facade(length: float) -> Mesh:
        return join(
            [
                _windows(rng, length, step, (1.2, 1.75), sills, trim),
                _windows(rng, length, 3.4, (2.5, 2.2), [0.6], trim.coloured("383430")),
                panel((0, length), -0.015, (0, 3.8), base),
                box((0, length), (-0.25, 0), (0, 0.3), trim).repeated(z=[3.8, top - 0.4]),
            ]
        )

    x, y, roof = (0, width), (0, depth), _paint(rng, "505458 785040", Texture.SHINGLES)
    return join(
        [
            box(x, y, (0, top), masonry),
            box(x, y, (top, top + 1.8), roof, (1.5, 1.5, 1.5)),
            box((0.8, width - 0.8), (-1.2, 1.0), (2.85, 3.5), awning, (0, 0, 1.1)),
            _all_round(width, depth, facade),
        ]
    )


def cottage(rng: Generator, width: float, depth: float) -> Mesh:
    """Weatherboards under a gabled or hipped roof, with a porch and a chimney."""
    boards = _paint(rng, "e0dcd0 d8c890 90a8b8 a0b090 a85848 b0aca4 c8a890", Texture.BOARDS)
    roof, trim = _paint(rng, "585450 885040 485850 787068", Texture.SHINGLES), _paint(rng, "e8e4dc")
    width -= 3  # detached
    eaves, ridge, hip = 3.7, rng.uniform(5.8, 6.5), rng.choice([0, 3.0])
    door = rng.uniform(2, width - 2)
    return join(
        [
            box((0, width), (0, depth), (0, eaves), boards),
            box(
                (-0.4, width + 0.4),
                (-0.5, depth + 0.5),
                (eaves, ridge),
                roof,
                (hip, hip, depth / 2 + 0.5),
            ),
            box((3.2, 3.9), (2.4, 3.1), (eaves, ridge + 0.4), _paint(rng, "905440", Texture.BRICK)),
            _all_round(width, depth, lambda side: _windows(rng, side, 3, (1.3, 1.5), [1.3], trim)),
            box(
                (door - 0.5, door + 0.5), (-0.12, 0), (0, 2.2), _paint(rng, "702820 284058 584430")
            ),
            box((door - 1.6, door + 1.6), (-1.8, 0.5), (2.5, 3.5), roof, (1.6, 1.6, 0)),
            box((-0.08, 0.08), (-1.7, -1.54), (0, 2.5), trim).repeated([door - 1.4, door + 1.4]),
        ]
    )


def warehouse(rng: Generator, width: float, depth: float) -> Mesh:
    """A sheet-metal hall with roller doors, beside a tank or a chimney."""
    sheet = _paint(rng, "98a0a4 587890 b8b4a0 688070 906048 c4c8c8", Texture.CORRUGATED)
    concrete, band = _paint(rng, "98948c 787670"), _paint(rng, "c89828 a03828 305080 d8d8d0")
    shutter = _paint(rng, "c0c0b8 485c78 b08830", Texture.BOARDS)
    width -= 6
    eaves = rng.uniform(5.8, 8.5)

    def facade(length: float) -> Mesh:
        doors = np.arange(2, length - 4, 6.5)
        return join(
            [
                panel((0, length), -0.02, (0, 1.2), concrete),
                panel((0, length), -0.02, (eaves - 0.5, eaves), band),
                panel((0, 3.6), -0.05, (0, 3.9), shutter).repeated(doors),
                _windows(rng, length, 2.6, (2.1, 0.7), [eaves - 1.5], concrete),
            ]
        )

    tall = rng.uniform(7, 11)
    tank = lathe([(2.4, 0), (2.4, tall), (0, tall + 1)], _paint(rng, "c8c8c4 909490"), sides=14)
    chimney = lathe([(1.1, 0), (0.65, 2 * tall)], _paint(rng, "885040", Texture.BRICK))
    roof = _paint(rng, "84888c 686460", Texture.CORRUGATED)
    return join(
        [
            box((0, width), (0, depth), (0, eaves), sheet),
            box((0, width), (0, depth), (eaves, eaves + 1.6), roof, (width / 2, width / 2, 0)),
            _all_round(width, depth, facade),
            (tank if rng.random() < 0.65 else chimney).at(complex(width + 3, 4)),
        ]
    )
