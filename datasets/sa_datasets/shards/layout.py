"""What the shard writer and reader agree on. docs/shard-format.md describes it for users.

Hashes form a chain, so no byte is trusted unchecked: the header covers the index, the index the
tables, a sample's row its tile records, and a tile record its tile.
"""

import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from sa_datasets.sample import IGNORE
from sa_datasets.shards.codecs import Bytes, Codec, DeltaPlanes, Zstd

FORMAT_VERSION = 1
MAGIC = b"SASHARD\n"
HEADER_SIZE = 512  # HDF5's user block, which libhdf5 skips

TILE_RECORD = np.dtype([("offset", "<u8"), ("length", "<u4"), ("hash", "<u8")])
TEXT_COLUMNS = ("key", "official_split", "sequence", "view", "category")
WEATHER_PREFIX = "weather_"
JPEG_GROUP = "jpeg"

digest = xxhash.xxh3_64_intdigest


class Header(NamedTuple):
    magic: bytes
    version: int
    file_length: int
    body_hash: int  # of all that follows the header
    index_offset: int
    index_length: int
    index_hash: int

    def pack(self) -> bytes:
        fields = HEADER_FIELDS.pack(*self).ljust(HEADER_SIZE - 8, b"\0")
        return fields + digest(fields).to_bytes(8, "little")


HEADER_FIELDS = struct.Struct("<8s6Q")


@dataclass(frozen=True, eq=False)
class Channel:
    """One kind of per-pixel data: an HDF5 array (N, H, W, *pixel), chunked in tiles."""

    array: str  # its name in the file
    field: str  # its name in a Sample
    dtype: np.dtype[Any]
    pixel: tuple[int, ...]
    tile: tuple[int, int]  # rows, columns
    codec: Codec
    fill: int = 0

    @property
    def flag(self) -> str:
        """The column of the sample table that says whether a frame has this channel."""
        return f"has_{self.field}"

    def grid(self, height: int, width: int) -> tuple[int, int]:
        """How many tiles a frame has, down and across."""
        return -(-height // self.tile[0]), -(-width // self.tile[1])


IMAGES = Channel("images", "image", np.dtype("u1"), (3,), (128, 256), DeltaPlanes())
LABELS = Channel("labels", "label", np.dtype("u1"), (), (256, 256), Zstd(), IGNORE)
DEPTH = Channel("depth", "depth", np.dtype("<f4"), (), (128, 256), DeltaPlanes())
INSTANCES = Channel("instances", "instances", np.dtype("<u4"), (), (256, 256), Zstd())

# A frame's tile records come in this order, each channel row by row; a JPEG file's comes last.
CHANNELS = (IMAGES, LABELS, DEPTH, INSTANCES)
FIELDS = tuple(channel.field for channel in CHANNELS)


def as_bytes(array: NDArray[Any]) -> Bytes:
    """A view of a contiguous (H, W, ...) array as (H, W, bytes of a pixel)."""
    return array.view(np.uint8).reshape(*array.shape[:2], -1)


def body_hash(file: BinaryIO) -> int:
    file.seek(HEADER_SIZE)
    hasher = xxhash.xxh3_64()
    while block := file.read(1 << 20):
        hasher.update(block)
    return hasher.intdigest()
