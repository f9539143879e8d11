"""What a method supplies to the one training loop."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sa_datasets import IGNORE, SceneAdaptError
from sceneadapt.frames import Frames
from sceneadapt.models import Output, Segmenter
from sceneadapt.streams import Batch, Stream
from sceneadapt.task import Task

type Losses = dict[str, Tensor]

_HEAVIEST_CLASS = 20  # times the lightest; a class with a few stray pixels must not take over


class Method(nn.Module):
    """Supervised training. Subclasses add streams, networks and losses.

    Every submodule and buffer is checkpointed. Draw random numbers from torch's global generator,
    which the loop seeds anew for each step.
    """

    target_use: ClassVar[Literal["none", "images", "labels"]] = "images"
    defaults: ClassVar[Mapping[str, float]] = {}  # the options, which users change with --set
    cpu_defaults: ClassVar[Mapping[str, float]] = {}  # where those would be too slow on a CPU

    class_weights: Tensor

    def __init__(self, segmenter: Segmenter, task: Task) -> None:
        super().__init__()
        self.segmenter = segmenter
        self.task = task
        self.options = task.settings.options
        pixels = torch.from_numpy(sum(d.class_counts.sum(axis=0) for d in task.labelled)).double()
        weights = (pixels.max() / pixels) ** task.settings.class_balance
        self.register_buffer("class_weights", weights.clamp(max=_HEAVIEST_CLASS).float())

    def streams(self) -> dict[str, Stream]:
        """What a batch holds, by name."""
        streams = {"source": Stream(list(map(Frames, self.task.labelled)), self.task.settings.mix)}
        if self.target_use == "images":
            streams["target"] = Stream([Frames(self.task.target)])
        return streams

    def losses(self, batch: Batch, step: int) -> Losses:
        """Named terms. The loop takes the gradient of their sum, then steps every optimiser."""
        source = batch["source"]
        return {"semantic": self.semantic_loss(self.segmenter(source.images), source.labels)}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """For the method's own networks. The loop makes the segmenter's, and schedules all."""
        return []

    def after_step(self, step: int) -> None:
        """Called without gradients, once the optimisers have stepped."""

    def count(self, option: str) -> int:
        """An option that counts something of which there must be at least one."""
        if self.options[option] < 1:
            raise SceneAdaptError(
                f"The option {option} is {self.options[option]:g}. Give 1 or more."
            )
        return int(self.options[option])

    def semantic_loss(self, output: Output, labels: Tensor, trust: Tensor | None = None) -> Tensor:
        """Class-weighted cross-entropy, of both heads. `trust` (B, H, W) scales each pixel's."""
        weight_of = F.pad(self.class_weights, (0, IGNORE + 1 - len(self.class_weights)))
        weights = weight_of[labels]
        total = weights.sum().clamp(min=1)  # a crop may hold nothing but ignored pixels
        weights = (weights if trust is None else weights * trust) / total

        def loss(scores: Tensor) -> Tensor:
            pixels = F.cross_entropy(scores, labels, ignore_index=IGNORE, reduction="none")
            return (pixels * weights).sum()

        if output.auxiliary is None:
            return loss(output.scores)
        return loss(output.scores) + self.segmenter.auxiliary_weight * loss(output.auxiliary)


@contextmanager
def frozen(*networks: nn.Module) -> Iterator[None]:
    """Gradients pass through what these networks compute in the block, but do not reach them."""
    for network in networks:
        network.requires_grad_(False)
    torch.clear_autocast_cache()  # type: ignore[attr-defined, unused-ignore]
    yield
    for network in networks:
        network.requires_grad_(True)
