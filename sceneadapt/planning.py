"""From what the user gave to complete settings: the machine, then a preset, then the user."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.errors import unknown_name
from sceneadapt import settings as known
from sceneadapt.domains import Domains, open_domains
from sceneadapt.methods import METHODS, find_method
from sceneadapt.methods.base import Method
from sceneadapt.models import parse_model
from sceneadapt.runs import Run, load_run
from sceneadapt.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    method: type[Method]
    domains: Domains
    init: Run | None


def plan_run(given: Mapping[str, Any], preset: str | None, on_gpu: bool) -> Plan:
    given = dict(given)
    name, method = _choose_method(given.pop("method", None), given.get("target", ""))
    options = _method_options(name, method, given.pop("options", {}), small=not (on_gpu or preset))
    chosen = (known.GPU_DEFAULTS if on_gpu else {}) | known.preset_settings(preset, name)
    init = load_run(given["init"]) if given.get("init") else None
    if init and not init.finished:
        raise SceneAdaptError(
            f"{init.folder} is unfinished, so no run can start from it. Repeat its command first."
        )
    if init:
        chosen |= {"model": init.settings.model, "short_side": init.settings.short_side}
    settings = Settings.from_mapping(chosen | given | {"method": name, "options": options})
    if method.target_use != "none" and not settings.target:
        raise SceneAdaptError(f"The method {name} needs a target. Name one with --target.")
    family, _ = parse_model(settings.model)

    taxonomy = init.taxonomy if init and "taxonomy" not in given else settings.taxonomy
    domains = open_domains(
        settings.source, settings.target, method.target_use, settings.split, taxonomy
    )

    # Defaults that depend on the data, the network or the run that this one starts from.
    # The sources set the scale for fine-tune too, so that it compares with the other methods.
    sources = [open_dataset(name).index[["height", "width"]] for name in settings.source]
    sides = [np.median(sizes.min(axis=1)) for sizes in sources]
    short_side = max(known.SMALLEST_CROP, min(settings.short_side, int(max(sides))))
    derived: dict[str, Any] = {} if init else {"short_side": short_side}
    derived["crop"] = min(settings.crop, (vars(settings) | derived | given)["short_side"])
    if preset is None:
        derived["backbone_rate"] = family.backbone_rate
    if preset == "thesis":
        epochs = known.THESIS_FINE_TUNING_EPOCHS if init else known.THESIS_EPOCHS
        derived["steps"] = -(-epochs * sum(map(len, domains.labelled)) // settings.batch_size)
    if init:
        derived["learning_rate"] = settings.learning_rate * known.FINE_TUNING_RATE
    derived = {key: value for key, value in derived.items() if key not in given}
    if method.target_use == "labels":
        derived["mix"] = ()
    return Plan(replace(settings, **derived), method, domains, init)


def _choose_method(method: str | type[Method] | None, target: str) -> tuple[str, type[Method]]:
    if isinstance(method, type):
        names = {shipped: name for name, shipped in METHODS.items()}
        return names.get(method, f"{method.__module__}:{method.__name__}"), method
    if method is None and not target:
        method = "source-only"
    elif method is None:
        fixed = open_dataset(target).info.fixed_camera
        method = "fixed-camera" if fixed else "self-training"
        reason = "comes from a fixed camera" if fixed else "is not from one fixed camera"
        log.info(f"Chose the method {method}, since {target} {reason}.")
    return method, find_method(method)


def _method_options(
    name: str, method: type[Method], given: Mapping[str, Any], small: bool
) -> dict[str, float]:
    for option, value in given.items():
        if not method.defaults:
            raise SceneAdaptError(
                f"{option!r} is no setting, and {name} has no options of its own."
            )
        if option not in method.defaults:
            raise unknown_name(f"option of {name}", option, method.defaults)
        if not isinstance(value, int | float) or value < 0:
            raise SceneAdaptError(f"The option {option} is {value!r}. Give a number; 0 is off.")
    options = {**method.defaults, **(method.cpu_defaults if small else {}), **given}
    return {option: float(value) for option, value in options.items()}
