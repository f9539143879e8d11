"""The networks, by name. A name may end in a timm backbone, as in "pspnet-resnet101"."""

from pathlib import Path
from typing import Any

import timm
from huggingface_hub import constants as hub

from sa_datasets.errors import SceneAdaptError, unknown_name
from sceneadapt.models.deeplabv3 import DeepLabV3
from sceneadapt.models.dinov2 import DINOv2
from sceneadapt.models.light import Light
from sceneadapt.models.pspnet import PSPNet
from sceneadapt.models.segmenter import Output, Segmenter

__all__ = ["MODELS", "Output", "Segmenter", "create_model", "parse_model"]

MODELS: dict[str, Any] = {
    "light": Light,
    "pspnet": PSPNet,
    "deeplabv3": DeepLabV3,
    "dinov2": DINOv2,
}

_LONGEST_WAIT = 86_400  # seconds; the hub's client overflows on timeouts that mean "no limit"


def parse_model(name: str) -> tuple[Any, str]:
    """The network's class and its timm backbone."""
    family, _, backbone = name.partition("-")
    if family not in MODELS:
        raise unknown_name("model", family, MODELS)
    backbone = backbone or MODELS[family].default_backbone
    known = timm.list_models("*dinov2") if family == "dinov2" else timm.list_models(module="resnet")
    # Only names from timm's own list: others could make it fetch and run what a run's file names.
    if backbone.partition(".")[0] not in known:
        raise unknown_name(f"backbone for {family}", backbone, known)
    return MODELS[family], backbone


def create_model(name: str, classes: int, weights: str = "pretrained") -> Segmenter:
    """`weights` for the backbone: "pretrained" from the hub, "none", or a file in timm's layout."""
    family, backbone_name = parse_model(name)
    options = dict(family.backbone_options)
    if weights not in ("pretrained", "none"):
        if not Path(weights).is_file():
            raise SceneAdaptError(
                f"There is no file {weights}. Name a file, 'pretrained' or 'none'."
            )
        options["pretrained_cfg_overlay"] = {"file": weights}
    hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        backbone = timm.create_model(backbone_name, pretrained=weights != "none", **options)
    except Exception as error:  # the hub, its HTTP client and the file readers share no base class
        if weights == "none":
            raise
        action = "download the pretrained weights" if weights == "pretrained" else f"load {weights}"
        cause = " ".join(str(error).split())[:200]
        raise SceneAdaptError(
            f"Could not {action} for {backbone_name} ({cause}). Name a file of its weights with "
            "--weights FILE, or train from scratch with --weights none."
        ) from error
    model: Segmenter = family(backbone, classes)
    return model
