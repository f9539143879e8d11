"""The one training loop. A step depends only on the seed, its number and the checkpointed state."""

import json
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from typing import NoReturn

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from sa_datasets import Dataset, SceneAdaptError
from sa_datasets.files import write_text
from sa_datasets.processes import usable_cores
from sa_datasets.progress import Progress
from sceneadapt import runs
from sceneadapt.augment import jitter_colours
from sceneadapt.evaluation import score
from sceneadapt.frames import spread
from sceneadapt.hardware import Hardware, low_precision, mixed_precision
from sceneadapt.methods.base import Losses, Method
from sceneadapt.metrics import Scores
from sceneadapt.optimisation import (
    create_optimiser,
    optimiser_tensors,
    rate_factor,
    restore_optimiser,
)
from sceneadapt.prediction import Predictor
from sceneadapt.runs import Run, read_tensors, with_prefix, write_tensors
from sceneadapt.streams import Batches, Crops, to_device

log = logging.getLogger(__name__)

_LOG_EVERY = 10  # steps; losses stay on the device in between, so the GPU never waits
_CHECKPOINT_EVERY = 500  # steps at most; short runs get ten checkpoints


class Loop:
    def __init__(
        self, run: Run, method: Method, validation: Sequence[Dataset], hardware: Hardware
    ) -> None:
        self.run, self.settings, self.hardware = run, run.settings, hardware
        self.method = method.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = [create_optimiser(method.segmenter, run.settings), *method.optimisers()]
        self.rates = [[group["lr"] for group in each.param_groups] for each in self.optimisers]
        needs_scaling = low_precision(hardware.device) == torch.float16
        self.scaler = torch.GradScaler(hardware.device.type, enabled=needs_scaling)
        frames = 500 if hardware.is_cuda else 24
        self.validation = [part.subset(spread(len(part), frames)) for part in validation]
        self.best: dict[str, Tensor] = {}
        self.best_miou = -1.0
        self.saved_step = 0

    def train(self, workers: int | None, progress: Progress, began: float) -> None:
        """`began` is the monotonic time at which the method began to prepare."""
        settings = self.settings
        torch.backends.cudnn.benchmark = True
        started = began - self._resume()
        checkpoint_every = min(_CHECKPOINT_EVERY, _LOG_EVERY * math.ceil(settings.steps / 100))
        parts = range(1, settings.validations + 1) if self.validation else ()
        validate_at = {math.ceil(settings.steps * n / settings.validations) for n in parts}
        recent: list[Losses] = []
        self.method.train()
        for step, batch in enumerate(self._batches(workers), start=self.saved_step):
            recent.append(self._step(step, batch))
            done = step + 1
            if done % _LOG_EVERY == 0 or done == settings.steps or done in validate_at:
                entry = self._mean_losses(recent, done)
                recent.clear()
                if done in validate_at:
                    entry["miou"] = self._validate(done)
                self._log({"step": done, "seconds": round(time.monotonic() - started, 2), **entry})
            if done % checkpoint_every == 0 and done < settings.steps:
                self._checkpoint(done)
            progress("Training", done, settings.steps)
        self._settle(settings.steps)
        if self.hardware.is_main:
            write_tensors(
                self.run.folder / runs.WEIGHTS, self.best or self.method.segmenter.state_dict()
            )
            (self.run.folder / runs.CHECKPOINT).unlink(missing_ok=True)
        self.hardware.gather(None)  # no process returns before the weights are there

    def _step(self, step: int, loaded: dict[str, Crops]) -> Losses:
        seed = np.random.SeedSequence([self.settings.seed, step, self.hardware.rank])
        torch.manual_seed(int(seed.generate_state(1)[0]))
        for optimiser, rates in zip(self.optimisers, self.rates, strict=True):
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * rate_factor(step, self.settings)

        batch = {name: to_device(crops, self.hardware.device) for name, crops in loaded.items()}
        jittered = jitter_colours(batch["source"].images, self.settings.colour_jitter)
        batch["source"] = batch["source"]._replace(images=jittered)
        with mixed_precision(self.hardware.device):
            losses = self.method.losses(batch, step)
        self.scaler.scale(torch.stack([loss.float() for loss in losses.values()]).sum()).backward()
        # Averaged by hand: DistributedDataParallel cannot follow networks that are called several
        # times in a step, or frozen for part of it.
        self.hardware.average(w.grad for w in self.method.parameters() if w.grad is not None)
        for optimiser in self.optimisers:
            weights = (weight for group in optimiser.param_groups for weight in group["params"])
            if any(weight.grad is not None for weight in weights):  # the scaler insists on some
                self.scaler.step(optimiser)
        self.scaler.update()
        self.method.zero_grad()
        with torch.no_grad():
            self.method.after_step(step)
        return {name: loss.detach().float() for name, loss in losses.items()}

    def _batches(self, workers: int | None) -> Iterator[dict[str, Crops]]:
        hardware = self.hardware
        if workers is None:  # on a CPU, the cores are better spent on the network
            cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
            workers = min(12, cores) if hardware.is_cuda else 0
        loader = DataLoader(
            Batches(self.method.streams(), self.settings, hardware.rank, hardware.processes),
            batch_size=None,
            sampler=range(self.saved_step, self.settings.steps),
            num_workers=workers,
            pin_memory=hardware.is_cuda,
            worker_init_fn=_one_thread,
        )
        return iter(loader)

    def _mean_losses(self, recent: list[Losses], done: int) -> dict[str, float]:
        means = {}
        for name in dict.fromkeys(name for losses in recent for name in losses):
            mean = torch.stack([losses[name] for losses in recent if name in losses]).mean()
            means[name] = self.hardware.add_up(mean).item() / self.hardware.processes
            if not math.isfinite(means[name]):
                self._diverged(f"The {name} loss is {means[name]}", done)
        return means

    def _validate(self, done: int) -> float:
        self._settle(done)
        segmenter, taxonomy = self.method.segmenter, self.run.taxonomy
        predict = Predictor(segmenter.eval(), taxonomy, self.settings.short_side)
        confusions = [score(predict, part, self.hardware)[0].confusion for part in self.validation]
        self.method.train()
        miou = Scores(taxonomy, np.sum(confusions, axis=0)).miou
        log.info(f"Step {done}: mIoU {miou:.3f} on validation frames of the labelled data.")
        if self.settings.keep == "best" and miou > self.best_miou:
            self.best_miou = miou
            self.best = {name: value.clone() for name, value in segmenter.state_dict().items()}
        return miou

    def _settle(self, done: int) -> None:
        """Give all processes the same BatchNorm statistics, and check that the state is sound."""
        self.hardware.average(b for b in self.method.buffers() if b.is_floating_point())
        if not all(tensor.isfinite().all() for tensor in self.method.state_dict().values()):
            self._diverged("The weights are not finite", done)

    def _diverged(self, finding: str, done: int) -> NoReturn:
        kept = (
            f"The checkpoint of step {self.saved_step} is kept"
            if self.saved_step
            else "No checkpoint was due yet"
        )
        raise SceneAdaptError(
            f"{finding} by step {done}, so training stopped. {kept} in {self.run.folder}. "
            f"Try a lower --learning-rate than {self.settings.learning_rate:g}."
        )

    def _log(self, entry: dict[str, float]) -> None:
        if self.hardware.is_main:
            with (self.run.folder / runs.LOG).open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")

    def _checkpoint(self, done: int) -> None:
        self._settle(done)
        groups = {"method": self.method.state_dict(), "best": self.best}
        groups |= {
            f"optimiser{n}": optimiser_tensors(each) for n, each in enumerate(self.optimisers)
        }
        tensors = {
            f"{group}.{name}": value for group in groups for name, value in groups[group].items()
        }
        tensors["step"] = torch.tensor(done)
        tensors["best_miou"] = torch.tensor(self.best_miou, dtype=torch.float64)
        if self.hardware.is_main:
            write_tensors(self.run.folder / runs.CHECKPOINT, tensors)
        self.saved_step = done

    def _resume(self) -> float:
        """Restore the last checkpoint, if any, and return the seconds that it had taken."""
        if (self.run.folder / runs.CHECKPOINT).exists():
            tensors = read_tensors(self.run.folder / runs.CHECKPOINT)
            self.method.load_state_dict(with_prefix(tensors, "method."))
            for n, optimiser in enumerate(self.optimisers):
                restore_optimiser(optimiser, with_prefix(tensors, f"optimiser{n}."))
            self.best, self.best_miou = with_prefix(tensors, "best."), tensors["best_miou"].item()
            self.saved_step = int(tensors["step"])
            log.info(f"Carrying on from step {self.saved_step}.")
        kept = [entry for entry in self.run.log() if entry["step"] <= self.saved_step]
        if self.hardware.is_main:
            write_text(self.run.folder / runs.LOG, "".join(json.dumps(e) + "\n" for e in kept))
        return kept[-1]["seconds"] if kept else 0.0


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
