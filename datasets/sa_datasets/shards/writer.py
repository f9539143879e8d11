"""Writes one shard under a temporary name, and publishes it whole or not at all."""

import json
import os
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import publish, temporary_path
from sa_datasets.sample import IGNORE, DatasetInfo, Sample
from sa_datasets.shards import layout
from sa_datasets.shards.encoding import EncodedSample, Tile, encode_sample
from sa_datasets.shards.layout import CHANNELS, Channel, Header, digest
from sa_datasets.taxonomies import TAXONOMIES, load_taxonomy, lookup_table

_COLUMN_TYPES: dict[str, Any] = {
    "time": "<f8",
    "height": "<u4",
    "width": "<u4",
    **{channel.flag: "u1" for channel in CHANNELS},
    "has_jpeg": "u1",
    "intrinsics": ("<f8", (4,)),
    "pose": ("<f8", (6,)),
    "content": "<u8",
    "moment": "<u8",
    "first_tile": "<u4",
    "tile_count": "<u4",
    "tiles_hash": "<u8",
}


class ShardWriter:
    """As a context manager, commits on a clean exit and discards on an exception."""

    def __init__(self, path: Path, info: DatasetInfo) -> None:
        self.path = path
        self._info = info
        self._rows: list[dict[str, Any]] = []
        self._class_counts: list[NDArray[np.int64]] = []
        # For each frame: the array and the tile, without its bytes, of each record.
        self._tiles: list[list[tuple[str, Tile]]] = []
        self._arrays: dict[str, Any] = {}
        self._closed = False
        path.parent.mkdir(parents=True, exist_ok=True)
        self._temporary = temporary_path(path)
        self._file = _create_file(self._temporary)

    def __len__(self) -> int:
        return len(self._rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self.commit()
        finally:
            self.discard()

    def append(self, sample: Sample | EncodedSample) -> None:
        encoded = encode_sample(sample) if isinstance(sample, Sample) else sample
        row, classes = encoded.row, self._info.classes
        if unknown := set(np.flatnonzero(encoded.label_counts).tolist()) - {IGNORE, *classes.ids}:
            raise SceneAdaptError(
                f"The label of {row['key']!r} holds {sorted(unknown)}, which {classes.name} has no "
                "class for. Correct the label or the class table."
            )
        written = []
        for channel in CHANNELS:
            if tiles := encoded.tiles.get(channel.array):
                array = self._grown(channel, row["height"], row["width"])
                for tile in tiles:
                    origin = (len(self), tile.top, tile.left, 0)[: 3 + len(channel.pixel)]
                    array.id.write_direct_chunk(origin, tile.chunk)
                    written.append((channel.array, tile._replace(chunk=b"")))
        if jpeg := encoded.jpeg:
            name, shape = f"{layout.JPEG_GROUP}/{len(self)}", (jpeg.length,)
            array = self._file.create_dataset(name, shape, "u1", chunks=shape, fletcher32=True)
            array.id.write_direct_chunk((0,), jpeg.chunk)
            written.append((name, jpeg._replace(chunk=b"")))
        self._tiles.append(written)
        self._class_counts.append(encoded.label_counts[: len(classes)])
        self._rows.append({**row, "moment": self._moment(row)})

    def close(self) -> None:
        """Finish the temporary file, so that `commit` has only to rename it."""
        if self._closed:
            return
        try:
            index = self._write_tables()
            self._file.close()
        except RuntimeError as error:  # how h5py reports a full disk while it flushes
            raise OSError(f"Could not write {self.path}: {error}") from error
        with self._temporary.open("rb+") as file:
            body_hash = layout.body_hash(file)
            header = Header(layout.MAGIC, layout.FORMAT_VERSION, file.tell(), body_hash, *index)
            file.seek(0)
            file.write(header.pack())
        self._closed = True

    def commit(self) -> None:
        self.close()
        publish(self._temporary, self.path)

    def discard(self) -> None:
        """Remove the temporary file. A committed shard stays."""
        with suppress(OSError, RuntimeError):  # the fault that led here may strike again
            self._file.close()
        self._temporary.unlink(missing_ok=True)

    def _moment(self, row: dict[str, Any]) -> int:
        when = row["key"] if np.isnan(row["time"]) else f"{row['sequence']}\0{row['time']:.4f}"
        return digest(_utf8(f"{self._info.recording}\0{when}"))

    def _grown(self, channel: Channel, height: int, width: int) -> Any:
        """The channel's array, with room for the next frame. Unwritten tiles take no space."""
        if channel.array not in self._arrays:
            self._arrays[channel.array] = self._file.create_dataset(
                channel.array,
                shape=(0, 0, 0, *channel.pixel),
                maxshape=(None, None, None, *channel.pixel),
                chunks=(1, *channel.tile, *channel.pixel),
                dtype=channel.dtype,
                fillvalue=channel.fill,
                compression=channel.codec.hdf5_filter(),
                fletcher32=True,
            )
        array = self._arrays[channel.array]
        _, tallest, widest, *_ = array.shape
        array.resize((len(self) + 1, max(height, tallest), max(width, widest), *channel.pixel))
        return array

    def _write_tables(self) -> tuple[int, int, int]:
        """Write all metadata, and return the offset, length and hash of its index."""
        for array in self._arrays.values():
            array.resize(len(self), axis=0)
        self._describe_classes()
        shape = (len(self), len(self._info.classes))
        tiles = self._tile_table()
        tables = {
            "info": _json_array(self._info.to_json()),
            "samples": self._sample_table(tiles),
            "class_counts": np.array(self._class_counts, "<u4").reshape(shape),
            "tiles": tiles,
        }
        index = {
            name: {
                "place": self._store(name, table),
                "dtype": np.lib.format.dtype_to_descr(table.dtype),
                "shape": table.shape,
            }
            for name, table in tables.items()
        }
        return self._store("index", _json_array(index))

    def _store(self, name: str, table: NDArray[Any]) -> tuple[int, int, int]:
        offset = self._file.create_dataset(name, data=table).id.get_offset()
        return offset or 0, table.nbytes, digest(table.tobytes())

    def _tile_table(self) -> NDArray[Any]:
        offsets: dict[tuple[str | int, ...], int] = {}  # by array, frame, top and left
        for name, array in self._arrays.items():
            chunks: list[Any] = []
            array.id.chunk_iter(chunks.append)
            offsets |= {(name, *chunk.chunk_offset[:3]): chunk.byte_offset for chunk in chunks}
        records = []
        for frame, tiles in enumerate(self._tiles):
            for name, tile in tiles:
                if name in self._arrays:
                    offset = offsets[name, frame, tile.top, tile.left]
                else:
                    offset = self._file[name].id.get_chunk_info(0).byte_offset
                records.append((offset + tile.start, tile.length, tile.hash))
        return np.array(records, layout.TILE_RECORD)

    def _sample_table(self, tiles: NDArray[Any]) -> NDArray[Any]:
        first = 0
        for row, own in zip(self._rows, self._tiles, strict=True):
            records = tiles[first : first + len(own)].tobytes()
            row |= {"first_tile": first, "tile_count": len(own), "tiles_hash": digest(records)}
            first += len(own)
        text = {
            name: _text_array([row[name] for row in self._rows]) for name in layout.TEXT_COLUMNS
        }
        weather = {
            name: "<f8"
            for row in self._rows
            for name in row
            if name.startswith(layout.WEATHER_PREFIX)
        }
        numbers = _COLUMN_TYPES | weather
        types = {name: column.dtype for name, column in text.items()} | numbers
        table = np.zeros(len(self), list(types.items()))
        for name, column in text.items():
            table[name] = column
        for position, row in enumerate(self._rows):
            for name in numbers:
                table[name][position] = row.get(name, np.nan)
        return table

    def _describe_classes(self) -> None:
        """For plain h5py users. Our reader takes mappings from the package instead."""
        own = self._info.classes
        self._file.attrs["format_version"] = layout.FORMAT_VERSION
        self._file["classes/names"] = _text_array(list(own.names))
        self._file["classes/colours"] = own.colours
        for name in TAXONOMIES:
            taxonomy = load_taxonomy(name)
            self._file[f"taxonomies/{name}/names"] = _text_array(list(taxonomy.names))
            self._file[f"taxonomies/{name}/lookup"] = lookup_table(own, taxonomy)


def _create_file(path: Path) -> Any:
    from h5py import File, h5f, h5p  # readers never pay for it

    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_userblock(layout.HEADER_SIZE)
    creation.set_obj_track_times(False)
    # The first format with checksums on HDF5's own metadata.
    access.set_libver_bounds(h5f.LIBVER_V110, h5f.LIBVER_V110)
    access.set_file_locking(False, False)
    # A buffered table is written when its handle is freed, where h5py can only print an error.
    access.set_sieve_buf_size(0)
    return File(h5f.create(os.fsencode(path), h5f.ACC_EXCL, fcpl=creation, fapl=access))


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _text_array(texts: list[str]) -> NDArray[np.bytes_]:
    """Fixed-length, since libhdf5 can hang on a damaged variable-length string."""
    return np.array([_utf8(text) for text in texts], dtype=np.bytes_)


def _json_array(content: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(content).encode(), np.uint8)
