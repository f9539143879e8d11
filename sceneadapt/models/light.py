"""A network for CPUs: a ResNet without its last stage, and a narrow top-down decoder."""

from typing import Any, ClassVar

from torch import Tensor, nn

from sceneadapt.models.segmenter import Segmenter, convolution, resize


class Light(Segmenter):
    default_backbone = "resnet18"
    backbone_options: ClassVar = {"features_only": True, "out_indices": (0, 1, 2, 3)}

    def __init__(self, backbone: Any, classes: int) -> None:
        super().__init__(backbone, 32, classes)
        half, quarter, eighth, sixteenth = backbone.feature_info.channels()
        self.context = nn.Sequential(convolution(sixteenth, 96, 1), convolution(96, 96, dilation=2))
        self.laterals = nn.ModuleList(
            [convolution(eighth, 96, 1), convolution(quarter, 64, 1), convolution(half, 32, 1)]
        )
        self.blends = nn.ModuleList([convolution(96, 64), convolution(64, 32), nn.Identity()])

    def decode(self, stages: list[Tensor]) -> Tensor:
        features: Tensor = self.context(stages[-1])
        for stage, lateral, blend in zip(stages[-2::-1], self.laterals, self.blends, strict=True):
            features = blend(resize(features, stage.shape[2:]) + lateral(stage))
        return features
