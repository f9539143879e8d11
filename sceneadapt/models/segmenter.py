"""What every network has in common, and the layers that several of them use."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Output(NamedTuple):
    scores: Tensor  # (B, classes, H, W) before softmax, at the size of the input
    features: Tensor  # (B, feature_channels, h, w) that the classifier saw
    auxiliary: Tensor | None  # as `scores`, from an earlier stage; in training only


class Segmenter(nn.Module):
    """Maps RGB in [0, 1], (B, 3, H, W) of any size, to class scores. Subclasses supply `decode`."""

    default_backbone: ClassVar[str]
    backbone_options: ClassVar[dict[str, object]]  # for timm.create_model
    backbone_rate: ClassVar[float] = 0.3  # of the head's learning rate, by default
    auxiliary_weight: ClassVar[float] = 0.0
    tile: ClassVar[int] = 2048  # the longest side that is predicted in one pass

    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: nn.Module, feature_channels: int, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.feature_channels = feature_channels
        self.classifier = nn.Conv2d(feature_channels, classes, 1)
        self.auxiliary_head: nn.Module | None = None  # reads the last stage but one
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1))

    def encode(self, images: Tensor) -> list[Tensor]:
        """The backbone's stages, finest first."""
        return list(self.backbone((images - self.mean) / self.deviation))

    def decode(self, stages: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Output:
        stages = self.encode(images)
        features = self.decode(stages)
        auxiliary = None
        if self.training and self.auxiliary_head is not None:
            auxiliary = resize(self.auxiliary_head(stages[-2]), images.shape[2:])
        return Output(resize(self.classifier(features), images.shape[2:]), features, auxiliary)


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    return F.interpolate(maps, size=tuple(size), mode="bilinear", align_corners=False)


def convolution(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def auxiliary_head(inputs: int, classes: int) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, 256), nn.Dropout2d(0.1), nn.Conv2d(256, classes, 1))


class PooledBranch(nn.Module):
    """Context from the averages of a grid of bins, spread back over the map."""

    def __init__(self, inputs: int, outputs: int, bins: int) -> None:
        super().__init__()
        self.bins = bins
        # BatchNorm cannot normalise the single value that one bin of a batch of 1 gives.
        self.project = nn.Sequential(
            nn.Conv2d(inputs, outputs, 1, bias=False), nn.GroupNorm(1, outputs), nn.ReLU()
        )

    def forward(self, maps: Tensor) -> Tensor:
        # Both ways are one product with a (bins², cells) matrix. ONNX has no adaptive pooling for
        # an unknown size, and on a GPU the gradient of so great an enlargement is slow.
        size, grid = maps.shape[2:], (self.bins, self.bins)
        down, across = (self._averages(length, maps) for length in size)
        pooling = (down[:, None, :, None] * across[None, :, None, :]).flatten(2).flatten(0, 1)
        one_bin_each = torch.eye(self.bins**2, device=maps.device).unflatten(1, grid)
        spreading = resize(one_bin_each[None], size)[0].flatten(1)
        pooled = pooling.expand(maps.shape[0], -1, -1).bmm(maps.flatten(2).mT).mT.unflatten(2, grid)
        projected = self.project(pooled).flatten(2).mT
        spread = spreading.T.expand(maps.shape[0], -1, -1).bmm(projected)
        return torch.unflatten(spread, 1, size).permute(0, 3, 1, 2)

    def _averages(self, length: int, like: Tensor) -> Tensor:
        """(bins, length): each row averages the cells that its bin touches."""
        cell = torch.arange(length, device=like.device)
        number = torch.arange(self.bins, device=like.device)[:, None]
        inside = ((cell + 1) * self.bins > number * length) & (
            cell * self.bins < (number + 1) * length
        )
        return inside.to(like.dtype) / inside.sum(1, keepdim=True)
