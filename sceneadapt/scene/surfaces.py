"""Tells surfaces apart by colour, pixel by pixel.

DINOv2 sees shapes, and coarsely: it takes a lawn for a pavement, and blurs lane markings. But
grass, asphalt, paint and sky have much the same colours in every town, unlike walls and signs.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from sa_datasets.taxonomies import Taxonomy
from sa_datasets.taxonomies.vocabulary import concepts_of
from sceneadapt.scene.probes import class_shares, fit_probe, source_crops
from sceneadapt.task import Task

_SURFACES = concepts_of("road") | concepts_of("sidewalk") | concepts_of("nature")
_BATCHES = 16
_HUES = 8
_SAY = 0.6  # the power to which the colours' probabilities are raised
_DOUBT = 0.02  # added to them, so that colour alone rules nothing out
_LEAST_COLOUR = 0.01  # mean saturation; an infrared or grey picture has less


def colour_evidence(task: Task, backgrounds: Tensor) -> Tensor:
    """(N, classes, H, W): how well each pixel's colour suits each surface; 0 for other classes."""
    surfaces = _surfaces(task.taxonomy)[:, None, None]
    features, shares = [], []
    for crops in source_crops(task, _BATCHES):
        features.append(_colours(crops.images)[..., ::5, ::5].cpu())
        shares.append(class_shares(crops.labels, len(task.taxonomy))[..., ::5, ::5].cpu())
    probe = fit_probe(torch.cat(features), torch.cat(shares), balance=1, shrinkage=0.01)
    chances = probe(_colours(backgrounds)) * surfaces
    chances /= chances.sum(dim=1, keepdim=True).clamp(min=1e-12)
    coloured = backgrounds.std(dim=1).mean(dim=(1, 2)) > _LEAST_COLOUR
    return (chances + _DOUBT) ** (_SAY * coloured[:, None, None, None]) * surfaces


def weigh_surfaces(shares: Tensor, evidence: Tensor) -> Tensor:
    """Let colour say which surface a pixel is, not whether it is one. Both: (classes, H, W)."""
    surface = evidence > 0
    weighed = shares * evidence
    rescaling = (shares * surface).amax(dim=0) / weighed.amax(dim=0).clamp(min=1e-12)
    return torch.where(surface, weighed * rescaling, shares)


def _surfaces(taxonomy: Taxonomy) -> Tensor:
    return torch.tensor([2 * len(c.core & _SURFACES) > len(c.core) for c in taxonomy.classes])


def _colours(images: Tensor) -> Tensor:
    """Features that exposure does not change: how much of each hue, and local contrast."""
    logs = (images + 0.03).log()
    lightness = logs.mean(dim=1, keepdim=True)
    red_green, blue_yellow = logs[:, :1] - logs[:, 1:2], 1.5 * (logs[:, 2:] - lightness)
    angles = torch.arange(_HUES, device=images.device)[:, None, None] * 2 * torch.pi / _HUES
    hues = (red_green * angles.cos() + blue_yellow * angles.sin() - 0.05).clamp(0, 0.3)
    contrast = lightness - F.avg_pool2d(lightness, 15, 1, 7, count_include_pad=False)
    return torch.cat([hues, contrast.clamp(0, 0.5), (-contrast).clamp(0, 0.5)], dim=1)
