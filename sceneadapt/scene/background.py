"""What a fixed camera sees when nothing passes: one clear picture, and a model for any light."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from sa_datasets import IGNORE, Dataset
from sa_datasets.sample import Pixels
from sceneadapt.frames import Frames, spread, working_size
from sceneadapt.streams import as_input

LARGEST_SIDE = 360  # the shorter side of everything that is worked out about a scene
_FRAMES = 96
_MODES = 10  # of lighting
_NOISE_FLOOR = 0.003  # of the range of a colour


@dataclass(frozen=True)
class Sampling:
    """Frames spread over one stretch, all at one size."""

    positions: NDArray[np.intp]
    images: Pixels  # (N, H, W, 3), clearest first
    labels: Pixels  # (N, H, W)

    @cached_property
    def background(self) -> Pixels:
        """The median of the clearer frames, through which nothing moves."""
        return np.asarray(np.median(self.images[: max(3, len(self.images) // 3)], axis=0), np.uint8)

    def static_label(self, classes: int, moving: tuple[int, ...]) -> Pixels:
        """Each pixel's commonest class that does not move."""
        counts = np.stack([(self.labels == n).sum(0) * (n not in moving) for n in range(classes)])
        return np.where(counts.any(0), counts.argmax(0), IGNORE).astype(np.uint8)


def scene_size(dataset: Dataset, short_side: int) -> tuple[int, int]:
    height, width = Frames(dataset).sizes[0].tolist()
    return working_size(height, width, min(short_side, LARGEST_SIDE))


def sample_stretch(dataset: Dataset, stretch: NDArray[np.intp], size: tuple[int, int]) -> Sampling:
    frames, positions = Frames(dataset), stretch[spread(len(stretch), _FRAMES)]
    images, labels = map(
        np.stack, zip(*(frames.read_whole(n, size) for n in positions), strict=True)
    )
    # A frame is clear if it has the edges that most frames have, and has them strongly.
    slopes = np.diff(images.mean(axis=3, dtype=np.float32), axis=2).reshape(len(images), -1)
    order = np.argsort(-(slopes @ np.sign(np.median(slopes, axis=0))), kind="stable")
    return Sampling(positions[order], images[order], labels[order])


def fit_lighting(images: Pixels) -> Tensor:
    """A model of the empty scene: (1 + 3 * modes, H, W), the usual error and then RGB modes.

    Frames of one scene under any light lie close to a few principal components, and whatever
    passes does not. It is painted out and the components are found again.
    """
    frames = _soften(as_input(torch.from_numpy(images))).contiguous()
    modes = max(1, min(_MODES, len(frames) // 6))
    clean = frames
    for rank in (1, (modes + 2) // 3, (2 * modes + 2) // 3, modes, modes):
        rows = clean.flatten(1)
        mixtures = torch.linalg.eigh((rows @ rows.T).double()).eigenvectors[:, -rank:].float()
        basis = mixtures.T @ rows
        fitted = (mixtures @ basis).view_as(frames)
        errors = (frames - fitted).norm(dim=1, keepdim=True)
        typical = _typical(errors)
        clean = torch.where(errors > 4 * typical, fitted, frames)
    usual = (errors / typical).median(dim=0).values.clamp(min=1)
    basis = basis / basis.square().mean(dim=1, keepdim=True).sqrt().clamp(min=1e-6)
    model = torch.cat([usual, basis.view(-1, *frames.shape[2:])])
    return F.pad(model, (0, 0, 0, 0, 0, 3 * (_MODES - modes)))


def surprise(images: Tensor, models: Tensor) -> Tensor:
    """(B, H, W): how far each pixel is from the empty scene, in usual errors.

    `images` may be crops, and `models` (B, 1 + 3 * modes, H, W) are cut to match.
    """
    images = _soften(images)
    basis = models[:, 1:].unflatten(1, (-1, 3))
    few_modes, few_pixels = (
        basis[..., ::3, ::3].flatten(2),
        images[..., ::3, ::3].flatten(1)[:, None],
    )
    ridge = 1e-2 * torch.eye(basis.shape[1], device=images.device)
    weights = torch.ones_like(few_pixels)
    for _ in range(4):  # least squares, reweighted so that what passes has little say
        weighted = few_modes * weights
        amounts = torch.linalg.solve(weighted @ few_modes.mT + ridge, weighted @ few_pixels.mT).mT
        misses = (amounts @ few_modes - few_pixels).abs()
        weights = 1 / (1 + (misses / (2 * _typical(misses))).square())
    fitted = (amounts @ basis.flatten(2)).view(images.shape)
    errors: Tensor = (images - fitted).norm(dim=1)
    return errors / _typical(errors) / models[:, 0]


def _soften(images: Tensor) -> Tensor:
    """Evens out sensor noise, and the ways in which a crop and the model were resampled."""
    return F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)


def _typical(errors: Tensor) -> Tensor:
    """Each frame's median error, shaped to divide `errors`."""
    medians = errors.flatten(1)[:, ::7].median(dim=1).values + _NOISE_FLOOR
    return medians.view(-1, *[1] * (errors.ndim - 1))
