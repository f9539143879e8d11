"""The segmenter's optimiser, the learning-rate schedule, and optimiser state as plain tensors."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, optim

from sceneadapt.models import Segmenter
from sceneadapt.settings import Settings

_OPTIMISERS: dict[str, Any] = {
    "adamw": partial(optim.AdamW, fused=True),
    "adam": partial(optim.Adam, betas=(0.5, 0.999), fused=True),  # CycleGAN's betas
    "sgd": partial(optim.SGD, momentum=0.9),
    "rmsprop": optim.RMSprop,
}


def create_optimiser(segmenter: Segmenter, settings: Settings) -> optim.Optimizer:
    segmenter.backbone.requires_grad_(settings.backbone_rate > 0)
    backbone = set(segmenter.backbone.parameters())
    groups = [
        {"params": [weight for weight in segmenter.parameters() if weight not in backbone]},
        {
            "params": list(segmenter.backbone.parameters()),
            "lr": settings.learning_rate * settings.backbone_rate,
        },
    ]
    optimiser: optim.Optimizer = _OPTIMISERS[settings.optimiser](
        groups, lr=settings.learning_rate, weight_decay=settings.weight_decay
    )
    return optimiser


def rate_factor(step: int, settings: Settings) -> float:
    """What every learning rate is multiplied by at this step."""
    warmup = min(1.0, (step + 1) / max(1.0, settings.warmup * settings.steps))
    decay: float = (1 - step / settings.steps) ** 0.9 if settings.schedule == "poly" else 1.0
    return warmup * decay


def optimiser_tensors(optimiser: optim.Optimizer) -> dict[str, Tensor]:
    state = optimiser.state_dict()["state"]
    return {f"{weight}.{name}": value for weight in state for name, value in state[weight].items()}


def restore_optimiser(optimiser: optim.Optimizer, tensors: Mapping[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        number, name = key.split(".")
        state[int(number)][name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    # A fused optimiser needs its state laid out as the weights are: channels-last.
    for weight, entries in optimiser.state.items():
        for name, value in entries.items():
            if value.shape == weight.shape:
                entries[name] = torch.empty_like(weight).copy_(value)
