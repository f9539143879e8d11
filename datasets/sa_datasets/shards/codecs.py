"""Tile compression, in exactly the bytes that HDF5's Blosc2 and Zstd filters expect."""

import threading
from functools import cache
from typing import Any, NamedTuple, Protocol

import blosc2
import cv2
import numpy as np
import zstandard
from numpy.typing import NDArray

blosc2.set_releasegil(True)

# In the header of a Blosc2 chunk: README_CHUNK_FORMAT.rst of c-blosc2.
_FLAGS, _STORED_RAW, _FIRST_FILTER = 2, 0x02, 16
_FRAME_HEADER_LENGTH = slice(11, 15)  # README_CFRAME_FORMAT.rst

type Bytes = NDArray[np.uint8]  # (rows, columns, bytes of a pixel)


class Packed(NamedTuple):
    """An HDF5 chunk, and the part of it that `decode` needs."""

    chunk: bytes
    start: int
    length: int


class Codec(Protocol):
    def hdf5_filter(self) -> Any:
        """The filter with which h5py reads these chunks."""

    def encode(self, tile: Bytes) -> Packed: ...

    def decode(
        self, data: bytearray, shape: tuple[int, ...], part: tuple[slice, slice], out: Bytes
    ) -> None:
        """Write `part` of a tile of `shape` to `out`."""


class DeltaPlanes(threading.local):
    """For smooth values: one plane per byte of a pixel, differences along it, then Zstd."""

    def __init__(self) -> None:
        self._frames: dict[tuple[int, ...], blosc2.SChunk] = {}

    def hdf5_filter(self) -> Any:
        import hdf5plugin

        return hdf5plugin.Blosc2(cname="zstd", clevel=1)

    def encode(self, tile: Bytes) -> Packed:
        settings = _settings(tile.shape[2], tile.nbytes)
        inner = blosc2.compress2(tile, **vars(settings))  # `cparams` would be deep-copied
        if tile.shape not in self._frames:  # making a frame costs more than filling it
            self._frames[tile.shape] = blosc2.SChunk(
                tile.nbytes, data=tile, cparams=settings, dparams={"nthreads": 1}
            )
        frame = self._frames[tile.shape]
        frame.update_chunk(0, inner)
        chunk = frame.to_cframe()
        start = int.from_bytes(chunk[_FRAME_HEADER_LENGTH], "big")
        if chunk.startswith(inner, start):
            return Packed(chunk, start, len(inner))
        return Packed(chunk, 0, 0)  # a frame leaves out a chunk that is all zeros

    def decode(
        self, data: bytearray, shape: tuple[int, ...], part: tuple[slice, slice], out: Bytes
    ) -> None:
        if not data:
            out[:] = 0
        elif data[_FLAGS] & _STORED_RAW:
            out[:] = np.frombuffer(blosc2.decompress2(data), np.uint8).reshape(shape)[part]
        else:
            # Blosc2 interleaves three planes without SIMD, so OpenCV does that. It is fastest
            # into a tile that stays in the cache, rather than straight into the frame.
            data[_FIRST_FILTER] = blosc2.Filter.NOFILTER.value
            planes = np.empty((shape[2], shape[0], shape[1]), np.uint8)
            blosc2.decompress2(data, planes, nthreads=1)
            out[:] = cv2.merge(list(planes[:, part[0]]))[:, part[1]]


@cache
def _settings(pixel_bytes: int, tile_bytes: int) -> blosc2.CParams:
    return blosc2.CParams(
        codec=blosc2.Codec.ZSTD,
        clevel=1,
        typesize=pixel_bytes,
        blocksize=tile_bytes,
        nthreads=1,
        splitmode=blosc2.SplitMode.NEVER_SPLIT,
        filters=[blosc2.Filter.SHUFFLE, blosc2.Filter.BYTEDELTA],
        filters_meta=[0, pixel_bytes],
    )


class Zstd(threading.local):
    """For ids, which come in long runs."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()

    def hdf5_filter(self) -> Any:
        import hdf5plugin

        return hdf5plugin.Zstd(clevel=1)

    def encode(self, tile: Bytes) -> Packed:
        chunk = self._compressor.compress(tile.data)
        return Packed(chunk, 0, len(chunk))

    def decode(
        self, data: bytearray, shape: tuple[int, ...], part: tuple[slice, slice], out: Bytes
    ) -> None:
        out[:] = np.frombuffer(self._decompressor.decompress(data), np.uint8).reshape(shape)[part]
