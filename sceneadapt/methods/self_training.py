"""Self-training: a moving average of the network labels the target, and teaches the network.

The student must give those labels for harder versions of the frames: with source classes pasted
in (DACS), or with blocks masked out (MIC). Rare classes are sampled more often (DAFormer), and a
DINOv2 guide breaks the teacher's habit of confirming its own mistakes.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import chain, starmap
from typing import ClassVar

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from sceneadapt.augment import block_masks, class_mix_masks, distort, relight
from sceneadapt.frames import Frames, spread
from sceneadapt.methods.base import Losses, Method
from sceneadapt.models import Output, Segmenter
from sceneadapt.scene.guide import guide_frames, guide_shares
from sceneadapt.streams import Batch, Crops, Stream
from sceneadapt.task import Task


class MeanTeacher(Method):
    """What self-training and fixed-camera share. They differ in their `opinion` of a crop."""

    defaults: ClassVar[Mapping[str, float]] = {
        "class_mix": 0.5,  # the chance that a source class is pasted
        "mask": 0.5,  # the share of blocks that is hidden
        "distort": 0.3,
        "relight": 1,  # 1 moves source crops towards the target's light
        "rare_classes": 0.5,  # the share of source crops that is aimed at one
        "confidence": 0.5,  # that a pixel needs to be taught
        "memory": 0.05,  # of the teacher, as a share of all steps
        "guide_frames": 200,
    }
    cpu_defaults: ClassVar = {"guide_frames": 16}

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        self.teacher = deepcopy(segmenter).requires_grad_(False)

    def streams(self) -> dict[str, Stream]:
        streams = super().streams()
        source = replace(streams["source"], rare_classes=self.options["rare_classes"])
        return streams | {"source": source}

    def opinion(self, target: Crops, step: int) -> Tensor:
        """(B, classes, H, W) probabilities for the target's crops."""
        scores: Tensor = self.teacher.eval()(target.images).scores
        return scores.softmax(dim=1)

    def paste_chances(self) -> Tensor:
        return torch.full_like(self.class_weights, self.options["class_mix"])

    def losses(self, batch: Batch, step: int) -> Losses:
        source, target = batch["source"], batch["target"]
        with torch.no_grad(), torch.autocast(target.images.device.type, enabled=False):
            confidence, labels = self.opinion(target, step).max(dim=1)

        if self.options["relight"]:
            source = source._replace(images=relight(source.images, target.images))

        # Crops take turns at being mixed and being masked, so that one pass serves both.
        mixing = (torch.arange(len(labels), device=labels.device) + step)[:, None, None] % 2 == 0
        pasted = class_mix_masks(source.labels, self.paste_chances()) & mixing
        hidden = block_masks(target.images, self.options["mask"]) & ~mixing
        images = torch.where(pasted[:, None], source.images, target.images)
        images = distort(images, self.options["distort"])
        images = torch.where(hidden[:, None], self.segmenter.mean, images)
        labels = torch.where(pasted, source.labels, labels)
        trusted = pasted | (confidence >= self.options["confidence"])

        # One pass, so that BatchNorm learns statistics that fit both domains.
        joined = self.segmenter(torch.cat([source.images, images]))
        halves = ((None, None) if field is None else field.chunk(2) for field in joined)
        on_source, on_target = starmap(Output, zip(*halves, strict=True))
        return {
            "semantic": self.semantic_loss(on_source, source.labels),
            "target": self.semantic_loss(on_target, labels, trusted),
        }

    def after_step(self, step: int) -> None:
        memory = min(step + 1, max(1, self.options["memory"] * self.task.settings.steps))
        averaged, latest = (
            [value for value in chain(net.parameters(), net.buffers()) if value.is_floating_point()]
            for net in (self.teacher, self.segmenter)
        )
        get_ema_multi_avg_fn(decay=1 - 1 / memory)(averaged, latest, step)


class SelfTraining(MeanTeacher):
    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        frames = len(task.target)
        guided = spread(frames, guide_frames(task))
        # Guided frames come first, and are repeated until they give about half of the crops.
        self.guided = guided * max(1, frames // max(1, len(guided)) - 1)
        self.guide = None
        if guided:
            prepared = task.prepared(lambda: {"guide": guide_shares(task, guided)})
            self.guide = prepared["guide"].to(task.device)

    def streams(self) -> dict[str, Stream]:
        others = sorted(set(range(len(self.task.target))) - set(self.guided))
        target = self.task.target.subset(self.guided + others)
        return super().streams() | {"target": Stream([Frames(target)])}

    def opinion(self, target: Crops, step: int) -> Tensor:
        """On the guide's frames, it leads, and the teacher sharpens it more and more."""
        teacher = super().opinion(target, step)
        if self.guide is None:
            return teacher
        guide = target.cut(self.guide[target.frames % len(self.guide)])
        say = min(1, 2 * step / self.task.settings.steps)
        joint = (say * (teacher + 1e-8).log() + 2 * (guide + 1e-4).log()).softmax(dim=1)
        return torch.where((target.frames < len(self.guided))[:, None, None, None], joint, teacher)
