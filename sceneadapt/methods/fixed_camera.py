"""Self-training that uses the fact that the target camera stands still.

What does not move has one label for all frames. That map is pooled from clear frames, which so
teach the nights and the fog. Where a source saw the same place, its labels are carried across;
elsewhere DINOv2 guides. A model of the empty scene tells where something is passing.
"""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from sa_datasets.taxonomies.vocabulary import concepts_of
from sceneadapt.methods.self_training import MeanTeacher
from sceneadapt.models import Segmenter
from sceneadapt.models.segmenter import resize
from sceneadapt.prediction import Predictor
from sceneadapt.scene.background import surprise
from sceneadapt.scene.snapping import snap
from sceneadapt.scene.survey import Survey, survey_target
from sceneadapt.streams import Crops
from sceneadapt.task import Task

_POOL_AT = (0.25, 0.5, 0.75)  # shares of the steps
_SAME_PLACE = 0.3  # share of the picture with carried labels
_PASSING = 3.0  # usual errors of the empty scene's model, at which it favours neither side
_EMPTY = 0.03  # the chance of something passing, below which the map is taught


class FixedCamera(MeanTeacher):
    defaults: ClassVar = {
        **MeanTeacher.defaults,
        # The network will only ever see this scene, so knowing it by heart is no fault.
        "class_mix": 1,  # of moving classes alone
        "mask": 0,
        "distort": 0,
        "relight": 0,
        # Ingredients that 0 turns off.
        **dict.fromkeys(["pool", "carry", "snap", "colour", "background"], 1),
    }

    static: Tensor  # (stretches, classes, H, W) evidence for each pixel's class

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__(segmenter, task)
        prepared = task.prepared(lambda: survey_target(task)._asdict())
        self.survey = Survey(**{name: part.to(task.device) for name, part in prepared.items()})
        classes = task.taxonomy.classes
        self.moving = torch.tensor([[[entry.moving]] for entry in classes], device=task.device)
        vehicles = [[[entry.moving and not entry.core & concepts_of("human")]] for entry in classes]
        self.parkable = torch.tensor(vehicles, device=task.device)
        self.register_buffer("static", torch.zeros_like(self.survey.carried))
        for stretch, guide in enumerate(self.survey.guide):
            self._set_map(stretch, guide, snaps=10 if guide.any() else 0, sharpness=3)

    def opinion(self, target: Crops, step: int) -> Tensor:
        teacher = super().opinion(target, step)
        stretches = self.survey.stretch_of[target.frames]
        static = target.cut(self.static[stretches])

        # The log-odds that something is passing. The empty scene can overrule the teacher's yes,
        # but hardly its no, since shadows and headlights are surprising too.
        odds = (teacher * self.moving).sum(dim=1).logit(eps=1e-6).clamp(-5, 2.5)
        if self.options["background"]:
            errors = surprise(target.images, target.cut(self.survey.lighting[stretches]))
            # Neighbours count too, since parts of a car may be as grey as the road.
            errors = errors.maximum(F.avg_pool2d(errors, 9, stride=1, padding=4))
            evidence = 3 * (errors / _PASSING).log().clamp(-1.1, 0.7)
            parked = (static * self.parkable).sum(dim=1) > 0.8 * static.sum(dim=1)
            odds += torch.where(parked, evidence.clamp(min=0), evidence)
        passing = odds.sigmoid()[:, None]
        still = _among(static + teacher / 100, ~self.moving)
        # A car that is once taught as road is never found again, so in doubt nothing is taught.
        # The teacher alone is seldom that sure, and would end up teaching nothing but cars.
        empty = passing < (_EMPTY if self.options["background"] else 0.5)
        joint = passing * _among(teacher, self.moving) + empty * still
        return torch.where((stretches >= 0)[:, None, None, None], joint, teacher)

    def paste_chances(self) -> Tensor:
        return super().paste_chances() * self.moving.flatten()

    def after_step(self, step: int) -> None:
        super().after_step(step)
        due = [int(share * self.task.settings.steps) for share in _POOL_AT]
        if self.options["pool"] and step in due:
            for stretch, guide in enumerate(self.survey.guide):
                # In a new place the teacher knows only what the guide's map taught it.
                if self.survey.carried[stretch].sum(dim=0).mean() >= _SAME_PLACE or not guide.any():
                    both = (self._pooled_teacher(stretch) + 0.02) * (guide + 0.01)
                    self._set_map(stretch, both, snaps=2, sharpness=1)

    def _pooled_teacher(self, stretch: int) -> Tensor:
        """(classes, H, W) mean probabilities over the stretch's clear frames."""
        task, frames = self.task, self.survey.clear_frames[stretch].tolist()
        predictor = Predictor(self.teacher.eval(), task.taxonomy, task.settings.short_side)
        shares = (predictor.scores(task.target[n].image).softmax(dim=0)[None] for n in frames)
        return torch.cat([resize(each, self.static.shape[2:]) for each in shares]).mean(dim=0)

    def _set_map(self, stretch: int, shares: Tensor, snaps: int, sharpness: float) -> None:
        if self.options["snap"]:
            shares = snap(shares, self.survey.backgrounds[stretch], snaps)
        shares = shares**sharpness
        shares = shares / shares.sum(dim=0).clamp(min=1e-12)
        self.static[stretch] = shares + 3 * self.survey.carried[stretch]


def _among(shares: Tensor, classes: Tensor) -> Tensor:
    """Probabilities (B, classes, H, W), given that the class is one of `classes`."""
    shares = (shares + 1e-9) * classes
    return shares / shares.sum(dim=1, keepdim=True).clamp(min=1e-12)
