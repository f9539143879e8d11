"""Reads label files as class ids. A value outside the table is an error, never a class."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_datasets.conversion.images import Mask, decode_mask
from sa_datasets.conversion.source import BadFileError, SourceFile
from sa_datasets.sample import IGNORE, Pixels
from sa_datasets.taxonomies import Taxonomy
from sa_datasets.taxonomies.taxonomy import Colour

# Readers travel to workers: use a module's function, or a `functools.partial` of one.
type LabelReader = Callable[[SourceFile, Taxonomy], Pixels]

_VALUES_SHOWN = 4


def read_ids(file: SourceFile, classes: Taxonomy, allow_ignore: bool = False) -> Pixels:
    """Grey levels or palette indices."""
    values, palette = decode_mask(file)
    if palette is not None and holds_greys(palette):
        values = _looked_up(values, palette[:, 0])
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            raise BadFileError(file, "holds colours, where class ids were expected")
        values = values[..., 0]
    return checked_ids(file, values, classes, allow_ignore)


def read_red(file: SourceFile, classes: Taxonomy) -> Pixels:
    """Ids in the first channel, of 8 or 16 bits."""
    return checked_ids(file, as_colours(decode_mask(file))[..., 0], classes)


def read_colours(
    file: SourceFile,
    classes: Taxonomy,
    ids: Mapping[Colour, int] | None = None,
    ignore_unknown: bool = False,
) -> Pixels:
    """Exact colours: those of `ids`, by default the table's."""
    image = as_colours(decode_mask(file))
    codes, lengths = runs(packed(image))
    known, known_ids = _sorted_codes(tuple((ids or table_colours(classes)).items()))
    nearest = np.searchsorted(known, codes).clip(max=len(known) - 1)
    unknown = known[nearest] != codes
    if unknown.any() and not ignore_unknown:
        strays = [unpacked(code) for code in np.unique(codes[unknown])[: _VALUES_SHOWN + 1]]
        raise _unknown(file, "colour", strays, int(lengths[unknown].sum()), classes)
    run_ids: Pixels = np.where(unknown, np.uint8(IGNORE), known_ids[nearest])
    return np.repeat(run_ids, lengths).reshape(image.shape[:2])


def checked_ids(
    file: SourceFile, values: NDArray[Any], classes: Taxonomy, allow_ignore: bool = False
) -> Pixels:
    present, lengths = runs(values)
    unknown = ~np.isin(present, [*classes.ids, IGNORE] if allow_ignore else classes.ids)
    if unknown.any():
        strays = np.unique(present[unknown]).tolist()
        raise _unknown(file, "value", strays, int(lengths[unknown].sum()), classes)
    return np.ascontiguousarray(values, np.uint8)


def holds_greys(palette: Pixels) -> bool:
    """PNG optimisers store greys as a palette. An all-black one was merely never filled in."""
    return bool(palette.any() and (palette == palette[:, :1]).all())


def table_colours(classes: Taxonomy) -> dict[Colour, int]:
    """Of classes that share a colour, the first takes it."""
    return {classes.classes[number].colour: number for number in reversed(classes.ids)}


def colours_in(mask: Mask) -> set[Colour]:
    return set(map(unpacked, np.unique(runs(packed(as_colours(mask)))[0])))


def as_colours(mask: Mask) -> NDArray[Any]:
    """(H, W, 3), however the file stores them."""
    if mask.palette is not None:
        return np.dstack([_looked_up(mask.values, channel) for channel in mask.palette.T])
    return mask.values if mask.values.ndim == 3 else np.dstack([mask.values] * 3)


def packed(image: NDArray[Any]) -> NDArray[np.uint32]:
    """(H, W): R + 256 G + 65536 B."""
    pixels = image if image.dtype == np.uint8 else (image.astype(np.int64) >> 8).astype(np.uint8)
    codes: NDArray[np.uint32] = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view("<u4")[..., 0]
    codes &= 0xFFFFFF
    return codes


def unpacked(code: int) -> Colour:
    red, green, blue = int(code).to_bytes(3, "little")
    return red, green, blue


def runs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value and length of each run: labels have a hundred times fewer runs than pixels."""
    flat = values.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return flat[starts], np.diff(starts, append=flat.size)


def _looked_up(indices: Pixels, entries: Pixels) -> Pixels:
    return np.asarray(cv2.LUT(indices, np.pad(entries, (0, 256 - len(entries)))), np.uint8)


@lru_cache
def _sorted_codes(ids: tuple[tuple[Colour, int], ...]) -> tuple[NDArray[np.uint32], Pixels]:
    codes = packed(np.array([[colour for colour, _ in ids]], np.uint8))[0]
    order = np.argsort(codes)
    return codes[order], np.array([number for _, number in ids], np.uint8)[order]


def _unknown(
    file: SourceFile, kind: str, strays: list[Any], pixels: int, classes: Taxonomy
) -> BadFileError:
    shown = ", ".join(map(str, strays[:_VALUES_SHOWN]))
    more = " and others" if len(strays) > _VALUES_SHOWN else ""
    return BadFileError(
        file,
        f"has the unknown label {kind} {shown}{more} in {pixels:,} pixels, "
        f"which the class table {classes.name} does not list",
    )
