"""Training on a GPU, beside the same network in a plain float32 loop over a PNG folder.

Both see GTA5 crops of the same size, through as many loader workers. To try the script without a
GPU, add `--device cpu --model light --crop 64 --batch-size 2 --steps 2 --warm-up 1`.
"""

import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import samples as real
import torch
from timing import ms, print_table
from torch.nn import functional as F
from torch.utils.data import DataLoader

from sa_datasets import IGNORE, open_dataset
from sa_datasets.processes import usable_cores
from sceneadapt import train
from sceneadapt.loop import Loop
from sceneadapt.models import create_model
from sceneadapt.settings import GPU_DEFAULTS, Settings
from sceneadapt.streams import Batches, Stream

FRAMES = 30


class Enough(Exception):
    """Ends a run. Asking for few steps would not do, since short runs checkpoint more often."""


class Stopwatch:
    """Times the steps that follow a warm-up, by handing out their batches."""

    def __init__(self, device: str, warm_up: int, steps: int) -> None:
        self.device, self.warm_up, self.steps = device, warm_up, steps
        self.elapsed = self.waiting = 0.0

    def watch(self, loader: Iterable[Any]) -> Iterator[Any]:
        batches = iter(loader)
        for _ in range(self.warm_up):
            yield next(batches)
        start = self._when_idle()
        for _ in range(self.steps):
            asked = time.perf_counter()
            batch = next(batches)
            self.waiting += time.perf_counter() - asked  # at most: the GPU may have work queued
            yield batch
        self.elapsed = self._when_idle() - start
        raise Enough

    def _when_idle(self) -> float:
        torch.get_device_module(self.device).synchronize()
        return time.perf_counter()


def plain_loop(
    frames: real.FolderFrames, settings: Settings, workers: int, watch: Stopwatch
) -> None:
    torch.backends.cudnn.benchmark = True
    network = create_model(settings.model, len(frames.dataset.taxonomy), "none").to(watch.device)
    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate)
    loader = DataLoader(
        Batches({"source": Stream([frames])}, settings),
        batch_size=None,
        sampler=range(settings.steps),
        num_workers=workers,
        pin_memory=watch.device != "cpu",
    )
    for batch in watch.watch(loader):
        images, labels = (tensor.to(watch.device) for tensor in batch["source"][:2])
        output, labels = network(images.permute(0, 3, 1, 2).contiguous() / 255), labels.long()
        loss = F.cross_entropy(output.scores, labels, ignore_index=IGNORE)
        if output.auxiliary is not None:
            auxiliary = F.cross_entropy(output.auxiliary, labels, ignore_index=IGNORE)
            loss = loss + network.auxiliary_weight * auxiliary
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def our_loop(folder: Path, given: dict[str, Any], workers: int, watch: Stopwatch) -> None:
    batches = Loop._batches
    with patch.object(Loop, "_batches", lambda *arguments: watch.watch(batches(*arguments))):
        train(folder, folder.with_name("run"), device=watch.device, workers=workers, **given)


def main() -> None:
    parser = real.parser_with_samples(__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--model", default=GPU_DEFAULTS["model"])
    parser.add_argument("--crop", type=int, default=GPU_DEFAULTS["crop"])
    parser.add_argument("--batch-size", type=int, default=GPU_DEFAULTS["batch_size"])
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--warm-up", type=int, default=40, help="steps; they drain the prefetch")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        print("\nTraining on a GPU: not measured, since this machine has no CUDA device.")
        return
    given = GPU_DEFAULTS | {"weights": "none", "taxonomy": "cityscapes19"}
    given |= {name: vars(options)[name] for name in ("model", "crop", "batch_size")}
    plain, ours = (Stopwatch(options.device, options.warm_up, options.steps) for _ in range(2))
    workers = min(12, usable_cores())
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as root:
        pairs = real.with_grey_labels(real.GTA5.pairs(options.samples), Path(root, "labels"))
        folder = real.GTA5.write(Path(root, "gta5"), list(map(real.load, pairs)), FRAMES)
        dataset = open_dataset(folder, taxonomy="cityscapes19")
        frames = real.FolderFrames(dataset, pairs, real.with_pillow)
        with suppress(Enough):
            plain_loop(frames, Settings((str(folder),), **given), workers, plain)
        with suppress(Enough):
            our_loop(folder, given, workers, ours)
    device = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print_table(
        f"Training {options.model} on {device}: {options.batch_size} crops of {options.crop} "
        f"pixels a step, {workers} loader workers.",
        ["Loop", "A step", "Waiting for data", "Speed"],
        [
            (
                name,
                ms(watch.elapsed / watch.steps),
                f"{watch.waiting / watch.elapsed:.1%}",
                f"{plain.elapsed / watch.elapsed:.2f}x",
            )
            for name, watch in {"Plain float32, PNG folder": plain, "`sa-train`": ours}.items()
        ],
    )


if __name__ == "__main__":
    main()
