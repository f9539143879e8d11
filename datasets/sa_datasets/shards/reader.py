"""Reads a shard without libhdf5, checking every byte that it uses.

A `Shard` keeps no file open. It is therefore safe across threads, forks and pickling, and any
number of shards can be in use at once.
"""

import json
from collections.abc import Collection
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from imagecodecs import jpeg8_decode
from numpy.typing import NDArray

from sa_datasets.camera import Camera, Pose
from sa_datasets.errors import DamagedShardError, SceneAdaptError
from sa_datasets.files import check_version
from sa_datasets.sample import DatasetInfo, Sample, Window
from sa_datasets.shards import layout
from sa_datasets.shards.layout import CHANNELS, FIELDS, Channel, Header, digest

type Record = tuple[int, int, int]  # offset, length, hash


class Shard:
    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        with self._open() as file:
            self.header = header = self._read_header(file)
            place = (header.index_offset, header.index_length, header.index_hash)
            self._index = json.loads(self._checked(file, place, "the index"))
        for entry in self._index.values():
            entry["dtype"] = _dtype(json.dumps(entry["dtype"]))
        self.samples = self._table("samples")  # structured, a row a frame

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def info(self) -> DatasetInfo:
        return DatasetInfo.from_json(json.loads(self._table("info").tobytes()))

    @property
    def info_hash(self) -> int:
        """Equal for the shards of one dataset."""
        return int(self._index["info"]["place"][2])

    def class_counts(self) -> NDArray[np.uint32]:
        """(frames, classes) pixels, in the dataset's own ids."""
        return self._table("class_counts")

    def camera(self, position: int) -> Camera | None:
        row = self.samples[position]
        if np.isnan(row["intrinsics"][0]):
            return None
        pose = None if np.isnan(row["pose"][0]) else Pose(*row["pose"].tolist())
        fx, fy, cx, cy = row["intrinsics"].tolist()
        return Camera(int(row["width"]), int(row["height"]), fx, fy, cx, cy, pose)

    def read(
        self, position: int, window: Window | None = None, fields: Collection[str] = FIELDS
    ) -> Sample:
        """A sample's `camera` describes the window, and `jpeg` is set for whole frames only."""
        row = self.samples[position]
        camera = self.camera(position)
        weather = {
            name.removeprefix(layout.WEATHER_PREFIX): float(row[name])
            for name in row.dtype.names
            if name.startswith(layout.WEATHER_PREFIX) and not np.isnan(row[name])
        }
        return Sample(
            **{column: row[column].decode() for column in layout.TEXT_COLUMNS},
            **self.read_arrays(position, window, fields),
            time=None if np.isnan(row["time"]) else float(row["time"]),
            camera=camera.cropped(*window) if camera and window else camera,
            weather=weather,
        )

    def read_arrays(
        self, position: int, window: Window | None, fields: Collection[str]
    ) -> dict[str, Any]:
        """Those of `fields` that the frame has, by their names in a Sample."""
        row = self.samples[position]
        size = int(row["height"]), int(row["width"])
        what = f"frame {row['key'].decode()!r}"
        top, left, height, width = area = window or Window(0, 0, *size)
        if not (0 <= top < top + height <= size[0] and 0 <= left < left + width <= size[1]):
            raise SceneAdaptError(
                f"The window {tuple(area)} does not lie inside {what}, which is {size[0]} high "
                f"and {size[1]} wide. A window is (top, left, height, width)."
            )
        arrays: dict[str, Any] = {}
        with self._open() as file:
            records = self._tile_records(file, row, what)
            first = 0
            for channel in CHANNELS:
                if row[channel.flag]:
                    down, across = channel.grid(*size)
                    grid = records[first : first + down * across].reshape(down, across)
                    first += down * across
                    if channel.field in fields:
                        arrays[channel.field] = self._decode(file, channel, grid, area, what)
            if row["has_jpeg"] and "image" in fields:
                jpeg = bytes(self._checked(file, records[-1].item(), what))
                image = jpeg8_decode(jpeg, outcolorspace="RGB")
                arrays["image"] = np.ascontiguousarray(
                    image[top : top + height, left : left + width]
                )
                arrays["jpeg"] = None if window else jpeg
        return arrays

    def verify(self) -> None:
        """Check every byte of the file, also those that only h5py uses."""
        with self._open() as file:
            if layout.body_hash(file) != self._read_header(file).body_hash:
                raise self._damaged("its bytes do not match their checksum")

    def _open(self) -> BinaryIO:
        return self.path.open("rb", buffering=0)

    def _read_header(self, file: BinaryIO) -> Header:
        file.seek(0)
        block = file.read(layout.HEADER_SIZE)
        header = Header(*layout.HEADER_FIELDS.unpack_from(block.ljust(layout.HEADER_SIZE)))
        if header.magic != layout.MAGIC or digest(block[:-8]).to_bytes(8, "little") != block[-8:]:
            raise self._damaged("it has no valid SceneAdapt header")
        check_version(self.path, header.version, layout.FORMAT_VERSION)
        if (length := file.seek(0, 2)) != header.file_length:
            raise self._damaged(f"it has {length} bytes instead of {header.file_length}")
        return header

    def _table(self, name: str) -> NDArray[Any]:
        entry = self._index[name]
        with self._open() as file:
            data = self._checked(file, entry["place"], f"the table {name!r}")
        return np.frombuffer(data, entry["dtype"]).reshape(entry["shape"])

    def _tile_records(self, file: BinaryIO, row: np.void, what: str) -> NDArray[np.void]:
        size = layout.TILE_RECORD.itemsize
        offset = self._index["tiles"]["place"][0] + int(row["first_tile"]) * size
        place = (offset, int(row["tile_count"]) * size, int(row["tiles_hash"]))
        return np.frombuffer(self._checked(file, place, what), layout.TILE_RECORD)

    def _decode(
        self, file: BinaryIO, channel: Channel, grid: NDArray[np.void], window: Window, what: str
    ) -> NDArray[Any]:
        values = np.empty((window.height, window.width, *channel.pixel), channel.dtype)
        out = layout.as_bytes(values)
        shape = (*channel.tile, out.shape[2])
        columns = _spans(window.left, window.width, channel.tile[1])
        for down, tile_rows, out_rows in _spans(window.top, window.height, channel.tile[0]):
            records = grid[down].tolist()
            for across, tile_columns, out_columns in columns:
                data = self._checked(file, records[across], what)
                part = (tile_rows, tile_columns)
                channel.codec.decode(data, shape, part, out[out_rows, out_columns])
        return values

    def _checked(self, file: BinaryIO, record: Record, what: str) -> bytearray:
        offset, length, expected = record
        file.seek(offset)
        data = bytearray(file.read(length))
        if digest(data) != expected:
            raise self._damaged(f"{what} does not match its checksum")
        return data

    def _damaged(self, cause: str) -> DamagedShardError:
        return DamagedShardError(
            f"{self.path} is damaged: {cause}. Restore it from a copy, or make the dataset again."
        )


@lru_cache
def _dtype(description: str) -> np.dtype[Any]:
    """Shards share their types, which are slow to build and, as nested lists, slow to keep."""
    return np.lib.format.descr_to_dtype(json.loads(description))


def _spans(start: int, length: int, tile: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each tile that a span touches: its number, its part, and where that goes."""
    spans = []
    for number in range(start // tile, (start + length - 1) // tile + 1):
        origin = number * tile
        low, high = max(start, origin), min(start + length, origin + tile)
        spans.append((number, slice(low - origin, high - origin), slice(low - start, high - start)))
    return spans
