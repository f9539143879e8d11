"""The methods, by name. Each is one module that supplies its step to the one loop."""

import sys
from importlib import import_module
from pathlib import Path

from sa_datasets.errors import SceneAdaptError, unknown_name
from sceneadapt.methods.adaptsegnet import AdaptSegNet
from sceneadapt.methods.base import Method
from sceneadapt.methods.fine_tune import FineTune
from sceneadapt.methods.fixed_camera import FixedCamera
from sceneadapt.methods.lsd import LSD
from sceneadapt.methods.sceneadapt import SceneAdapt
from sceneadapt.methods.self_training import SelfTraining
from sceneadapt.methods.source_only import SourceOnly
from sceneadapt.methods.warp import Warp

__all__ = ["METHODS", "Method", "find_method"]

METHODS: dict[str, type[Method]] = {
    "source-only": SourceOnly,
    "fine-tune": FineTune,
    "warp": Warp,
    "sceneadapt": SceneAdapt,
    "adaptsegnet": AdaptSegNet,
    "lsd": LSD,
    "self-training": SelfTraining,
    "fixed-camera": FixedCamera,
}


def find_method(name: str) -> type[Method]:
    """A shipped method, or a user's "module:Class", which may lie in the working folder."""
    if name in METHODS:
        return METHODS[name]
    module_name, colon, class_name = name.rpartition(":")
    if not colon:
        raise unknown_name("method", name, [*METHODS, "module:Class"])
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        method = getattr(import_module(module_name.removesuffix(".py")), class_name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise SceneAdaptError(
            f"Cannot load the method {name} ({error}). "
            "Write module:Class, and put the module in the working folder or on PYTHONPATH."
        ) from error
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise SceneAdaptError(f"{name} is not a method. Derive it from sceneadapt.Method.")
    return method
