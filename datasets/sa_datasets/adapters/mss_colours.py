"""Recovers MSS's classes from label colours that lossy video has blurred.

Video keeps each pixel's brightness, but only the mean hue of each 2x2 block. At an edge that mean
may be a third class's hue: sky and vegetation give bus. So an edge block gets the four colours
that best explain its four brightnesses and its one hue, with colours seen unblended nearby
preferred. Costs are negative log-likelihoods; distances are in YCrCb.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_datasets.histograms import count_values
from sa_datasets.sample import IGNORE, Pixels

type Costs = NDArray[np.float32]

# Each class's nominal colour, then the shaded ones that MSS's authors list. Building complements
# (4) are too close to buildings to be told apart, and count as such, as in the authors' scripts.
COLOURS = {
    0: [(0, 0, 0)],
    1: [(102, 51, 153), (109, 95, 144), (114, 98, 148), (144, 44, 90), (51, 22, 78), (76, 61, 92)],
    2: [(255, 20, 147), (160, 10, 90), (144, 20, 229), (140, 3, 71)],
    3: [
        *[(119, 136, 153), (63, 72, 67), (85, 103, 117), (74, 90, 105), (61, 70, 77)],
        *[(112, 128, 144), (140, 166, 187), (113, 128, 147)],
    ],
    5: [(188, 143, 143)],
    6: [(169, 169, 169), (198, 159, 179), (169, 169, 176), (179, 169, 176)],
    7: [(255, 255, 0), (196, 209, 129)],
    8: [(34, 139, 34), (13, 75, 8), (45, 75, 45)],
    9: [(0, 191, 255), (96, 135, 142)],
    10: [(255, 0, 0), (133, 0, 0), (162, 20, 36)],
    11: [(0, 0, 128), (0, 1, 65), (4, 20, 82), (60, 80, 126)],
    12: [(0, 128, 128), (0, 68, 63)],
}
_IDS = np.array([number for number, shades in COLOURS.items() for _ in shades], np.uint8)
_RGB = np.array([colour for shades in COLOURS.values() for colour in shades], np.uint8)
_NOMINAL = np.append(True, _IDS[1:] != _IDS[:-1])
_YCC = cv2.cvtColor(_RGB[None], cv2.COLOR_RGB2YCrCb)[0].astype(np.float32)

_DECODER_BIAS = 2  # levels that a round trip through video takes from each channel
_CLEAN = 12  # from its colour, for a pixel to count as unblended
_CLEAN_SHADE = 7  # shades lie close to blends, so they need better evidence
_FOREIGN = 24  # an even area that is farther from every colour is ignored
_NOISE = 6.0  # deviation of brightness, and of a block's hue, at edges
_CLIPPED = 0.15  # weight of an error in brightness that clipping would explain
_REACH = 9  # pixels across the square that counts as nearby
_OWN_HUE = 1 / 2500  # weight of a pixel's own hue, which only hints at its side of the edge
_SEEN_ELSEWHERE = 3.0  # cost of a colour that is unblended in the frame, but not nearby
_UNSEEN = 9.0  # of one that is not
_UNSEEN_THIN = 4.0  # a sign, pole, light or person may well be too thin to show its hue
_THIN = (5, 6, 7, 10)
_BOUNDARY = 0.5  # of two classes side by side in a block
_DISSENT = 0.25  # of each vote that a pixel's neighbours give to other classes
_DOUBT = 4.0  # a block is looked at again if a rival class costs less than this much more
_TIE = 1.5  # a pixel is ignored if one still does
_HOPELESS = 80.0  # as is a block whose best explanation costs more
_SHORTLIST = 3  # colours tried for each pixel, so 81 for a block
_VOTES = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]], np.float32)


def recover_ids(colours: Pixels) -> Pixels:
    """(H, W) class ids of (H, W, 3) RGB; IGNORE where the colours leave the class open."""
    height, width = colours.shape[:2]
    even = np.pad(colours, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
    nearest, distance = _nearest(_to_ycc(even))
    clean = _agreed(nearest, 3, distance <= _CLEAN)
    seen = np.where(
        _NOMINAL,
        count_values(clean)[: len(_IDS)] > 0,
        count_values(_agreed(nearest, 4, distance <= _CLEAN_SHADE))[: len(_IDS)] >= 4,
    )
    label = _ids_of(clean, seen)
    even_area = _agreed(nearest, 7) != IGNORE
    off_shade = even_area & (label == IGNORE) & (distance <= _FOREIGN)
    label[off_shade] = _IDS[nearest[off_shade]]
    open_pixels = ((label == IGNORE) & ~even_area).view(np.uint8)
    rows, columns = np.nonzero(cv2.dilate(open_pixels, _square(2), anchor=(0, 0))[::2, ::2])
    if rows.size:
        stride = label.shape[1]
        blocks = 2 * (rows * stride + columns) + np.array([[0], [1], [stride], [stride + 1]])
        seeds = _agreed(nearest, 2, distance <= _CLEAN)
        _settle_edges(label, blocks, even.reshape(-1, 3)[blocks], seeds, seen)
    return np.ascontiguousarray(label[:height, :width])


def misfit(colours: Pixels) -> float:
    """The mean distance from the listed colours."""
    return float(_nearest(_to_ycc(colours))[1].mean())


def _settle_edges(
    label: Pixels, blocks: NDArray[np.intp], rgb: Pixels, seeds: Pixels, seen: NDArray[np.bool_]
) -> None:
    """Fill in `label` at `blocks`, which are (4, blocks) flat positions of the colours `rgb`."""
    candidates = np.flatnonzero(seen | _NOMINAL)
    observed = np.array(cv2.split(_to_ycc(rgb)), np.float32)
    # A blended hue may push a pixel out of RGB's range, and clipping it shifts its brightness.
    channels = np.array(cv2.split(rgb))
    if_brighter = np.where(channels.min(axis=0) == 0, np.float32(_CLIPPED), np.float32(1))
    if_darker = np.where(channels.max(axis=0) == 255, np.float32(_CLIPPED), np.float32(1))
    costs = np.empty((len(candidates), *blocks.shape), np.float32)
    for cost, colour in zip(costs, candidates, strict=True):
        luma, red, blue = np.square(observed - _YCC[colour, :, None, None])
        luma *= np.where(observed[0] > _YCC[colour, 0], if_brighter, if_darker)
        cost[:] = luma / (2 * _NOISE**2) + _OWN_HUE * (red + blue)
        if seen[colour]:
            nearby = cv2.dilate((seeds == colour).view(np.uint8), _square(_REACH))
            cost += np.float32(_SEEN_ELSEWHERE) * (nearby.ravel()[blocks] == 0)
        else:
            cost += _UNSEEN_THIN if _IDS[colour] in _THIN else _UNSEEN
    hue = observed[1:].mean(axis=1)
    label.ravel()[blocks], margins = _explain(costs, candidates, hue)

    # Classes of equal brightness can swap places within a block; their neighbours tell them apart.
    doubtful = (margins < _DOUBT).any(axis=0)
    blocks, costs = blocks[:, doubtful], costs[:, :, doubtful]
    for number in np.unique(_IDS[candidates]):
        dissent = cv2.filter2D((label != number).view(np.uint8), -1, _VOTES).ravel()[blocks]
        costs[_IDS[candidates] == number] += np.float32(_DISSENT) * dissent
    ids, margins = _explain(costs, candidates, hue[:, doubtful])
    label.ravel()[blocks] = np.where(margins < _TIE, IGNORE, ids)


def _explain(costs: Costs, candidates: NDArray[np.intp], hue: Costs) -> tuple[Pixels, Costs]:
    """Each pixel's class, and how much more its best rival costs, both (4, blocks).

    `costs` is (candidates, 4, blocks) and `hue` is (2, blocks).
    """
    # With its colour in the low bits, the cheapest cost names its colour without a slow argmin.
    ranked = (costs * 16).astype(np.int32) << 6 | candidates.astype(np.int32)[:, None, None]
    picks = []
    for _ in range(_SHORTLIST):
        picks.append(ranked.min(axis=0))
        np.putmask(ranked, ranked == picks[-1], np.iinfo(np.int32).max)
    shortlist = np.array(picks)  # (shortlist, 4, blocks)
    colours = shortlist & 63
    ids = _IDS[colours]

    def total(values: Costs) -> Costs:
        return np.asarray(sum(_on_axis(values, pixel) for pixel in range(4)))

    joint = total((shortlist >> 6).astype(np.float32) / 16)  # (shortlist,) * 4 + (blocks,)
    for listed, observed in zip(_YCC.T[1:], hue, strict=True):
        joint += np.square(total((listed[colours] - observed) / (4 * 2**0.5 * _NOISE)))
    for first, second in (0, 1), (2, 3), (0, 2), (1, 3):
        joint += np.float32(_BOUNDARY) * (_on_axis(ids, first) != _on_axis(ids, second))
    axes = {0, 1, 2, 3}
    best = np.stack([joint.min(axis=tuple(axes - {pixel})) for pixel in range(4)], axis=1)
    lowest = best.min(axis=0)
    chosen = np.where(best == lowest, ids, 0).max(axis=0)
    margins = np.where(ids == chosen, np.inf, best).min(axis=0) - lowest
    return chosen, np.where(lowest > _HOPELESS, 0, margins)


def _on_axis(values: NDArray[Any], pixel: int) -> NDArray[Any]:
    """One pixel's part of (shortlist, 4, blocks), shaped to combine with the other three."""
    return np.expand_dims(values[:, pixel], [axis for axis in range(4) if axis != pixel])


def _agreed(nearest: Pixels, side: int, valid: NDArray[np.bool_] | None = None) -> Pixels:
    """The colour that a whole square of valid pixels is nearest to, else IGNORE."""
    colours = nearest if valid is None else nearest | (valid.view(np.uint8) - np.uint8(1))
    lowest, highest = cv2.erode(colours, _square(side)), cv2.dilate(colours, _square(side))
    return np.asarray(cv2.max(lowest, cv2.compare(lowest, highest, cv2.CMP_NE)), np.uint8)


def _ids_of(colours: Pixels, seen: NDArray[np.bool_]) -> Pixels:
    table = np.full(256, IGNORE, np.uint8)
    table[np.flatnonzero(seen)] = _IDS[seen]
    return np.asarray(cv2.LUT(colours, table), np.uint8)


def _square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def _to_ycc(colours: Pixels) -> Pixels:
    lifted = cv2.convertScaleAbs(colours, beta=_DECODER_BIAS)
    return np.asarray(cv2.cvtColor(lifted, cv2.COLOR_RGB2YCrCb), np.uint8)


def _nearest(ycc: Pixels) -> tuple[Pixels, Pixels]:
    """Each pixel's nearest listed colour, and its distance."""
    luma, red, blue = (channel.astype(np.int32) for channel in cv2.split(ycc >> 2))
    cells = luma << 12 | red << 6 | blue
    colours, distances = _nearest_in_cells()
    return colours.take(cells), distances.take(cells)


@cache
def _nearest_in_cells() -> tuple[Pixels, Pixels]:
    """For the colour space in cells of 4x4x4."""
    centres = np.arange(64, dtype=np.float32) * 4 + 1.5
    luma, red, blue = np.square(centres[:, None, None] - _YCC).transpose(2, 0, 1)
    squares = (luma[:, None, None] + red[:, None] + blue).reshape(-1, len(_YCC))
    distances = np.sqrt(squares.min(axis=1)).clip(max=255)
    return squares.argmin(axis=1).astype(np.uint8), distances.astype(np.uint8)
