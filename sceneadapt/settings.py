"""Everything that decides a run's weights, and where the defaults and presets come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, get_origin

from sa_datasets.errors import SceneAdaptError, unknown_name

OPTIMISERS = ("adamw", "adam", "sgd", "rmsprop")
SCHEDULES = ("poly", "constant")
SMALLEST_CROP = 32


@dataclass(frozen=True)
class Settings:
    """The defaults are those for a CPU. docs/training.md explains each field."""

    source: tuple[str, ...]
    target: str = ""
    method: str = "source-only"
    options: Mapping[str, float] = field(default_factory=dict)  # the method's own
    model: str = "light"
    weights: str = "pretrained"  # of the backbone; or "none", or a file
    init: str = ""  # a run to start from
    taxonomy: str = ""
    split: str = "default"
    mix: tuple[int, ...] = ()  # frames from each source in turn; empty draws all frames alike
    seed: int = 0
    steps: int = 1000
    batch_size: int = 4  # for each process and each domain
    short_side: int = 240  # frames are scaled to this, in training and in use
    crop: int = 128
    scale_jitter: float = 1.5  # crops are up to this many times larger or smaller
    colour_jitter: float = 0.2
    class_balance: float = 0.15  # a class weighs its share of pixels to the minus this power
    optimiser: str = "adamw"
    learning_rate: float = 5e-3  # of the head
    backbone_rate: float = 0.3  # as a share of the head's
    weight_decay: float = 1e-2
    schedule: str = "poly"
    warmup: float = 0.05  # share of the steps
    validations: int = 4
    keep: str = "last"  # or "best", by validation on the labelled domain

    def __post_init__(self) -> None:
        for name, known in (
            ("optimiser", OPTIMISERS),
            ("schedule", SCHEDULES),
            ("keep", ("last", "best")),
        ):
            if getattr(self, name) not in known:
                raise unknown_name(name, getattr(self, name), known)
        least = {"steps": 1, "batch_size": 1, "scale_jitter": 1}
        least |= {"crop": SMALLEST_CROP, "short_side": SMALLEST_CROP}
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not value >= least.get(name, 0):
                raise SceneAdaptError(
                    f"{name} is {value}. It must be at least {least.get(name, 0)}."
                )
        if not self.source:
            raise SceneAdaptError("There is no source. Name a labelled dataset with --source.")
        if self.mix and (len(self.mix) != len(self.source) or min(self.mix) < 1):
            raise SceneAdaptError(
                f"mix is {self.mix} for {len(self.source)} sources. "
                "Give each source a whole number above 0, as in --mix 3:1."
            )

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """From JSON, TOML or keywords, with a clear error for a wrong name or type."""
        types: dict[str, Any] = {
            entry.name: get_origin(entry.type) or entry.type for entry in fields(cls)
        }
        checked = {}
        for name, value in values.items():
            if name not in types:
                raise unknown_name("setting", name, types)
            if types[name] is tuple:
                value = tuple(value) if isinstance(value, list | tuple) else (value,)
            elif types[name] is float and isinstance(value, int):
                value = float(value)
            if not isinstance(value, types[name]):
                raise SceneAdaptError(
                    f"{name} is {value!r}. It must be of type {types[name].__name__}."
                )
            checked[name] = value
        return cls(**checked)


GPU_DEFAULTS = {
    "model": "pspnet",
    "steps": 20_000,
    "batch_size": 8,
    "short_side": 1024,
    "crop": 512,
    "learning_rate": 6e-4,
    "validations": 10,
}
FINE_TUNING_RATE = 0.3  # of the usual learning rate, when starting from another run

_PLAIN = {"warmup": 0.0, "backbone_rate": 1.0, "validations": 10}
_PAPER = _PLAIN | {
    "model": "pspnet-resnet101",
    "split": "paper",
    "keep": "best",
    "short_side": 600,
    "crop": 600,
    "scale_jitter": 1.0,
    "colour_jitter": 0.0,
    "class_balance": 0.0,
    "optimiser": "sgd",
    "learning_rate": 0.007,
    "weight_decay": 1e-4,
    "batch_size": 8,
    "steps": 3750,
}
_ONE_BY_ONE = {"batch_size": 1, "steps": 30_000}  # the same ten epochs
_THESIS = _PLAIN | {
    "model": "deeplabv3",
    "taxonomy": "mss12",
    "short_side": 400,
    "crop": 224,
    "scale_jitter": 1.0,
    "class_balance": 0.5,
    "optimiser": "rmsprop",
    "learning_rate": 1e-4,
    "weight_decay": 1e-5,
    "schedule": "constant",
    "batch_size": 8,
}

# For each preset, its settings for any method ("") and then those for particular ones.
PRESETS: dict[str, dict[str, Mapping[str, Any]]] = {
    "paper": {
        "": _PAPER,
        "sceneadapt": _ONE_BY_ONE | {"optimiser": "adam", "learning_rate": 2e-4, "weight_decay": 0},
        "adaptsegnet": _ONE_BY_ONE | {"learning_rate": 2.5e-4, "weight_decay": 5e-4},
        "lsd": _ONE_BY_ONE | {"learning_rate": 1e-5, "weight_decay": 5e-4},
    },
    "thesis": {"": _THESIS},
}
THESIS_EPOCHS, THESIS_FINE_TUNING_EPOCHS = 25, 45


def preset_settings(preset: str | None, method: str) -> dict[str, Any]:
    if preset is None:
        return {}
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    return {**PRESETS[preset][""], **PRESETS[preset].get(method, {})}
