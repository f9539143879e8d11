"""Draws the shapes of COCO and LabelMe files as label maps."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sa_datasets.conversion.images import check_size
from sa_datasets.conversion.source import BadFileError, SourceFile
from sa_datasets.sample import IGNORE, Pixels
from sa_datasets.spreadsheets import plain
from sa_datasets.taxonomies import Taxonomy

# The first row and column of a box, and which of its pixels a shape covers.
type Patch = tuple[int, int, NDArray[np.bool_]]

BACKGROUND = "background"  # the class, if the table has it, of pixels in no shape
IGNORED = "ignore"  # as LabelMe's "__ignore__" reads without its underscores

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_CIRCLE = np.exp(2j * np.pi * np.arange(128) / 128)


def read_labelme(file: SourceFile, classes: Taxonomy) -> Pixels:
    """Later shapes cover earlier ones, as in LabelMe itself."""
    content = file.read_json()
    with blamed_on(file, "LabelMe"):
        size = content["imageHeight"], content["imageWidth"]
        shapes = (
            (str(shape["label"]), _labelme_patch(shape, size))
            for shape in content["shapes"]
            if has_area(shape)
        )
        return _paint(file, classes, size, shapes)


def read_coco(
    file: SourceFile,
    classes: Taxonomy,
    image: Mapping[str, Any],
    shapes: Sequence[tuple[str, Any]],
) -> Pixels:
    """`shapes` are class names and segmentations. COCO gives no order, so small ones go on top."""

    def patches() -> Iterator[tuple[str, Patch]]:
        drawn = [(name, _coco_patches(segmentation, size)) for name, segmentation in shapes]
        for name, parts in sorted(drawn, key=lambda item: -sum(p[2].sum() for p in item[1])):
            yield from ((name, part) for part in parts)

    with blamed_on(file, "COCO"):
        size = image["height"], image["width"]
        return _paint(file, classes, size, patches())


def has_area(shape: Mapping[str, Any]) -> bool:
    return shape.get("shape_type") not in _WITHOUT_AREA


@contextmanager
def blamed_on(file: SourceFile, kind: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        raise BadFileError(file, f"is not in {kind}'s format ({error!r})") from error


def _paint(
    file: SourceFile, classes: Taxonomy, size: tuple[int, int], shapes: Iterator[tuple[str, Patch]]
) -> Pixels:
    check_size(file, size[1], size[0])
    ids = {IGNORED: IGNORE} | {plain(classes.names[number]): number for number in classes.ids}
    label = np.full(size, ids.get(BACKGROUND, IGNORE), np.uint8)
    for name, (top, left, covered) in shapes:
        number = ids.get(plain(name), IGNORE if plain(name) == BACKGROUND else None)
        if number is None:
            cause = f"has the unknown class {name!r}, which the table {classes.name} does not list"
            raise BadFileError(file, cause)
        box = label[top : top + covered.shape[0], left : left + covered.shape[1]]
        box[covered[: box.shape[0], : box.shape[1]]] = number
    return label


def _labelme_patch(shape: Mapping[str, Any], size: tuple[int, int]) -> Patch:
    kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float)
    if kind == "mask":
        mask = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=["PNG"])
        left, top = points[0].astype(int)
        return max(top, 0), max(left, 0), np.asarray(mask)[max(-top, 0) :, max(-left, 0) :] > 0
    if kind == "rectangle":
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    elif kind == "circle":
        outline = _CIRCLE * np.linalg.norm(points[1] - points[0])
        points = points[0] + np.column_stack([outline.real, outline.imag])
    elif kind not in ("polygon", "oriented_rectangle"):
        raise ValueError(f"unknown shape_type {kind}")
    return _fill(points, size)


def _coco_patches(segmentation: Any, size: tuple[int, int]) -> list[Patch]:
    if isinstance(segmentation, list):
        return [_fill(np.array(part, float).reshape(-1, 2), size) for part in segmentation if part]
    counts = segmentation["counts"]
    lengths = _unpack_counts(counts) if isinstance(counts, str) else counts
    if sum(lengths) != size[0] * size[1]:
        raise ValueError("a run-length mask differs in size from its image")
    covered = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(size, order="F")
    rows, columns = (np.flatnonzero(covered.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return []
    return [
        (rows[0], columns[0], covered[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy())
    ]


def _unpack_counts(text: str) -> list[int]:
    """COCO's run lengths: signed, five bits a character, each relative to the last but one."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            if code & 0x10:
                value -= 1 << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _fill(points: NDArray[np.float64], size: tuple[int, int]) -> Patch:
    """The pixels whose centres are inside. OpenCV adds the outline, which fattens thin things."""
    if not np.isfinite(points).all():
        raise ValueError("a point is not finite")
    cells = np.ceil(points - 0.5).clip(0, size[::-1]).astype(int)  # the next centre, as (x, y)
    (left, top), (right, bottom) = cells.min(axis=0), cells.max(axis=0)
    crossings = np.zeros((bottom - top, right - left + 1), np.bool_)
    for end in range(len(points)):
        rows = np.arange(*sorted(cells[[end - 1, end], 1]))
        if rows.size:
            (x0, y0), (x1, y1) = points[end - 1], points[end]
            across = x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            crossings[rows - top, np.ceil(across - 0.5).clip(left, right).astype(int) - left] ^= (
                True
            )
    return top, left, np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
