"""Changes to a whole batch, on its device. Images are (B, 3, H, W) in [0, 1]."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sa_datasets import IGNORE


def jitter_colours(images: Tensor, strength: float) -> Tensor:
    """Brightness, white balance, contrast and saturation, drawn anew for each image."""
    if not strength:
        return images
    images = images * _factors(images, strength) * _factors(images, strength / 4, channels=3)
    grey = images.mean(1, keepdim=True)
    images = grey + (images - grey) * _factors(images, strength)
    mean = grey.mean((2, 3), keepdim=True)
    return (mean + (images - mean) * _factors(images, strength)).clamp(0, 1)


def distort(images: Tensor, strength: float) -> Tensor:
    """As through another camera: colours, tone curve and focus."""
    images = jitter_colours(images, strength) ** _factors(images, strength)
    blurred = F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    softness = (torch.rand_like(images[:, :1, :1, :1]) * 2 - 1).clamp(min=0)  # half stay sharp
    return images + (blurred - images) * softness


def relight(images: Tensor, like: Tensor) -> Tensor:
    """Move each image's mean colour towards that of its twin in `like`, by a random share."""
    own, wanted = (batch.mean((2, 3), keepdim=True) + 0.02 for batch in (images, like))
    return (images * (wanted / own) ** torch.rand_like(own[:, :1])).clamp(0, 1)


def class_mix_masks(labels: Tensor, chances: Tensor) -> Tensor:
    """(B, H, W) ClassMix: the pixels of a random set of classes; `chances` is (classes,)."""
    chosen = torch.rand(len(labels), IGNORE + 1, device=labels.device)
    chosen = chosen < F.pad(chances, (0, IGNORE + 1 - len(chances)))
    return chosen.gather(1, labels.flatten(1)).view_as(labels)


def block_masks(images: Tensor, share: float, blocks: int = 8) -> Tensor:
    """(B, H, W), true on a random `share` of a grid of blocks."""
    draws = torch.rand(len(images), 1, blocks, blocks, device=images.device)
    return F.interpolate(draws, images.shape[2:])[:, 0] < share


def _factors(images: Tensor, strength: float, channels: int = 1) -> Tensor:
    draws = torch.rand(len(images), channels, 1, 1, device=images.device)
    return ((2 * draws - 1) * strength).exp()
