"""Everything that is worked out about a fixed target camera before training starts."""

import logging
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sa_datasets import Dataset
from sceneadapt.frames import spread
from sceneadapt.models.segmenter import resize
from sceneadapt.scene.alignment import carry_labels
from sceneadapt.scene.background import Sampling, fit_lighting, sample_stretch, scene_size
from sceneadapt.scene.guide import guide_frames, guide_shares
from sceneadapt.scene.stretches import find_stretches
from sceneadapt.scene.surfaces import colour_evidence, weigh_surfaces
from sceneadapt.streams import as_input
from sceneadapt.task import Task

log = logging.getLogger(__name__)

_MOST_STRETCHES = 8
_POOLED_FRAMES = 8


class Survey(NamedTuple):
    """All but the first have a row for each stretch in which the camera stood still."""

    stretch_of: Tensor  # (frames,); -1 for a frame in none
    clear_frames: Tensor  # (stretches, n) positions
    backgrounds: Tensor  # (stretches, 3, H, W)
    lighting: Tensor  # see `fit_lighting`
    carried: Tensor  # (stretches, classes, H, W) labels of sources that saw the same place
    guide: Tensor  # as `carried`: DINOv2's opinion, or zeros if it is turned off


def survey_target(task: Task) -> Survey:
    target = task.target
    found = find_stretches(target)
    _report_moves(target, found)
    stretch_of = torch.full([len(target)], -1)
    for number, stretch in enumerate(_longest(found)):
        stretch_of[stretch] = number
    size = scene_size(target, task.settings.short_side)
    # With no stretch at all there is still one row, which no frame points to.
    views = [sample_stretch(target, stretch, size) for stretch in _longest(found) or [np.arange(1)]]
    backgrounds = as_input(torch.from_numpy(np.stack([view.background for view in views])))
    carried = _carried(task, views)
    asked = found and guide_frames(task)
    guide = _guided(task, views, backgrounds) if asked else torch.zeros_like(carried)
    return Survey(
        stretch_of,
        torch.tensor([_clear(view, _POOLED_FRAMES) for view in views]),
        backgrounds,
        torch.stack([fit_lighting(view.images) for view in views]),
        carried,
        guide,
    )


def _carried(task: Task, views: list[Sampling]) -> Tensor:
    classes = len(task.taxonomy)
    carried = np.zeros((len(views), classes, *views[0].background.shape[:2]), np.float32)
    sources = [dataset for dataset in task.labelled if dataset.info.fixed_camera]
    if sources and task.settings.options["carry"]:
        for dataset in sources:
            for stretch in _longest(find_stretches(dataset)):
                source = sample_stretch(
                    dataset, stretch, scene_size(dataset, task.settings.short_side)
                )
                label = source.static_label(classes, task.taxonomy.moving)
                for own, view in zip(carried, views, strict=True):
                    own += carry_labels(source.background, label, view.background, classes)
        carried /= np.maximum(1, carried.sum(axis=1, keepdims=True))
        log.info(
            f"Source labels carry over to {carried.sum(axis=1).mean():.0%} of the target's view."
        )
    return torch.from_numpy(carried)


def _guided(task: Task, views: list[Sampling], backgrounds: Tensor) -> Tensor:
    """The guide's mean over each view's clear frames, with surfaces told apart by colour."""
    each = min(-(-guide_frames(task) // len(views)), *(len(view.positions) for view in views))
    shares = guide_shares(task, [position for view in views for position in _clear(view, each)])
    pooled = resize(shares.unflatten(0, (len(views), each)).mean(dim=1), backgrounds.shape[2:])
    if task.settings.options["colour"]:
        pooled = torch.stack(list(map(weigh_surfaces, pooled, colour_evidence(task, backgrounds))))
    return pooled


def _longest(stretches: list[NDArray[np.intp]]) -> list[NDArray[np.intp]]:
    return sorted(stretches, key=len, reverse=True)[:_MOST_STRETCHES]


def _clear(view: Sampling, count: int) -> list[int]:
    """`count` positions, spread over the clearer half of the frames."""
    clearer = view.positions[: max(count, len(view.positions) // 2)]
    return list(map(int, np.resize(clearer[spread(len(clearer), count)], count)))


def _report_moves(dataset: Dataset, stretches: list[NDArray[np.intp]]) -> None:
    for before, after in pairwise(stretches):
        last, first = dataset.index.iloc[before[-1]], dataset.index.iloc[after[0]]
        when = "" if np.isnan(first["time"]) else f" (times {last['time']:g} and {first['time']:g})"
        log.info(f"The camera moved between the frames {last['key']} and {first['key']}{when}.")
    if len(stretches) > 1:
        log.info(f"Each of its {len(stretches)} views is pooled apart.")
    if others := len(dataset) - sum(map(len, _longest(stretches))):
        log.info(f"{others} frames are in no long, steady view, and get plain self-training.")
