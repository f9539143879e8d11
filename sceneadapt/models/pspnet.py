"""PSPNet (Zhao et al., 2017) at output stride 8."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sceneadapt.models.segmenter import PooledBranch, Segmenter, auxiliary_head, convolution

_BINS = (1, 2, 3, 6)


class PSPNet(Segmenter):
    default_backbone = "resnet50"
    backbone_options: ClassVar = {"features_only": True, "out_indices": (3, 4), "output_stride": 8}
    auxiliary_weight = 0.4

    def __init__(self, backbone: Any, classes: int) -> None:
        earlier, last = backbone.feature_info.channels()
        width = last // len(_BINS)  # 512 on ResNet-50 and deeper, as published
        super().__init__(backbone, width, classes)
        self.pyramid = nn.ModuleList(PooledBranch(last, width, bins) for bins in _BINS)
        self.head = nn.Sequential(convolution(last + width * len(_BINS), width), nn.Dropout2d(0.1))
        self.auxiliary_head = auxiliary_head(earlier, classes)

    def decode(self, stages: list[Tensor]) -> Tensor:
        pooled = [branch(stages[-1]) for branch in self.pyramid]
        features: Tensor = self.head(torch.cat([stages[-1], *pooled], dim=1))
        return features
