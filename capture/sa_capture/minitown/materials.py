"""What surfaces are: their semantic tag, colour and texture."""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[Any]  # float32 throughout, which NumPy's stubs lose in arithmetic

TEXELS = 256  # along a texture's side
TILE = 4.0  # metres after which a texture repeats
LEVELS = 7  # each twice as blurred as the one before


class Tag(IntEnum):
    """The tags of CARLA 0.9.16 that occur in minitown."""

    ROAD = 1
    SIDEWALK = 2
    BUILDING = 3
    WALL = 4
    FENCE = 5
    POLE = 6
    TRAFFIC_LIGHT = 7
    TRAFFIC_SIGN = 8
    VEGETATION = 9
    TERRAIN = 10
    SKY = 11
    PEDESTRIAN = 12
    CAR = 14
    TRUCK = 15
    BUS = 16
    STATIC = 20
    ROAD_LINE = 24


class Texture(IntEnum):
    PLAIN = 0
    PLASTER = 1
    BRICK = 2
    STONE = 3
    BOARDS = 4
    CORRUGATED = 5
    SHINGLES = 6
    ASPHALT = 7
    CRACKED = 8
    SLABS = 9
    FLAGS = 10
    SETTS = 11
    GRASS = 12
    LEAVES = 13
    WORN = 14


class Glow(IntEnum):
    """When a surface shines. The lenses of street n's signals have SIGNAL + 2n (red) and + 1."""

    NEVER = 0
    WINDOW = 1
    LAMP = 2
    SIGNAL = 3


class Paint(NamedTuple):
    tag: Tag
    colour: str  # sRGB, as six hexadecimal digits
    texture: Texture = Texture.PLAIN
    gloss: float = 0.0  # 0 to 1
    glow: int = Glow.NEVER

    def coloured(self, colour: str) -> "Paint":
        return self._replace(colour=colour)


def pick(rng: np.random.Generator, words: str) -> str:
    """One of the space-separated words, such as the colours of a palette."""
    choices = words.split()
    return choices[rng.integers(len(choices))]


def _noise(rng: np.random.Generator, finest: float, coarsest: float) -> Floats:
    """A tile of unit variance, with features between two sizes in texels."""
    frequency = np.hypot(np.fft.fftfreq(TEXELS)[:, None], np.fft.rfftfreq(TEXELS))
    gain = np.exp(-((frequency * finest) ** 2)) / (frequency + 1 / coarsest) ** 1.5
    gain[0, 0] = 0
    tile = np.fft.irfft2(gain * np.exp(2j * np.pi * rng.random(gain.shape)))
    return np.asarray(tile / tile.std(), np.float32)


def _blocks(
    rng: np.random.Generator, width: int, height: int, joint: float, stagger: float = 0.5
) -> Floats:
    """Courses of blocks, each of its own shade, between joints of the given brightness."""
    down, across = np.mgrid[:TEXELS, :TEXELS]
    across = (across + (down // height % 2) * int(stagger * width)) % TEXELS
    shades = rng.normal(1, 0.09, (TEXELS, TEXELS))[down // height, across // width]
    thickness = 1 + height // 24
    is_joint = (down % height < thickness) | (across % width < thickness)
    return np.where(is_joint, joint, shades).astype(np.float32)


@cache
def blotches() -> Floats:
    """Smooth noise for stains, puddles and clouds."""
    return _noise(np.random.default_rng(1), 3, 70)


@cache
def _atlas() -> Floats:
    """(texture, level, TEXELS, TEXELS) factors on a paint's colour."""
    rng = np.random.default_rng(0)
    grain, mottle, patches = _noise(rng, 1, 3), _noise(rng, 3, 14), _noise(rng, 6, 90)
    ramp = np.arange(TEXELS)
    tiles = {
        Texture.PLAIN: 1 + 0.03 * patches,
        Texture.PLASTER: 1 + 0.05 * mottle + 0.06 * patches,
        Texture.BRICK: _blocks(rng, 32, 8, 1.7) + 0.1 * mottle,
        Texture.STONE: _blocks(rng, 64, 32, 0.4) + 0.12 * mottle,
        Texture.BOARDS: _blocks(rng, 256, 16, 0.35) * (0.85 + ramp[:, None] % 16 / 50),
        Texture.CORRUGATED: 1 + 0.3 * np.sin(ramp * np.pi / 16) + 0.09 * patches,
        Texture.SHINGLES: _blocks(rng, 16, 16, 0.4) + 0.1 * mottle,
        Texture.ASPHALT: 1 + 0.13 * grain + 0.05 * patches,
        Texture.CRACKED: 1 + 0.08 * grain - 0.4 * (abs(_noise(rng, 14, 400) - 0.9) < 0.03),
        Texture.SLABS: _blocks(rng, 256, 128, 0.5, stagger=0) + 0.06 * mottle + 0.05 * grain,
        Texture.FLAGS: _blocks(rng, 64, 64, 0.5, stagger=0) + 0.05 * grain,
        Texture.SETTS: _blocks(rng, 32, 16, 0.4) + 0.06 * mottle,
        Texture.GRASS: 1 + 0.2 * grain + 0.16 * mottle + 0.1 * patches,
        Texture.LEAVES: np.exp(0.5 * _noise(rng, 8, 16)) * 0.85,
        Texture.WORN: 1 + 0.05 * grain - 0.4 * np.clip(mottle + patches - 1, 0, 1),
    }
    atlas = np.empty((len(Texture), LEVELS, TEXELS, TEXELS), np.float32)
    for texture, tile in tiles.items():
        sharp = np.clip(tile, 0.1, 2).astype(np.float32)
        for level in range(LEVELS):
            small = cv2.resize(sharp, (TEXELS >> level,) * 2, interpolation=cv2.INTER_AREA)
            atlas[texture, level] = cv2.resize(small, (TEXELS, TEXELS))
    return atlas


def texel(u: Floats, v: Floats, tile: float) -> NDArray[np.int32]:
    """Flat positions in a texture that repeats every `tile` metres."""
    column, row = (np.floor(t * (TEXELS / tile)).astype(np.int32) & (TEXELS - 1) for t in (u, v))
    return np.asarray(row * TEXELS + column, np.int32)


def sample_texture(texture: NDArray[np.int32], u: Floats, v: Floats, footprint: Floats) -> Floats:
    """Brightness at (u, v), blurred to a pixel's footprint so that it does not alias. Metres."""
    level = np.log2(np.clip(footprint * (1.4 * TEXELS / TILE), 1, 2 ** (LEVELS - 1)))
    page = texture * LEVELS + level.astype(np.int32)
    return np.asarray(_atlas().take(page * TEXELS**2 + texel(u, v, TILE)))
