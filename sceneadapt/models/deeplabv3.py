"""DeepLabV3 (Chen et al., 2017) at output stride 8."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sceneadapt.models.segmenter import PooledBranch, Segmenter, auxiliary_head, convolution

_WIDTH = 256


class DeepLabV3(Segmenter):
    default_backbone = "resnet50"
    backbone_options: ClassVar = {"features_only": True, "out_indices": (3, 4), "output_stride": 8}
    auxiliary_weight = 0.5

    def __init__(self, backbone: Any, classes: int) -> None:
        super().__init__(backbone, _WIDTH, classes)
        earlier, last = backbone.feature_info.channels()
        dilated = [convolution(last, _WIDTH, dilation=rate) for rate in (12, 24, 36)]
        self.branches = nn.ModuleList(
            [convolution(last, _WIDTH, 1), *dilated, PooledBranch(last, _WIDTH, bins=1)]
        )
        self.head = nn.Sequential(
            convolution(_WIDTH * len(self.branches), _WIDTH, 1),
            nn.Dropout(0.5),
            convolution(_WIDTH, _WIDTH),
        )
        self.auxiliary_head = auxiliary_head(earlier, classes)

    def decode(self, stages: list[Tensor]) -> Tensor:
        features: Tensor = self.head(torch.cat([branch(stages[-1]) for branch in self.branches], 1))
        return features
