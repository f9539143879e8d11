"""Self-training: a moving average of the network labels the target, and teaches the network.

The student must give those labels for harder versions of the frames: with source classes pasted
in (DACS), or with blocks masked out (MIC). Rare classes are sampled more often (DAFormer), and a
DINOv2 guide breaks the teacher's habit of confirming its own mistakes.
"""

from copy import deepcopy
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from sceneadapt.augment import block_masks, class_mix_masks, distort
from sceneadapt.frames import Frames, spread
from sceneadapt.methods.base import Losses, Method
from sceneadapt.models import Segmenter
from sceneadapt.scene.guide import guide_shares
from sceneadapt.streams import Batch, Crops, Stream
from sceneadapt.task import Task


class SelfTraining(Method):
    defaults: ClassVar = {
        "class_mix": 0.5,  # the chance that a class is pasted
        "mask": 0.5,  # the share of blocks that is hidden
        "distort": 0.3,
        "rare_classes": 0.5,  # the share of source crops that is aimed at one
        "confidence": 0.8,  # from which a label counts in full
        "memory": 0.05,  # of the teacher, as a share of all steps
        "guide_frames": 200,
        "own": 0,
        "blend": 0.5,
    }
    cpu_defaults: ClassVar = {"guide_frames": 16}

    guide: Tensor
    guide_rows: Tensor
    positions: Tensor

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        self.teacher = deepcopy(segmenter).requires_grad_(False)
        self.prepared = task.prepared(self.prepare)
        guided, frames = self.prepared["guided"], len(task.target)
        rows = torch.full([frames], -1).index_copy(0, guided, torch.arange(len(guided)))
        # Guided frames are repeated until they make up about half of the target's crops.
        repeats = guided.repeat(max(0, frames // max(1, len(guided)) - 2))
        self.register_buffer(
            "positions", torch.cat([torch.arange(frames), repeats]), persistent=False
        )
        self.register_buffer("guide_rows", rows, persistent=False)
        self.register_buffer("guide", self.prepared["guide"], persistent=False)

    @property
    def guide_frames(self) -> int:
        """A run that asks for no pretrained weights gets none through the guide."""
        return 0 if self.task.settings.weights == "none" else int(self.options["guide_frames"])

    def prepare(self) -> dict[str, Tensor]:
        return self.ask_guide(spread(len(self.task.target), self.guide_frames))

    def ask_guide(self, positions: list[int]) -> dict[str, Tensor]:
        shares = guide_shares(self.task, positions) if positions else torch.zeros(0, 1, 1, 1)
        return {"guided": torch.tensor(positions, dtype=torch.int64), "guide": shares}

    def streams(self) -> dict[str, Stream]:
        source = replace(super().streams()["source"], rare_classes=self.options["rare_classes"])
        target = self.task.target.subset(np.array(self.positions.tolist()))
        return {"source": source, "target": Stream([Frames(target)])}

    def losses(self, batch: Batch, step: int) -> Losses:
        source, target = batch["source"], batch["target"]
        with torch.no_grad(), torch.autocast(target.images.device.type, enabled=False):
            target = target._replace(frames=self.positions[target.frames])
            labels, trust = self.pseudo_labels(target, step)

        # Crops take turns at being mixed and being masked, so that one pass serves both.
        mixing = (torch.arange(len(labels), device=labels.device) + step)[:, None, None] % 2 == 0
        pasted = class_mix_masks(source.labels, self.paste_chances()) & mixing
        hidden = block_masks(target.images, self.options["mask"]) & ~mixing
        images = torch.where(pasted[:, None], source.images, target.images)
        images = distort(images, self.options["distort"])
        images = torch.where(hidden[:, None], self.segmenter.mean, images)
        labels, trust = torch.where(pasted, source.labels, labels), torch.where(pasted, 1, trust)

        if self.options["own"]:
            norms = [m for m in self.segmenter.modules() if isinstance(m, nn.BatchNorm2d)]
            for m in norms:
                m.momentum = 0.0
            on_source = self.segmenter(source.images)
            for m in norms:
                m.momentum = 0.1
            on_target = self.segmenter(images)
        else:
            on_source, on_target = self.segment_together(source.images, images)
        return {
            "semantic": self.semantic_loss(on_source, source.labels),
            "target": self.semantic_loss(on_target, labels, trust),
        }

    def pseudo_labels(self, target: Crops, step: int) -> tuple[Tensor, Tensor]:
        """Labels (B, H, W) for the target's crops, and how far each pixel's is trusted."""
        confidence, labels = self.opinion(target, step).max(dim=1)
        return labels, self.trust(confidence)

    def opinion(self, target: Crops, step: int) -> Tensor:
        """(B, classes, H, W) probabilities: the teacher's and, on its frames, the guide's too."""
        scores: Tensor = self.teacher.eval()(target.images).scores.log_softmax(dim=1)
        if len(self.guide):
            rows = self.guide_rows[target.frames]
            say = self.options["blend"] * min(1, 2 * step / self.task.settings.steps)
            joint = say * scores + (target.cut(self.guide[rows]) + 1e-4).log()
            scores = torch.where((rows >= 0)[:, None, None, None], 2 * joint, scores)
        return scores.softmax(dim=1)

    def trust(self, confidence: Tensor) -> Tensor:
        return (confidence >= self.options["confidence"]).float()

    def paste_chances(self) -> Tensor:
        return torch.full_like(self.class_weights, self.options["class_mix"])

    def after_step(self, step: int) -> None:
        memory = min(step + 1, max(1, self.options["memory"] * self.task.settings.steps))
        student = self.segmenter.state_dict()
        for name, value in self.teacher.state_dict().items():
            if value.is_floating_point():
                value.lerp_(student[name], 1 / memory)
