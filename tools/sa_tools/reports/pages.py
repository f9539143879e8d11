"""Fills the templates in templates/. Everything that goes into them is escaped."""

from base64 import b64encode
from pathlib import Path

import imagecodecs
import jinja2
import numpy as np

from sa_datasets.files import write_text
from sa_datasets.sample import Pixels
from sa_tools.reports import formats

PICTURE_SIDE = 640  # of the frames on a page
_JPEG_QUALITY = 85


def data_uri(pixels: Pixels, lossless: bool = False) -> str:
    """An RGB or grey picture as the `src` of an <img>. Flat colours look better lossless."""
    pixels = np.ascontiguousarray(pixels)
    if lossless:
        kind, data = "png", imagecodecs.png_encode(pixels)
    else:
        kind, data = "jpeg", imagecodecs.jpeg8_encode(pixels, level=_JPEG_QUALITY)
    return f"data:image/{kind};base64,{b64encode(data).decode()}"


def write_page(path: Path, template: str, **context: object) -> None:
    """Write a template that extends base.html, which lists the blocks, filters and macros."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": formats.counted,
        "css_colour": formats.css_colour,
        "data_uri": data_uri,
        "percent": formats.percent,
        "score": formats.score,
        "thousands": formats.thousands,
    }
    write_text(path, environment.get_template(template).render(context))
