"""A second opinion on target frames, from DINOv2 with a linear classifier fitted to the source.

Frozen DINOv2 features change little between scenes, cameras and times of day, and few passes are
needed. Its class maps are coarse, so they guide a small network rather than replace it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from sa_datasets import SceneAdaptError
from sceneadapt.frames import Frames
from sceneadapt.models import create_model
from sceneadapt.models.dinov2 import PATCH
from sceneadapt.models.segmenter import resize
from sceneadapt.scene.background import scene_size
from sceneadapt.scene.probes import class_shares, fit_probe, source_crops
from sceneadapt.streams import as_input
from sceneadapt.task import Task

_PATCHES = 34  # along a frame's shorter side; a crop shows half of that


def guide_frames(task: Task) -> int:
    """How many frames the guide labels. A run that wants no pretrained weights gets none here."""
    return 0 if task.settings.weights == "none" else int(task.settings.options["guide_frames"])


def guide_shares(task: Task, positions: Sequence[int]) -> Tensor:
    """(frames, classes, h, w) class probabilities for the target's frames at `positions`."""
    try:
        network = create_model("dinov2", len(task.taxonomy)).to(task.device).eval()
    except SceneAdaptError as error:
        raise SceneAdaptError(
            f"{task.settings.method} could not download DINOv2 from the model hub. Connect once, "
            "or do without its guidance: --set guide_frames=0."
        ) from error

    @torch.no_grad()
    def features(images: Tensor) -> Tensor:
        return network.encode(images.to(task.device))[-1]  # earlier layers carry over worse

    side, seen, shares = _PATCHES // 2, [], []
    for done, crops in enumerate(source_crops(task, len(positions)), start=1):
        seen.append(features(resize(crops.images, [side * PATCH] * 2)))
        shares.append(F.adaptive_avg_pool2d(class_shares(crops.labels, len(task.taxonomy)), side))
        task.progress("DINOv2 on the source", done, len(positions))
    # Strong shrinkage, since a classifier that fits one scene closely fits no other.
    probe = fit_probe(torch.cat(seen), torch.cat(shares), balance=0.85, shrinkage=0.15)

    frames, size = Frames(task.target), scene_size(task.target, task.settings.short_side)
    height, width = (length * _PATCHES // min(size) * PATCH for length in size)
    maps = []
    for done, position in enumerate(positions, start=1):
        image, _ = frames.read_whole(position, (height, width))
        maps.append(probe(features(as_input(torch.from_numpy(image[None])))).cpu())
        task.progress("DINOv2 on the target", done, len(positions))
    return torch.cat(maps)
