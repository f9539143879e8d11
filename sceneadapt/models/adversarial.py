"""The generators and discriminators that adversarial methods train beside the segmenter."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sceneadapt.models.segmenter import resize


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = self.layers(maps)
        return maps + change


class ResNetGenerator(nn.Module):
    """Johnson et al. (2016), as CycleGAN builds it. Draws RGB in [-1, 1] at the input's size."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        wide = 4 * width

        def reflected(inputs: int, outputs: int, kernel: int) -> nn.Module:
            return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect")

        super().__init__()
        self.layers = nn.Sequential(
            _normed(reflected(inputs, width, 7)),
            _normed(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1)),
            _normed(nn.Conv2d(2 * width, wide, 3, stride=2, padding=1)),
            *(
                Residual(
                    _normed(reflected(wide, wide, 3)),
                    reflected(wide, wide, 3),
                    _instance_norm(wide),
                )
                for _ in range(blocks)
            ),
            _normed(_doubling(wide, 2 * width, 3)),
            _normed(_doubling(2 * width, width, 3)),
            reflected(width, 3, 7),
            nn.Tanh(),
        )
        self.apply(_initialise)

    def forward(self, scores: Tensor) -> Tensor:
        drawn: Tensor = self.layers(scores)  # its sides are rounded up to multiples of 4
        return drawn[..., : scores.shape[2], : scores.shape[3]]


class PatchGAN(nn.Sequential):
    """Isola et al. (2017): one logit for each 70x70 patch of an image."""

    def __init__(self, width: int) -> None:
        super().__init__(
            nn.Conv2d(3, width, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            *(
                _normed(nn.Conv2d(n * width, 2 * n * width, 4, stride, padding=1), slope=0.2)
                for n, stride in ((1, 2), (2, 2), (4, 1))
            ),
            nn.Conv2d(8 * width, 1, 4, padding=1),
        )
        self.apply(_initialise)


class OutputDiscriminator(nn.Sequential):
    """Tsai et al. (2018): tells the domain of a softmax map."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        for inputs, outputs in pairwise([classes, width, 2 * width, 4 * width, 8 * width, 1]):
            self.extend([nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.LeakyReLU(0.2)])
        del self[-1]


class FeatureGenerator(nn.Module):
    """Sankaranarayanan et al. (2018): draws RGB in [0, 1] from the segmenter's features."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _normed(nn.Conv2d(inputs, 4 * width, 3, padding=1)),
            _dropout_block(4 * width),
            _normed(_doubling(4 * width, 2 * width, 5)),
            _dropout_block(2 * width),
            _normed(_doubling(2 * width, width, 5)),
            _dropout_block(width),
            nn.ConvTranspose2d(width, 3, 8, stride=2, padding=3),
            nn.Sigmoid(),
        )
        self.apply(_initialise)

    def forward(self, features: Tensor, size: Sequence[int]) -> Tensor:
        eighth = F.adaptive_avg_pool2d(features, (size[0] // 8, size[1] // 8))
        return resize(self.layers(eighth), size)


class DomainCritic(nn.Module):
    """LSD's discriminator: domain and realness (4 logits), and the classes, for each patch."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(_normed(nn.Conv2d(3, width, 4, stride=2, padding=1), slope=0.2))
        for stage in range(3):
            self.trunk.extend([nn.MaxPool2d(2)] if stage else [])
            self.trunk.extend(_dropout_block(width, slope=0.2) for _ in range(2))
        self.domain = nn.Conv2d(width, 4, 3, padding=1)
        self.semantic = nn.Conv2d(width, classes, 3, padding=1)
        self.apply(_initialise)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.trunk(images)
        return self.domain(maps), self.semantic(maps)


def verdict_loss(logits: Tensor, wanted: bool) -> Tensor:
    """The GAN loss in its log form."""
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, wanted))


def _instance_norm(channels: int) -> nn.Module:
    # The same arithmetic as InstanceNorm2d, which would copy channels-last maps on every call.
    return nn.GroupNorm(channels, channels, affine=False)


def _normed(layer: nn.Module, slope: float = 0.0) -> nn.Sequential:
    return nn.Sequential(
        layer, _instance_norm(len(layer.get_parameter("bias"))), nn.LeakyReLU(slope)
    )


def _doubling(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, kernel, 2, padding=kernel // 2, output_padding=1)


def _dropout_block(width: int, slope: float = 0.0) -> nn.Module:
    return Residual(_normed(nn.Conv2d(width, width, 3, padding=1), slope), nn.Dropout2d(0.5))


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(layer.weight, std=0.02)
        nn.init.zeros_(layer.get_parameter("bias"))
