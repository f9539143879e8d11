"""Trains and scores a grid's cells. Runs are named by their settings and data, so equal cells
share one, finished ones are skipped, and an interrupted one carries on."""

import json
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any

import cv2
import torch

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.files import read_json, write_json
from sa_datasets.partition import PARTS
from sa_datasets.processes import usable_cores
from sa_datasets.progress import Progress, no_progress
from sa_datasets.shards.layout import digest
from sa_datasets.splits import DEFAULT_SPLIT
from sceneadapt.domains import prepare_split
from sceneadapt.evaluation import evaluate
from sceneadapt.experiments.grids import Cell, Grid
from sceneadapt.hardware import choose_device
from sceneadapt.runs import load_run
from sceneadapt.settings import preset_settings
from sceneadapt.training import RunExistsError, train

log = logging.getLogger(__name__)

type Result = dict[str, Any]  # sa-eval's JSON, and "minutes"


@dataclass
class Job:
    """One run, and the scores that cells want from it, by the file that keeps each."""

    folder: Path
    training: dict[str, Any]
    scorings: dict[Path, tuple[str, str | None]] = field(default_factory=dict)

    def run(
        self, device: str | None, loaders: int | None = None, progress: Progress = no_progress
    ) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            with suppress(RunExistsError):
                train(
                    out=self.folder,
                    device=device,
                    workers=loaders,
                    progress=progress,
                    **self.training,
                )
            run = load_run(self.folder)
            for path, (dataset, split) in self.scorings.items():
                if not path.exists():
                    result = evaluate(run, dataset, split, device=device).to_json()
                    write_json(path, result | {"minutes": run.log()[-1]["seconds"] / 60})
        except SceneAdaptError as error:
            return str(error)
        return None


class Runner:
    def __init__(self, grid: Grid, folder: Path) -> None:
        self.grid, self.folder = grid, folder
        self.failures: dict[Path, str] = {}
        self._identity = cache(self._dataset_identity)

    def run(
        self,
        rows: Collection[str] = (),
        jobs: int | None = None,
        device: str | None = None,
        progress: Progress = no_progress,
    ) -> None:
        """Fill the cells that have no result yet: all of them, or those of some `rows`."""
        starts: dict[Path, Job] = {}  # runs that others start from
        rest: dict[Path, Job] = {}
        for table in self.grid.tables:
            for cell in table.cells:
                for seed in cell.seeds if not rows or cell.row in rows else ():
                    job = self._job(cell.training, seed)
                    if not (path := self._result_path(job, cell)).exists():
                        rest.setdefault(job.folder, job).scorings[path] = (
                            cell.evaluate,
                            cell.evaluate_split,
                        )
                        if isinstance(init := cell.training.get("init"), Mapping):
                            start = self._job(init, seed)
                            starts[start.folder] = start
        starts |= {folder: rest.pop(folder) for folder in starts.keys() & rest.keys()}
        total = len(starts) + len(rest)
        log.info(f"{total} runs to train or score, in {self.folder}.")
        if jobs is None:  # a small network uses several cores worse than several networks do
            jobs = 1 if choose_device(device).type == "cuda" else min(4, usable_cores())
        done = 0
        for wave in (starts, rest):
            for job, failure in _execute(list(wave.values()), jobs, device, progress):
                done += 1
                progress("Runs", done, total)
                if failure:
                    self.failures[job.folder] = failure

    def results(self, cell: Cell) -> list[Result]:
        """One for each seed, or none while any is missing."""
        paths = [self._result_path(self._job(cell.training, seed), cell) for seed in cell.seeds]
        if not all(path.exists() for path in paths):
            return []
        return [read_json(path, "Delete it, and it is made again.") for path in paths]

    def _job(self, training: Mapping[str, Any], seed: int) -> Job:
        given = {**training, "seed": seed}
        names = [*given["source"], *filter(None, [given.get("target")])]
        identity = dict(
            given, data=[self._identity(name, _split_name(given), "train") for name in names]
        )
        if isinstance(given.get("init"), Mapping):
            start = self._job(given["init"], seed).folder
            given["init"], identity["init"] = str(start), start.name
        method = given.get("method", "adapted").replace(":", "-")
        return Job(self.folder / f"{method}-{_short_hash(identity)}", given)

    def _result_path(self, job: Job, cell: Cell) -> Path:
        data = [self._identity(cell.evaluate, _split_name(job.training), part) for part in PARTS]
        return job.folder / f"scores-{_short_hash([cell.evaluate, cell.evaluate_split, data])}.json"

    def _dataset_identity(self, name: str, split: str, part: str) -> list[object]:
        try:
            prepare_split(name, split)
            dataset = open_dataset(name, f"{split}/{part}")
        except SceneAdaptError as error:
            hint = f"\nThe experiment's own datasets are made by:\n{self.grid.prepare}"
            raise SceneAdaptError(f"{error}{hint if self.grid.prepare else ''}") from error
        return [dataset.fingerprint, dataset.class_counts.sum(axis=0).tolist()]


def _execute(
    jobs: list[Job], workers: int, device: str | None, progress: Progress
) -> Iterator[tuple[Job, str | None]]:
    if workers == 1:
        yield from ((job, job.run(device, None, progress)) for job in jobs)
        return
    threads = max(1, usable_cores() // workers)
    loaders = threads - 1 if choose_device(device).type == "cuda" else 0
    with ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (threads,)) as pool:
        futures = {pool.submit(job.run, device, loaders): job for job in jobs}
        try:
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _start_worker(threads: int) -> None:
    Thread(target=_exit_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def _exit_with_parent() -> None:
    """A worker that outlived a killed experiment would keep its run locked."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _split_name(training: Mapping[str, Any]) -> str:
    settings = preset_settings(training.get("preset"), "") | dict(training)
    return str(settings.get("split", DEFAULT_SPLIT))


def _short_hash(content: object) -> str:
    return f"{digest(json.dumps(content, sort_keys=True).encode()):016x}"[:10]
