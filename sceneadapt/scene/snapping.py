"""Moves the borders of a blurred class map onto the edges of a picture."""

import torch
from torch import Tensor
from torch.nn import functional as F

_REACH = 8
_OFFSETS = [
    (down * step, across * step)
    for step in (1, 2, 4, _REACH)
    for down in (-1, 0, 1)
    for across in (-1, 0, 1)
    if down or across
]
_SHARPNESS = 10


def snap(shares: Tensor, picture: Tensor, rounds: int) -> Tensor:
    """Each pixel of `shares` (classes, H, W) takes those of its likest neighbours in `picture`."""
    gaps = torch.stack([(other - picture).abs().mean(dim=0) for other in _neighbours(picture)])
    likeness = (-gaps / (gaps.mean(dim=0) / _SHARPNESS + 1e-3)).softmax(dim=0)
    for _ in range(rounds):
        neighbours, shares = _neighbours(shares), torch.zeros_like(shares)
        for weight, other in zip(likeness, neighbours, strict=True):
            shares.addcmul_(other, weight)
    return shares


def _neighbours(maps: Tensor) -> list[Tensor]:
    height, width = maps.shape[1:]
    padded = F.pad(maps, (_REACH,) * 4, mode="replicate")
    return [
        padded[:, _REACH + down :, _REACH + across :][:, :height, :width]
        for down, across in _OFFSETS
    ]
