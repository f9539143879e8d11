"""From an image of any size to a label of the same size."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sa_datasets.sample import Pixels
from sa_datasets.taxonomies import Taxonomy
from sceneadapt.frames import working_size
from sceneadapt.hardware import mixed_precision
from sceneadapt.models.segmenter import Segmenter, resize
from sceneadapt.streams import as_input


@dataclass(frozen=True)
class Predictor:
    """Call it with (H, W, 3) uint8 RGB for (H, W) class ids. The network must be in eval mode."""

    segmenter: Segmenter
    taxonomy: Taxonomy
    short_side: int

    @torch.no_grad()
    def __call__(self, image: Pixels) -> Pixels:
        return best_classes(self.scores(image), image.shape[:2]).cpu().numpy()

    @torch.no_grad()
    def scores(self, image: Pixels) -> Tensor:
        """(classes, h, w) before softmax, at the working size."""
        device = self.segmenter.mean.device
        pixels = torch.from_numpy(np.require(image, requirements=["C", "W"])).to(device)
        size = working_size(image.shape[0], image.shape[1], self.short_side)
        scaled = as_input(pixels[None])
        if size != image.shape[:2]:
            scaled = F.interpolate(scaled, size, mode="bilinear", antialias=True)
        with mixed_precision(device):
            if max(size) <= self.segmenter.tile:
                return torch.as_tensor(self.segmenter(scaled).scores[0], dtype=torch.float32)
            total = scaled.new_zeros(len(self.taxonomy), *size)
            visits = scaled.new_zeros(size)
            for rows, columns in product(*(_tiles(side, self.segmenter.tile) for side in size)):
                total[:, rows, columns] += self.segmenter(scaled[..., rows, columns]).scores[0]
                visits[rows, columns] += 1
        return total / visits


def best_classes(scores: Tensor, size: tuple[int, ...]) -> Tensor:
    """The argmax of (classes, h, w) scores at `size`.

    Classes are enlarged one at a time: all 65 of Mapillary at 16 megapixels would take 4 GB.
    """
    label = torch.zeros(size, dtype=torch.uint8, device=scores.device)
    best = torch.full(size, -torch.inf, device=scores.device)
    for number, plane in enumerate(scores.contiguous()):
        if plane.shape != size:
            plane = resize(plane[None, None], size)[0, 0]
        # Later classes have higher numbers, so a maximum overwrites, and faster than a masked fill.
        torch.maximum(label, (plane > best).view(torch.uint8) * number, out=label)
        torch.maximum(best, plane, out=best)
    return label


def _tiles(length: int, tile: int) -> list[slice]:
    """Spans of at most `tile` that cover `length` and overlap by at least an eighth."""
    count = 1 + max(0, -(-(length - tile) // (tile * 7 // 8)))
    starts = np.linspace(0, max(0, length - tile), count).round().astype(int).tolist()
    return [slice(start, start + tile) for start in starts]
