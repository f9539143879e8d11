"""Linear classifiers, fitted to fixed features of the sources' crops."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from sceneadapt.frames import Frames
from sceneadapt.scene.background import LARGEST_SIDE
from sceneadapt.settings import SMALLEST_CROP
from sceneadapt.streams import Batches, Crops, Stream, to_device
from sceneadapt.task import Task


def source_crops(task: Task, batches: int) -> Iterator[Crops]:
    """Batches of four crops, each about half a frame high. Half of them aim at a rare class."""
    side = min(task.settings.short_side, LARGEST_SIDE)
    settings = replace(
        task.settings, short_side=side, crop=max(SMALLEST_CROP, side // 2), batch_size=4
    )
    stream = Stream(list(map(Frames, task.labelled)), settings.mix, rare_classes=0.5)
    for number in range(batches):
        yield to_device(Batches({"guide": stream}, settings)[number]["guide"], task.device)


def class_shares(labels: Tensor, classes: int) -> Tensor:
    """(B, H, W) labels as (B, classes, H, W) ones and zeros; an ignored pixel is all zeros."""
    return (labels[:, None] == torch.arange(classes, device=labels.device)[:, None, None]).float()


def fit_probe(
    features: Tensor, shares: Tensor, balance: float, shrinkage: float
) -> Callable[[Tensor], Tensor]:
    """Logistic regression from maps (N, channels, h, w) to class shares (N, classes, h, w).

    A class weighs its share to the power of minus `balance`. Returns a function from feature maps
    to probabilities.
    """
    rows, wanted = (maps.movedim(1, -1).flatten(0, 2) for maps in (features, shares))
    mean, deviation = rows.mean(dim=0), rows.std(dim=0) + 1e-6
    rows = (rows - mean) / deviation
    wanted = wanted * (wanted.mean(dim=0) + 1e-5) ** -balance
    wanted /= wanted.sum().clamp(min=1e-6)
    weight = rows.new_zeros(wanted.shape[1], rows.shape[1], requires_grad=True)
    bias = rows.new_zeros(wanted.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=40, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        misfit = -(wanted * F.linear(rows, weight, bias).log_softmax(dim=1)).sum()
        total = misfit + shrinkage * weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)

    def probe(maps: Tensor) -> Tensor:
        scores = F.linear((maps.movedim(1, -1) - mean) / deviation, weight.detach(), bias.detach())
        return scores.softmax(dim=-1).movedim(-1, 1)

    return probe
