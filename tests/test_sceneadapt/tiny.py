"""Settings and data on which any method trains in a second or two."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from sa_datasets import Camera, Pose, write_dataset
from sa_datasets.camera import homography
from sceneadapt import Task
from sceneadapt.models import create_model
from sceneadapt.planning import plan_run
from sceneadapt.streams import Batches, to_device
from tests.generated import info, street

TINY = {
    "model": "light-resnet10t",
    "weights": "none",
    "device": "cpu",
    "crop": 32,
    "batch_size": 2,
    "steps": 4,
    "validations": 1,
}


def fixed_view(folder, yaw=0, count=15, labels="true"):
    """The generated street through a fixed camera. `labels`: true, scrambled or absent."""
    ahead, turned = (Camera.from_fov(64, 48, 60, Pose(z=2, yaw=angle)) for angle in (0, yaw))
    matrix = homography(ahead, turned)

    def seen(number):
        sample = street(number, sequence="street", time=number, view=str(yaw), camera=turned)
        image, label = (
            cv2.warpPerspective(
                pixels, matrix, (64, 48), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
            )
            for pixels in (sample.image, sample.label)
        )
        scrambled = np.random.default_rng(number).integers(34, size=label.shape, dtype=np.uint8)
        label = {"true": label, "scrambled": scrambled, "absent": None}[labels]
        return replace(sample, image=image, label=label)

    return write_dataset(folder, info(fixed_camera=True), map(seen, range(count)))


def build(tmp_path, **given):
    """A method and its first batch, without the loop."""
    tiny = {name: value for name, value in TINY.items() if name != "device"}
    torch.manual_seed(0)
    plan = plan_run(tiny | given, None, on_gpu=False)
    domains, device = plan.domains, torch.device("cpu")
    task = Task(
        plan.settings, domains.taxonomy, domains.labelled, domains.unlabelled, device, tmp_path
    )
    method = plan.method(create_model(plan.settings.model, len(task.taxonomy), "none"), task)
    batch = Batches(method.streams(), plan.settings)[0]
    return method, {name: to_device(crops, device) for name, crops in batch.items()}


def same_weights(first, second):
    ours, theirs = first.weights(), second.weights()
    return ours.keys() == theirs.keys() and all(
        torch.equal(ours[name], theirs[name]) for name in ours
    )


def stop_at(step):
    """A progress callback that interrupts training, as Ctrl-C does."""

    def progress(task, done, total):
        if (task, done) == ("Training", step):
            raise KeyboardInterrupt

    return progress
