"""Turns a sample into compressed tiles: the costly half of writing, which any thread may do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from imagecodecs import h5checksum_fletcher32
from numpy.typing import NDArray

from sa_datasets.errors import SceneAdaptError
from sa_datasets.histograms import count_values
from sa_datasets.sample import Sample
from sa_datasets.shards.codecs import Packed
from sa_datasets.shards.layout import (
    CHANNELS,
    IMAGES,
    TEXT_COLUMNS,
    WEATHER_PREFIX,
    Channel,
    as_bytes,
    digest,
)


class Tile(NamedTuple):
    top: int
    left: int
    chunk: bytes  # as HDF5 stores it, Fletcher32 included
    start: int  # of the part that our reader decodes
    length: int
    hash: int


@dataclass(frozen=True)
class EncodedSample:
    row: dict[str, Any]  # of the sample table
    tiles: dict[str, list[Tile]]  # by array name, in the order of CHANNELS
    jpeg: Tile | None
    label_counts: NDArray[np.int64]  # (256,) pixels of each label value


def encode_sample(sample: Sample) -> EncodedSample:
    tiles = {}
    for channel in CHANNELS:
        values = getattr(sample, channel.field)
        if values is not None:
            _check(sample, channel, values)
            if not (channel is IMAGES and sample.jpeg):
                tiles[channel.array] = list(_encode_tiles(channel, values))
    jpeg = _tile(0, 0, Packed(sample.jpeg, 0, len(sample.jpeg))) if sample.jpeg else None
    camera = sample.camera
    row = {
        **{column: getattr(sample, column) for column in TEXT_COLUMNS},
        "time": np.nan if sample.time is None else sample.time,
        "height": sample.image.shape[0],
        "width": sample.image.shape[1],
        **{channel.flag: channel.array in tiles for channel in CHANNELS},
        "has_jpeg": jpeg is not None,
        "intrinsics": (camera.fx, camera.fy, camera.cx, camera.cy) if camera else np.nan,
        "pose": camera.pose if camera and camera.pose else np.nan,
        "content": digest(np.ascontiguousarray(sample.image).data),
        **{WEATHER_PREFIX + name: value for name, value in sample.weather.items()},
    }
    counts = np.zeros(256, np.int64) if sample.label is None else count_values(sample.label)
    return EncodedSample(row, tiles, jpeg, counts)


def _check(sample: Sample, channel: Channel, values: NDArray[Any]) -> None:
    shape = (*sample.image.shape[:2], *channel.pixel)
    if values.shape != shape or values.dtype != channel.dtype or not values.size:
        raise SceneAdaptError(
            f"The {channel.field} of sample {sample.key!r} is {values.dtype} {values.shape}. "
            f"It must be {channel.dtype} {shape}, and not empty."
        )


def _encode_tiles(channel: Channel, values: NDArray[Any]) -> Iterator[Tile]:
    rows, columns = channel.tile
    padded = np.empty((rows, columns, *channel.pixel), channel.dtype)
    for top in range(0, values.shape[0], rows):
        for left in range(0, values.shape[1], columns):
            part = values[top : top + rows, left : left + columns]
            if part.shape != padded.shape:
                padded[:] = channel.fill
            padded[: part.shape[0], : part.shape[1]] = part
            yield _tile(top, left, channel.codec.encode(as_bytes(padded)))


def _tile(top: int, left: int, packed: Packed) -> Tile:
    chunk, start, length = packed
    checksum = h5checksum_fletcher32(chunk).to_bytes(4, "little")
    payload = memoryview(chunk)[start : start + length]
    return Tile(top, left, chunk + checksum, start, length, digest(payload))
