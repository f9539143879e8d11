"""AdaptSegNet (Tsai et al., 2018): target predictions should look like source predictions.

A network with an auxiliary head gets the multi-level form, any other the single-level one.
"""

from typing import ClassVar

import torch
from torch import nn

from sceneadapt.methods.base import Losses, Method, frozen
from sceneadapt.models import Segmenter
from sceneadapt.models.adversarial import OutputDiscriminator, verdict_loss
from sceneadapt.streams import Batch
from sceneadapt.task import Task

_SOURCE, _TARGET = False, True


class AdaptSegNet(Method):
    defaults: ClassVar = {"gan": 1e-3, "auxiliary_gan": 2e-4, "rate": 1e-4, "width": 64}
    cpu_defaults: ClassVar = {"width": 16, "rate": 5e-4}

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        levels = 1 if segmenter.auxiliary_head is None else 2
        self.discriminators = nn.ModuleList(
            OutputDiscriminator(len(task.taxonomy), self.count("width")) for _ in range(levels)
        )

    def optimisers(self) -> list[torch.optim.Optimizer]:
        weights = self.discriminators.parameters()
        return [torch.optim.Adam(weights, self.options["rate"], betas=(0.9, 0.99))]

    def losses(self, batch: Batch, step: int) -> Losses:
        source = batch["source"]
        on_source, on_target = self.segmenter(source.images), self.segmenter(batch["target"].images)
        losses = {"semantic": self.semantic_loss(on_source, source.labels)}
        levels = [("", on_source.scores, on_target.scores)]
        if on_source.auxiliary is not None and on_target.auxiliary is not None:
            levels.append(("auxiliary_", on_source.auxiliary, on_target.auxiliary))
        for judge, (level, source_scores, target_scores) in zip(
            self.discriminators, levels, strict=True
        ):
            target_maps = target_scores.softmax(1)
            with frozen(judge):
                fooled = verdict_loss(judge(target_maps), _SOURCE)
            losses[f"{level}gan"] = self.options[f"{level}gan"] * fooled
            losses[f"{level}discriminator"] = (
                verdict_loss(judge(source_scores.detach().softmax(1)), _SOURCE)
                + verdict_loss(judge(target_maps.detach()), _TARGET)
            ) / 2
        return losses
