"""SceneAdapt (Di Mauro et al., 2020): class scores must suffice to redraw the image.

The segmenter F learns the source's labels (eq. 1). On both domains a generator G redraws the
image from F's scores before softmax, judged by L1 (eq. 2) and by a discriminator D (eq. 3, 4).
"""

from typing import ClassVar

import torch
from torch.nn import functional as F

from sceneadapt.methods.base import Losses, Method, frozen
from sceneadapt.models import Segmenter
from sceneadapt.models.adversarial import PatchGAN, ResNetGenerator, verdict_loss
from sceneadapt.streams import Batch
from sceneadapt.task import Task


class SceneAdapt(Method):
    defaults: ClassVar = {"semantic": 1, "l1": 1, "gan": 1, "rate": 2e-4, "width": 64, "blocks": 9}
    cpu_defaults: ClassVar = {"width": 8, "blocks": 3, "rate": 1e-3}

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        width = self.count("width")
        self.generator = ResNetGenerator(len(task.taxonomy), width, int(self.options["blocks"]))
        self.discriminator = PatchGAN(width)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        weights = [*self.generator.parameters(), *self.discriminator.parameters()]
        return [torch.optim.Adam(weights, self.options["rate"], betas=(0.5, 0.999))]

    def losses(self, batch: Batch, step: int) -> Losses:
        source, target = batch["source"], batch["target"]
        on_source, on_target = self.segmenter(source.images), self.segmenter(target.images)
        losses = {
            "semantic": self.options["semantic"] * self.semantic_loss(on_source, source.labels)
        }
        if not (self.options["l1"] or self.options["gan"]):
            return losses

        real = torch.cat([source.images, target.images]) * 2 - 1  # the range of G's tanh
        redrawn = self.generator(torch.cat([on_source.scores, on_target.scores]))
        if self.options["l1"]:
            losses["l1"] = self.options["l1"] * F.l1_loss(redrawn, real)
        if self.options["gan"]:
            with frozen(self.discriminator):
                losses["gan"] = self.options["gan"] * verdict_loss(
                    self.discriminator(redrawn), True
                )
            losses["discriminator"] = (
                verdict_loss(self.discriminator(real), True)
                + verdict_loss(self.discriminator(redrawn.detach()), False)
            ) / 2
        return losses
