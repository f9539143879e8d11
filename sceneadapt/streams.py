"""Endless seeded crops. A batch is a function of the seed and the step, and of nothing else."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from sa_datasets.sample import Window
from sceneadapt.frames import Frames, resize_image, resize_label, working_size
from sceneadapt.settings import Settings

_RARE_CLASS_TEMPERATURE = 0.01  # as in DAFormer


class Crops(NamedTuple):
    images: Tensor  # (B, 3, crop, crop) RGB in [0, 1]
    labels: Tensor  # (B, crop, crop) int64; IGNORE where unknown
    frames: Tensor  # (B,) the position of each crop's frame in its dataset
    boxes: Tensor  # (B, 2, 3) from crop to frame, both spanning -1 to 1, as `affine_grid` takes it

    def cut(self, maps: Tensor) -> Tensor:
        """From maps (B, C, h, w) that cover the frames, the parts under the crops."""
        grid = F.affine_grid(self.boxes, list(self.images.shape), align_corners=False)
        return F.grid_sample(maps, grid, padding_mode="border", align_corners=False)


type Batch = Mapping[str, Crops]


@dataclass(frozen=True)
class Stream:
    """Frames of one domain, in a new order each epoch."""

    parts: Sequence[Frames]
    mix: Sequence[int] = ()  # frames from each part in turn; empty draws all frames alike
    rare_classes: float = 0.0  # share of crops that are aimed at a rare class

    def crop(self, number: int, salt: int, settings: Settings) -> tuple[Any, ...]:
        """The stream's `number`th crop, as the fields of `Crops`."""
        random = default_rng([settings.seed, salt, 0, number])
        frames, position = self._in_order(number, settings.seed, salt)
        aim = None
        if random.random() < self.rare_classes:
            position, aim = self._rare_pixel(frames, random) or (position, None)
        height, width = frames.sizes[position].tolist()
        window = _random_window(height, width, aim, settings, random)
        image, label = frames.read(position, window)
        size = (settings.crop, settings.crop)
        image, label = resize_image(image, size), resize_label(label, size)
        way = -1 if random.random() < 0.5 else 1  # mirrored, or not
        box = [
            [way * window.width / width, 0, (2 * window.left + window.width) / width - 1],
            [0, window.height / height, (2 * window.top + window.height) / height - 1],
        ]
        return image[:, ::way], label[:, ::way], position, np.array(box, np.float32)

    def _in_order(self, number: int, seed: int, salt: int) -> tuple[Frames, int]:
        if self.mix:
            rounds, turn = divmod(number, len(self._turns))
            part, earlier = self._turns[turn]
            frames = self.parts[part]
            epoch, place = divmod(rounds * self.mix[part] + earlier, len(frames))
            return frames, int(_order(len(frames), seed, salt, 1 + part, epoch)[place])
        starts = np.cumsum([0, *map(len, self.parts)])
        epoch, place = divmod(number, int(starts[-1]))
        drawn = _order(int(starts[-1]), seed, salt, 1, epoch)[place]
        part = int(np.searchsorted(starts, drawn, side="right")) - 1
        return self.parts[part], int(drawn - starts[part])

    @cached_property
    def _turns(self) -> list[tuple[int, int]]:
        """One round of `mix`, evenly interleaved: the part, and how often it came before."""
        turns = [(part, n) for part, count in enumerate(self.mix) for n in range(count)]
        return sorted(turns, key=lambda turn: (turn[1] + 0.5) / self.mix[turn[0]])

    @cached_property
    def _class_chances(self) -> dict[Frames, NDArray[np.float64]]:
        chances = {}
        for frames in self.parts:
            totals = frames.dataset.class_counts.sum(axis=0)
            if totals.any():
                weights = np.exp(-totals / totals.sum() / _RARE_CLASS_TEMPERATURE) * (totals > 0)
                chances[frames] = weights / weights.sum()
        return chances

    def _rare_pixel(self, frames: Frames, random: Generator) -> tuple[int, tuple[int, int]] | None:
        """A frame with a rare class, by the shards' class counts, and a pixel of that class."""
        chances = self._class_chances.get(frames)
        if chances is None:
            return None
        wanted = random.choice(len(chances), p=chances)
        appeal = np.sqrt(frames.dataset.class_counts[:, wanted])
        position = int(random.choice(len(frames), p=appeal / appeal.sum()))
        pixel = random.choice(np.flatnonzero(frames.dataset.read_label(position) == wanted))
        return position, divmod(int(pixel), int(frames.sizes[position, 1]))


@dataclass(frozen=True)
class Batches(torch.utils.data.Dataset[dict[str, Crops]]):
    """Indexed by step. Crops are still uint8, which is a quarter of the bytes to move."""

    streams: Mapping[str, Stream]
    settings: Settings
    rank: int = 0
    processes: int = 1

    def __getitem__(self, step: int) -> dict[str, Crops]:
        size = self.settings.batch_size
        first = (step * self.processes + self.rank) * size
        batch = {}
        for name, stream in self.streams.items():
            salt = zlib.crc32(name.encode())
            crops = [stream.crop(first + slot, salt, self.settings) for slot in range(size)]
            batch[name] = Crops(
                *(torch.from_numpy(np.stack(side)) for side in zip(*crops, strict=True))
            )
        return batch


def to_device(crops: Crops, device: torch.device) -> Crops:
    images, labels, frames, boxes = (field.to(device, non_blocking=True) for field in crops)
    return Crops(as_input(images), labels.long(), frames, boxes)


def as_input(images: Tensor) -> Tensor:
    """(B, H, W, 3) uint8 as a network's input, which is then channels-last in memory."""
    return images.permute(0, 3, 1, 2).float() / 255


def _random_window(
    height: int, width: int, aim: tuple[int, int] | None, settings: Settings, random: Generator
) -> Window:
    """The square of the stored frame that a crop shows, so that nothing else is decoded."""
    scale = working_size(height, width, settings.short_side)[0] / height
    scale *= settings.scale_jitter ** random.uniform(-1, 1)
    side = max(1, min(round(settings.crop / scale), height, width))
    if aim is None:
        # Reaching past the borders and then moving back shows them nearly as often as the middle.
        corner = [
            random.integers(-side // 4, length - side * 3 // 4 + 1) for length in (height, width)
        ]
    else:
        corner = [along - random.integers(side // 4, side * 3 // 4 + 1) for along in aim]
    top, left = np.clip(corner, 0, (height - side, width - side)).tolist()
    return Window(top, left, side, side)


@lru_cache(maxsize=32)
def _order(length: int, *seed: int) -> NDArray[np.int64]:
    return default_rng(seed).permutation(length)
