"""LSD (Sankaranarayanan et al., 2018): images drawn from features should pass for the other domain.

All gradients are taken before any network steps, and every loss is a mean over pixels.
"""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from sceneadapt.methods.base import Losses, Method, frozen
from sceneadapt.models import Output, Segmenter
from sceneadapt.models.adversarial import DomainCritic, FeatureGenerator
from sceneadapt.streams import Batch
from sceneadapt.task import Task

_REAL_SOURCE, _FAKE_SOURCE, _REAL_TARGET, _FAKE_TARGET = range(4)


class LSD(Method):
    defaults: ClassVar = {"gan": 0.1, "fake_semantic": 0.1, "l1": 1, "rate": 1e-4, "width": 64}
    cpu_defaults: ClassVar = {"width": 8, "rate": 1e-3}

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        self.generator = FeatureGenerator(segmenter.feature_channels, self.count("width"))
        self.critic = DomainCritic(len(task.taxonomy), 2 * self.count("width"))

    def optimisers(self) -> list[torch.optim.Optimizer]:
        weights = [*self.generator.parameters(), *self.critic.parameters()]
        return [torch.optim.Adam(weights, self.options["rate"], betas=(0.7, 0.999))]

    def losses(self, batch: Batch, step: int) -> Losses:
        source, target, weight = batch["source"], batch["target"], self.options
        on_source, on_target = self.segmenter(source.images), self.segmenter(target.images)
        real = torch.cat([source.images, target.images])
        features = torch.cat([on_source.features, on_target.features])

        def judged(images: Tensor, source_as: int, target_as: int) -> tuple[Tensor, Tensor]:
            """The critic's domain loss, and its semantic loss on the source half."""
            domains, classes = self.critic(images)
            wanted = torch.full_like(domains[:, 0], target_as, dtype=torch.int64)
            wanted[: len(source.images)] = source_as
            scores = classes[: len(source.images)]
            labels = F.interpolate(
                source.labels[:, None].float(), scores.shape[2:], mode="nearest-exact"
            )
            semantic = self.semantic_loss(Output(scores, scores, None), labels[:, 0].long())
            return F.cross_entropy(domains, wanted), semantic

        # Each of the three networks has its own terms, which must not reach the other two.
        fake = self.generator(features.detach(), real.shape[2:])
        on_real, real_semantic = judged(real, _REAL_SOURCE, _REAL_TARGET)
        on_fake, _ = judged(fake.detach(), _FAKE_SOURCE, _FAKE_TARGET)
        with frozen(self.critic):
            as_own, own_semantic = judged(fake, _REAL_SOURCE, _REAL_TARGET)
            with frozen(self.generator):
                redrawn = self.generator(features, real.shape[2:])
                as_other, other_semantic = judged(redrawn, _REAL_TARGET, _REAL_SOURCE)
        return {
            "semantic": self.semantic_loss(on_source, source.labels),
            "gan": weight["gan"] * as_other + weight["fake_semantic"] * other_semantic,
            "generator": own_semantic
            + weight["gan"] * as_own
            + weight["l1"] * F.l1_loss(fake, real),
            "discriminator": on_real + on_fake + real_semantic,
        }
