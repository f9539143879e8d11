"""What sets the three towns apart. Palettes and kinds are lists of words for `pick`."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from sa_capture.minitown import buildings
from sa_capture.minitown.materials import Paint, Tag, Texture
from sa_capture.minitown.mesh import Mesh, Span
from sa_capture.minitown.streets import Junction


@dataclass(frozen=True)
class Style:
    junction: Junction
    lookout: complex  # where the built-in cameras stand; nothing tall is put near it
    vista: float  # degrees; the bearing from the lookout that stays open to the sky
    road: Paint
    sidewalk: Paint
    land: Paint
    crossing: str  # "zebra", "rails" or "blocks"
    centre_line: str  # colour
    dash: Span  # metres of paint and of gap
    building: Callable[[Generator, float, float], Mesh]
    lot_width: Span
    lot_depth: float
    setback: float  # from the back of the sidewalk to the buildings
    squares: tuple[complex, ...]  # the corners that hold a small park, such as 1 + 1j
    is_low: bool  # whether the cameras see the sky over the buildings
    yard: str  # what stands between the street and the buildings
    fence: tuple[float, float, float]  # height, slat width and slat spacing
    fence_paint: Paint
    fence_colours: str
    wall: Span  # height and pier spacing
    wall_texture: Texture
    wall_colours: str
    trees: str
    leaves: str
    plants: int
    lamp: str
    lamp_light: tuple[float, float, float]  # linear RGB
    pole: Paint
    signs: str
    signal_reach: float
    signal_colour: str
    clutter: str
    clutter_colours: str
    vehicles: str


STYLES = {
    "downtown": Style(
        junction=Junction(arms=(1, -1j, -1, 1j), kerb=4.2, verge=0, edge=8.6),
        lookout=9.6 + 8.5j,
        vista=-136,
        road=Paint(Tag.ROAD, "5c5e62", Texture.ASPHALT),
        sidewalk=Paint(Tag.SIDEWALK, "989490", Texture.FLAGS),
        land=Paint(Tag.TERRAIN, "587040", Texture.GRASS),
        crossing="zebra",
        centre_line="d8d8d4",
        dash=(3, 3),
        building=buildings.tenement,
        lot_width=(10, 15),
        lot_depth=10,
        setback=0,
        squares=(1 + 1j, -1 - 1j),
        is_low=False,
        yard="",
        fence=(1.8, 0.24, 0.33),
        fence_paint=Paint(Tag.FENCE, "", gloss=0.2),
        fence_colours="2c2e30 2c4034 383c48",
        wall=(2.1, 5),
        wall_texture=Texture.STONE,
        wall_colours="a09884 8c8880 b0a080",
        trees="round",
        leaves="4c7034 5c7c38 446438 78843c",
        plants=40,
        lamp="lantern",
        lamp_light=(1.0, 0.8, 0.5),
        pole=Paint(Tag.POLE, "343c3c", gloss=0.2),
        signs="limit order warning",
        signal_reach=0,
        signal_colour="2c2c2c",
        clutter="column bench bin cabinet",
        clutter_colours="385040 686c70 983028 38486c",
        vehicles="saloon saloon saloon hatchback hatchback hatchback suv van bus",
    ),
    "suburb": Style(
        junction=Junction(arms=(1, -1j, 1j), kerb=3.8, verge=1.4, edge=7.6),
        lookout=-9.8 - 10j,
        vista=45,
        road=Paint(Tag.ROAD, "847e78", Texture.CRACKED),
        sidewalk=Paint(Tag.SIDEWALK, "b8b0a0", Texture.SLABS),
        land=Paint(Tag.TERRAIN, "6c8844", Texture.GRASS),
        crossing="rails",
        centre_line="d8b040",
        dash=(12, 0),
        building=buildings.cottage,
        lot_width=(14, 18),
        lot_depth=9,
        setback=4.5,
        squares=(),
        is_low=True,
        yard="bush bush bench",
        fence=(1.25, 0.19, 0.27),
        fence_paint=Paint(Tag.FENCE, "", Texture.PLASTER),
        fence_colours="e0dcd4 d8d0b8 a08058",
        wall=(1.2, 3),
        wall_texture=Texture.BRICK,
        wall_colours="985840 a87050 845044",
        trees="fir fir round",
        leaves="34543c 40603c 34543c a87830 984c2c 88983c",
        plants=260,
        lamp="timber",
        lamp_light=(0.85, 0.9, 1.0),
        pole=Paint(Tag.POLE, "786048", Texture.PLASTER),
        signs="diamond diamond stop",
        signal_reach=0,
        signal_colour="c89c20",
        clutter="bin bin hydrant bench cabinet",
        clutter_colours="30603c 305088 b03028 585c60",
        vehicles="saloon saloon hatchback suv suv suv pickup pickup van bus",
    ),
    "industrial": Style(
        junction=Junction(arms=(1, -1, 1j), kerb=4.8, verge=0, edge=8.0),
        lookout=-6.1 + 13j,
        vista=-50,
        road=Paint(Tag.ROAD, "98968c", Texture.SLABS),
        sidewalk=Paint(Tag.SIDEWALK, "846860", Texture.SETTS),
        land=Paint(Tag.TERRAIN, "8c8458", Texture.GRASS),
        crossing="blocks",
        centre_line="e0e0d8",
        dash=(1.5, 1.5),
        building=buildings.warehouse,
        lot_width=(20, 28),
        lot_depth=16,
        setback=7,
        squares=(),
        is_low=False,
        yard="container container crates bush",
        fence=(2.2, 0.42, 0.52),
        fence_paint=Paint(Tag.FENCE, "", Texture.CORRUGATED, gloss=0.2),
        fence_colours="8c9498 4c7060 507090",
        wall=(2.4, 3.5),
        wall_texture=Texture.WORN,
        wall_colours="a8a498 94948c b4b0a8",
        trees="poplar",
        leaves="708050 808848 647850 989050",
        plants=80,
        lamp="mast",
        lamp_light=(1.0, 0.55, 0.2),
        pole=Paint(Tag.POLE, "a4a8ac", gloss=0.3),
        signs="board",
        signal_reach=3.6,
        signal_colour="54585c",
        clutter="barrels crates cabinet",
        clutter_colours="305890 a84828 c09828 487058 888c90",
        vehicles="saloon hatchback suv pickup van van lorry lorry lorry bus",
    ),
}
