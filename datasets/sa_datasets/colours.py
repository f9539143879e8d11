"""Pictures of labels, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from sa_datasets.sample import IGNORE, Pixels
from sa_datasets.taxonomies import Taxonomy

_GAP = 4
_CAPTION_HEIGHT = 24


def palette(taxonomy: Taxonomy) -> Pixels:
    """(256, 3) colours by label value; black for values without a class."""
    colours = np.zeros((256, 3), np.uint8)
    colours[: len(taxonomy)] = taxonomy.colours
    return colours


def colourise(label: Pixels, taxonomy: Taxonomy) -> Pixels:
    """(H, W) class ids as (H, W, 3) RGB."""
    return palette(taxonomy).take(label, axis=0)


def overlay(image: Pixels, label: Pixels, taxonomy: Taxonomy, opacity: float = 0.5) -> Pixels:
    """The image tinted by its classes. Ignored pixels keep their own colour."""
    tinted = cv2.addWeighted(image, 1 - opacity, colourise(label, taxonomy), opacity, 0)
    cv2.copyTo(image, (label == IGNORE).view(np.uint8), tinted)
    return np.asarray(tinted, np.uint8)


def shrink(pixels: Pixels, max_side: int) -> Pixels:
    """An image (by averaging) or a label (by nearest neighbour) that fits `max_side`."""
    height, width = pixels.shape[:2]
    scale = max_side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    method = cv2.INTER_AREA if pixels.ndim == 3 else cv2.INTER_NEAREST_EXACT
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def contact_sheet(
    rows_of_images: Sequence[Sequence[Pixels]], captions: Sequence[str] | None = None
) -> Pixels:
    """RGB images of any sizes in a grid, with a caption (ASCII) above each column."""
    images = [image for row in rows_of_images for image in row]
    cell_width = max(image.shape[1] for image in images) + _GAP
    heights = [max(image.shape[0] for image in row) + _GAP for row in rows_of_images]
    top = _CAPTION_HEIGHT if captions else _GAP
    width = _GAP + cell_width * max(map(len, rows_of_images))
    sheet = np.full((top + sum(heights), width, 3), 255, np.uint8)
    for column, caption in enumerate(captions or ()):
        corner = _GAP + column * cell_width, _CAPTION_HEIGHT - 8
        cv2.putText(
            sheet, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA
        )
    for row, height in zip(rows_of_images, heights, strict=True):
        for column, image in enumerate(row):
            left = _GAP + column * cell_width
            sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
        top += height
    return sheet
