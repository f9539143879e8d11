"""`train`: claims the run's folder, builds the network and the method, and starts the loop."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sa_datasets.errors import SceneAdaptError, differences
from sa_datasets.files import TEMPORARY_SUFFIX, lock_folder
from sa_datasets.progress import Progress, no_progress
from sceneadapt import runs
from sceneadapt.hardware import join_processes
from sceneadapt.loop import Loop
from sceneadapt.models import Segmenter, create_model, parse_model
from sceneadapt.planning import Plan, plan_run
from sceneadapt.runs import Run, load_run
from sceneadapt.task import Task

log = logging.getLogger(__name__)

_WAYS_OUT = "Choose another --out, or replace it with --overwrite."


class RunExistsError(SceneAdaptError):
    """The folder holds a finished run with the very settings and data that were asked for."""


def train(
    source: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    preset: str | None = None,
    overwrite: bool = False,
    device: str | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    **settings: Any,
) -> Run:
    """Train into the folder `out`, or carry on with the unfinished run that is there.

    `settings` are the fields of `Settings`, such as target, method, model, steps and seed.
    `method` may also be a subclass of `Method`. `workers` load data, and do not change the result.
    """
    sources = [source] if isinstance(source, str | Path) else source
    given = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in settings.items()
        if value is not None
    }
    given["source"] = tuple(map(str, sources))
    with join_processes(device) as hardware, ExitStack() as stack:
        with hardware.main_first():
            plan = plan_run(given, preset, hardware.is_cuda)
            domains = plan.domains
            run = Run(
                Path(out), plan.settings, domains.taxonomy, domains.describe(), hardware.processes
            )
            _announce(plan, hardware.device)
            resuming = not overwrite and (run.folder / runs.CHECKPOINT).exists()
            torch.manual_seed(plan.settings.seed)
            # Built before the folder is touched, so that a failed download costs no earlier run.
            segmenter = _starting_network(plan, resuming)
            if hardware.is_main:
                stack.enter_context(_claimed(run, plan, overwrite))
            task = Task(
                plan.settings,
                domains.taxonomy,
                domains.labelled,
                domains.unlabelled,
                hardware.device,
                run.folder,
                progress,
            )
            began = time.monotonic()
            method = plan.method(segmenter, task)
        Loop(run, method, domains.validation, hardware).train(workers, progress, began)
    return run


def _announce(plan: Plan, device: torch.device) -> None:
    settings, domains = plan.settings, plan.domains
    log.info(
        f"Training {settings.model} with {settings.method} for {settings.steps} steps on {device}."
    )
    log.info(f"Taxonomy {domains.taxonomy.name}: {', '.join(domains.taxonomy.names)}.")
    for dataset in domains.labelled:
        pixels = (dataset.index["height"] * dataset.index["width"]).sum()
        ignored = 1 - dataset.class_counts.sum() / pixels
        log.info(
            f"{dataset.name}: {len(dataset)} labelled frames, {ignored:.1%} of pixels ignored."
        )
    if domains.unlabelled is not None:
        log.info(f"{domains.unlabelled.name}: {len(domains.unlabelled)} frames, without labels.")


def _starting_network(plan: Plan, resuming: bool) -> Segmenter:
    settings, taxonomy, init = plan.settings, plan.domains.taxonomy, plan.init
    weights = "none" if init or resuming else settings.weights
    segmenter = create_model(settings.model, len(taxonomy), weights)
    if init is None:
        return segmenter
    if parse_model(init.settings.model) != parse_model(settings.model):
        raise SceneAdaptError(
            f"{init.folder} holds a {init.settings.model}, not a {settings.model}. "
            "Leave out --model."
        )
    state, earlier = segmenter.state_dict(), init.taxonomy.names
    for name, tensor in init.weights().items():
        if name.startswith(("classifier.", "auxiliary_head.2.")):  # a row a class
            for row, class_name in enumerate(taxonomy.names):
                if class_name in earlier:
                    state[name][row] = tensor[earlier.index(class_name)]
        else:
            state[name].copy_(tensor)
    return segmenter


@contextmanager
def _claimed(run: Run, plan: Plan, overwrite: bool) -> Iterator[None]:
    """Lock the folder, and leave in it either a fresh run or the unfinished twin of `run`."""
    if plan.init and plan.init.folder.resolve() == run.folder.resolve():
        raise SceneAdaptError(f"{run.folder} is the run to start from. Choose another --out.")
    lock = lock_folder(run.folder)
    try:
        for name in runs.FILES:
            for leftover in run.folder.glob(f"{name}.*{TEMPORARY_SUFFIX}"):
                leftover.unlink()
        if overwrite or not _carries_on(run):
            for name in runs.FILES:
                (run.folder / name).unlink(missing_ok=True)
            trained_on = plan.domains.hashes(validation_chooses=run.settings.keep == "best")
            for name, inherited in (plan.init.trained_on() if plan.init else {}).items():
                trained_on[name] = np.union1d(trained_on[name], inherited)
            run.save(trained_on)
        yield
    finally:
        lock.release()


def _carries_on(run: Run) -> bool:
    """Whether the folder holds this run, unfinished. Raises if starting anew would lose work."""
    if not (run.folder / runs.DESCRIPTION).exists():
        for name in set(runs.FILES) - {runs.TRAINED_ON}:
            if (run.folder / name).exists():
                raise SceneAdaptError(f"{run.folder / name} is in the way. {_WAYS_OUT}")
        return False
    changed = "; ".join(differences(_identity(load_run(run.folder)), _identity(run)))
    if run.finished and not changed:
        raise RunExistsError(f"{run.folder} already holds this run, finished. {_WAYS_OUT}")
    if changed and (run.finished or (run.folder / runs.CHECKPOINT).exists()):
        raise SceneAdaptError(f"{run.folder} holds another run ({changed}). {_WAYS_OUT}")
    return not changed


def _identity(run: Run) -> dict[str, Any]:
    stored = json.loads(json.dumps(run.to_json()))
    data = {f"the data of {entry['name']}": entry for entry in stored["data"]}
    return {**stored["settings"], "processes": run.processes, "classes": run.taxonomy.names, **data}
