"""DINOv2 (Oquab et al., 2023) with a small head over four of its layers."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from sceneadapt.models.segmenter import Segmenter, convolution, resize

PATCH = 14
_WIDTH = 128
_LAYERS = 4


class DINOv2(Segmenter):
    default_backbone = "vit_small_patch14_dinov2"
    backbone_options: ClassVar = {"dynamic_img_size": True}
    backbone_rate = 0.01  # faster, and it forgets what makes it robust
    tile = 1036  # attention grows with the square of the area

    def __init__(self, backbone: Any, classes: int) -> None:
        super().__init__(backbone, _WIDTH, classes)
        self.fuse = convolution(backbone.num_features * _LAYERS, _WIDTH, 1)
        self.refine = convolution(_WIDTH, _WIDTH)

    def encode(self, images: Tensor) -> list[Tensor]:
        vit: Any = self.backbone
        rows, columns = ((side + PATCH - 1) // PATCH for side in images.shape[2:])
        images = resize((images - self.mean) / self.deviation, (rows * PATCH, columns * PATCH))
        # timm's own path fixes the number of patches when exported, so the embedding is done here.
        learnt = vit.pos_embed[:, -vit.patch_embed.num_patches :]
        grid = learnt.unflatten(1, vit.patch_embed.grid_size).permute(0, 3, 1, 2)
        positions = F.interpolate(grid, (rows, columns), mode="bicubic")
        patches = (vit.patch_embed.proj(images) + positions).flatten(2).transpose(1, 2)
        prefix = vit.cls_token + (0 if vit.no_embed_class else vit.pos_embed[:, :1])
        if vit.reg_token is not None:
            prefix = torch.cat([prefix, vit.reg_token], 1)
        tokens = torch.cat([prefix.expand(images.shape[0], -1, -1), patches], 1)
        stages = []
        for depth, block in enumerate(vit.blocks, start=1):
            tokens = block(tokens)
            if depth % (len(vit.blocks) // _LAYERS) == 0:
                maps = vit.norm(tokens[:, prefix.shape[1] :]).transpose(1, 2)
                stages.append(maps.unflatten(2, (rows, columns)))
        return stages

    def decode(self, stages: list[Tensor]) -> Tensor:
        fused = self.fuse(torch.cat(stages, dim=1))
        features: Tensor = self.refine(resize(fused, [2 * side for side in fused.shape[2:]]))
        return features
