"""Decodes image files, and refuses those that are cut short, corrupt or too large."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from sa_datasets.conversion.source import BadFileError, SourceFile
from sa_datasets.sample import Pixels

MAX_PIXELS = 100_000_000

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_PNG_DEPTH_AT = 24
# libjpeg's warnings about the quirks of phones and webcams, whose pictures are whole.
_HARMLESS = re.compile(r"\b\d\d? extraneous bytes|Invalid SOS parameters|unknown JFIF revision")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Picture(NamedTuple):
    pixels: Pixels  # (H, W, 3) RGB, upright
    jpeg: bytes | None = None  # the file, if it decodes to `pixels` as it is
    orientation: int = 1  # the EXIF orientation that was applied


class Mask(NamedTuple):
    values: NDArray[Any]  # (H, W) or (H, W, 3) RGB, at the file's own bit depth
    palette: Pixels | None = None  # (entries, 3), if `values` are its indices


def decode_image(file: SourceFile) -> Picture:
    with _opened(file) as (image, data):
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))  # getexif() would decode a whole PNG
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        is_jpeg = image.format in ("JPEG", "MPO")
        if is_jpeg:
            pixels = _decode_jpeg(data, image)
        elif image.format == "PNG" and image.mode == "RGB" and data[_PNG_DEPTH_AT] == 8:
            pixels = imagecodecs.spng_decode(data)[..., :3]
        elif image.mode.startswith("I;16"):  # Pillow would clip these to white
            pixels = np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
        elif image.mode in ("I", "F"):
            raise BadFileError(file, "has 32 bits a pixel; save it with 8")
        else:
            pixels = np.asarray(image.convert("RGBA"))[..., :3]
        if orientation in _UPRIGHT:
            upright = Image.fromarray(pixels).transpose(_UPRIGHT[orientation])
            return Picture(np.asarray(upright), None, orientation)
        keep = is_jpeg and image.mode != "CMYK"
        return Picture(np.ascontiguousarray(pixels), data if keep else None)


def decode_mask(file: SourceFile) -> Mask:
    with _opened(file) as (image, data):
        if image.format in ("JPEG", "MPO"):
            raise BadFileError(file, "holds JPEG data, which blurs labels; save it as PNG")
        if image.mode == "P":
            palette = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
            return Mask(np.asarray(image), palette)
        if image.mode in ("RGB", "RGBA") and image.format == "PNG":
            if data[_PNG_DEPTH_AT] == 16:  # Pillow would drop the low byte, which holds the id
                bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
                if bgr is None:
                    raise ValueError("broken PNG data")
                return Mask(bgr[..., 2::-1])
            return Mask(imagecodecs.spng_decode(data)[..., :3])
        if len(image.getbands()) > 1:
            return Mask(np.asarray(image.convert("RGB")))
        return Mask(np.asarray(image, np.uint8 if image.mode == "1" else None))


def check_size(file: SourceFile, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadFileError(file, f"is {width}x{height}, over the limit of 100 megapixels")


def dimensions(pixels: NDArray[Any]) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}"


def _decode_jpeg(data: bytes, image: Image.Image) -> Pixels:
    """Other decoders paint over missing and corrupt data without a word."""
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, strict=True)
    except ValueError as warning:
        if not _HARMLESS.search(str(warning)):
            raise
        pixels = np.asarray(image.convert("RGB"))
    return pixels


@contextmanager
def _opened(file: SourceFile) -> Iterator[tuple[Image.Image, bytes]]:
    """Yield the image with only its header read, and blame the file for what goes wrong."""
    data = file.read()
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        check_size(file, *image.size)
        if image.format == "PNG":
            Image.open(io.BytesIO(data), formats=_FORMATS).verify()  # every chunk's checksum
        yield image, data
    except Image.DecompressionBombError as error:
        raise BadFileError(file, "is over the limit of 100 megapixels") from error
    except UnidentifiedImageError as error:
        cause = "cannot be decoded: it has no image header" if data else "is empty"
        raise BadFileError(file, cause) from error
    except (OSError, ValueError, SyntaxError, RuntimeError, IndexError, struct.error) as error:
        raise BadFileError(file, f"is truncated or corrupt ({error})") from error
