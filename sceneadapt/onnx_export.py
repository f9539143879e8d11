"""A run as one ONNX file that needs nothing from this package."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import atomic_path
from sceneadapt.frames import MOST_ENLARGEMENT
from sceneadapt.models.segmenter import resize
from sceneadapt.prediction import Predictor
from sceneadapt.runs import load_run
from sceneadapt.streams import as_input


class _WholeFrame(nn.Module):
    """`Predictor` without its tiling, in operations that keep the frame's size open."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        self.segmenter, self.short_side = predictor.segmenter, predictor.short_side

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[:2]
        shorter = torch.sym_min(height, width)
        side = torch.sym_min(self.short_side, shorter * MOST_ENLARGEMENT)
        size: Any = height * side // shorter, width * side // shorter
        scaled = F.interpolate(as_input(image[None]), size, mode="bilinear", antialias=True)
        scores = resize(self.segmenter(scaled).scores, (height, width))
        return scores[0].argmax(dim=0).to(torch.uint8)


def export_onnx(run_folder: Path, out: Path) -> None:
    """The model maps `image`, (H, W, 3) uint8 RGB of any size, to `label`, (H, W) uint8."""
    if not find_spec("onnxscript"):
        raise SceneAdaptError(
            "Exporting needs the onnx extra: pip install '.[onnx]' in the checkout."
        )
    run = load_run(run_folder)
    example = torch.zeros(
        2 * run.settings.short_side + 1, 3 * run.settings.short_side, 3, dtype=torch.uint8
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's notes to its own developers
        program = torch.onnx.export(
            _WholeFrame(run.predictor("cpu")).eval(),
            (example,),
            input_names=["image"],
            output_names=["label"],
            dynamic_shapes=({0: "height", 1: "width"},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    if program is None:
        raise SceneAdaptError(f"{run_folder} could not be exported. Upgrade torch.")
    program.model.metadata_props.update(
        classes=json.dumps(run.taxonomy.names),
        colours=json.dumps(run.taxonomy.colours.tolist()),
        taxonomy=run.taxonomy.name,
        short_side=str(run.settings.short_side),
    )
    with atomic_path(out) as temporary:
        temporary.write_bytes(program.model_proto.SerializeToString())
