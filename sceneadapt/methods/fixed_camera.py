"""Self-training that uses the fact that the target camera stands still.

What does not move has one label for all frames. That map is pooled from clear frames, which so
teach the nights and the fog. Where a source saw the same place, its labels are carried across;
where none did, DINOv2 guides. A model of the empty scene tells where something is passing.
"""

import logging
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sa_datasets import Dataset
from sceneadapt.frames import spread
from sceneadapt.methods.self_training import SelfTraining
from sceneadapt.models import Segmenter
from sceneadapt.models.segmenter import resize
from sceneadapt.prediction import Predictor
from sceneadapt.scene.alignment import carry_labels
from sceneadapt.scene.background import Sampling, fit_lighting, sample_stretch, scene_size, surprise
from sceneadapt.scene.snapping import snap
from sceneadapt.scene.stretches import find_stretches
from sceneadapt.scene.surfaces import colour_evidence, weigh_surfaces
from sceneadapt.streams import Crops, as_input
from sceneadapt.task import Task

log = logging.getLogger(__name__)

_MOST_STRETCHES = 8  # the longest; frames of the others get plain self-training
_POOLED_FRAMES = 8
_POOL_AT = (0.25, 0.5, 0.75)  # shares of the steps
_SAME_PLACE = 0.3  # share of the picture with carried labels, from which the guide is not asked
_PASSING = 3.0  # usual errors


class FixedCamera(SelfTraining):
    defaults: ClassVar = {
        **SelfTraining.defaults,
        "carry": 1,
        "pool": 1,
        "snap": 1,
        "background": 1,
        "colour": 1,
        "tw": 0.0,
        "paste": 0,
    }

    static: Tensor  # (stretches, classes, H, W) evidence for each pixel's class

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        self.scene = {name: tensor.to(task.device) for name, tensor in self.prepared.items()}
        self.moving = torch.zeros(len(task.taxonomy), 1, 1, device=task.device)
        self.moving[list(task.taxonomy.moving)] = 1
        self.register_buffer("static", self.scene["carried"].clone())
        self.pool(with_teacher=False)

    def prepare(self) -> dict[str, Tensor]:
        task, target = self.task, self.task.target
        stretches = find_stretches(target)
        _report_moves(target, stretches)
        stretches = _longest(stretches) or [np.arange(len(target))]
        size = scene_size(target, task.settings.short_side)
        samplings = [sample_stretch(target, stretch, size) for stretch in stretches]
        carried = self.carried_labels(samplings)

        stretch_of = torch.full([len(target)], -1)
        guided: list[int] = []
        for number, (stretch, sampling) in enumerate(zip(stretches, samplings, strict=True)):
            stretch_of[stretch] = number
            if carried[number].sum(dim=0).mean() < _SAME_PLACE:
                guided += _clear(sampling, -(-self.guide_frames // len(stretches))).tolist()
        backgrounds = as_input(torch.from_numpy(np.stack([s.background for s in samplings])))
        return self.ask_guide(guided) | {
            "colour": colour_evidence(task, backgrounds) if guided else torch.zeros(0),
            "stretch_of": stretch_of,
            "clear": torch.from_numpy(
                np.stack([np.resize(_clear(s, _POOLED_FRAMES), _POOLED_FRAMES) for s in samplings])
            ),
            "carried": carried,
            "backgrounds": backgrounds,
            "lighting": torch.stack([fit_lighting(sampling.images) for sampling in samplings]),
        }

    def carried_labels(self, targets: list[Sampling]) -> Tensor:
        """(stretches, classes, H, W) labels from the sources that show the same place."""
        taxonomy = self.task.taxonomy
        carried = torch.zeros(len(targets), len(taxonomy), *targets[0].background.shape[:2])
        for dataset in self.task.labelled:
            if not (self.options["carry"] and dataset.info.fixed_camera):
                continue
            for stretch in _longest(find_stretches(dataset)):
                source = sample_stretch(
                    dataset, stretch, scene_size(dataset, self.task.settings.short_side)
                )
                label = source.static_label(len(taxonomy), taxonomy.moving)
                for own, target in zip(carried, targets, strict=True):
                    own += torch.from_numpy(
                        carry_labels(source.background, label, target.background, len(taxonomy))
                    )
        carried /= carried.sum(dim=1, keepdim=True).clamp(min=1)
        if self.options["carry"]:
            log.info(
                f"The sources' labels carry over to {carried.sum(dim=1).mean():.0%} of the target's picture."
            )
        return carried

    def pool(self, with_teacher: bool) -> None:
        """Make each stretch's static map from carried labels, the guide and the teacher."""
        scene, task = self.scene, self.task
        predictor = Predictor(self.teacher.eval(), task.taxonomy, task.settings.short_side)
        for number, background in enumerate(scene["backgrounds"]):
            size = background.shape[1:]
            guided = scene["stretch_of"][scene["guided"]] == number
            pooled = torch.zeros_like(self.static[number])
            if with_teacher:
                for position in scene["clear"][number].tolist():
                    shares = predictor.scores(task.target[position].image).softmax(dim=0)
                    pooled += resize(shares[None], size)[0] / _POOLED_FRAMES
            if guided.any():
                guide = resize(scene["guide"][guided].mean(dim=0, keepdim=True), size)[0]
                if self.options["colour"]:
                    guide = weigh_surfaces(guide, scene["colour"][number])
                pooled = self.options["tw"] * pooled + guide
            pooled = pooled * self.options["pool"]
            if self.options["snap"]:
                pooled = snap(pooled, background, rounds=10 if guided.any() else 2)
            pooled = pooled**3 if guided.any() else pooled
            pooled = pooled / pooled.sum(dim=0).clamp(min=1e-12)
            self.static[number] = pooled + 3 * scene["carried"][number]

    def pseudo_labels(self, target: Crops, step: int) -> tuple[Tensor, Tensor]:
        opinion = self.opinion(target, step)
        stretches = self.scene["stretch_of"][target.frames]
        known = (stretches >= 0)[:, None, None, None]
        static = target.cut(self.static[stretches]) * known

        # The odds that something is passing: the teacher's, moved by the model of the empty scene.
        odds = (opinion * self.moving).sum(dim=1).logit(1e-3)
        if self.options["background"]:
            errors = surprise(target.images, target.cut(self.scene["lighting"][stretches]))
            evidence = 1.5 * (errors.clamp(1, 9) / _PASSING).log()
            parked = (static * self.moving).sum(dim=1) > 0.5 * static.sum(dim=1)
            odds = odds + torch.where(parked, evidence.clamp(min=0), evidence) * known[:, 0]
        passing = odds.sigmoid()[:, None]

        def within(shares: Tensor, classes: Tensor) -> Tensor:
            shares = (shares + 1e-6) * classes
            return shares / shares.sum(dim=1, keepdim=True).clamp(min=1e-12)

        still = within(static + 1e-2 * opinion, 1 - self.moving)
        confidence, labels = (passing * within(opinion, self.moving) + (1 - passing) * still).max(
            dim=1
        )
        return labels, self.trust(confidence)

    def paste_chances(self) -> Tensor:
        if self.options["paste"]:
            return self.moving.flatten()
        return super().paste_chances()

    def after_step(self, step: int) -> None:
        super().after_step(step)
        if any(step == int(share * self.task.settings.steps) for share in _POOL_AT):
            self.pool(with_teacher=True)


def _longest(stretches: list[NDArray[np.intp]]) -> list[NDArray[np.intp]]:
    return sorted(stretches, key=len, reverse=True)[:_MOST_STRETCHES]


def _clear(sampling: Sampling, count: int) -> NDArray[np.intp]:
    """Positions of frames spread over the clearer half."""
    clearer = sampling.positions[: max(count, len(sampling.positions) // 2)]
    return clearer[spread(len(clearer), count)]


def _report_moves(dataset: Dataset, stretches: list[NDArray[np.intp]]) -> None:
    for before, after in pairwise(stretches):
        last, first = dataset.index.iloc[before[-1]], dataset.index.iloc[after[0]]
        when = (
            "" if np.isnan(first["time"]) else f" (at {last['time']:g} s and {first['time']:g} s)"
        )
        log.info(f"The camera moved between the frames {last['key']} and {first['key']}{when}.")
    if len(stretches) > 1:
        log.info(f"Each of its {len(stretches)} views is pooled apart.")
