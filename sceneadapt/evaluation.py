"""Scores a run on labelled frames that it has never seen."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sa_datasets import Dataset, Sample, SceneAdaptError, open_dataset
from sa_datasets.manifest import locate
from sa_datasets.progress import Progress, no_progress
from sa_datasets.selectors import parse_name
from sa_datasets.splits import DEFAULT_SPLIT, parse_part, split_names
from sceneadapt.domains import PAPER_SPLIT, prepare_split, require_shared_classes
from sceneadapt.hardware import Hardware, join_processes
from sceneadapt.metrics import Scores, confusion_matrix
from sceneadapt.prediction import Predictor
from sceneadapt.runs import Run, load_run


@dataclass(frozen=True)
class Evaluation:
    run: Run
    dataset: Dataset  # the frames that were scored
    split: str
    scores: Scores
    frame_accuracy: list[float]  # of each frame's pixels; NaN if all of them are ignored
    copies: int  # frames left out because the run trained on the same image under another name

    @property
    def ignored_share(self) -> float:
        pixels = (self.dataset.index["height"] * self.dataset.index["width"]).sum()
        return float(1 - self.scores.confusion.sum() / pixels)

    def to_json(self) -> dict[str, Any]:
        return {
            "run": str(self.run.folder),
            "dataset": self.dataset.name,
            "split": self.split,
            "frames": len(self.dataset),
            "copies_left_out": self.copies,
            "taxonomy": self.scores.taxonomy.name,
            "ignored_share": self.ignored_share,
            **self.scores.to_json(),
        }


def evaluate(
    run: Run | str | Path,
    dataset: str | Path,
    split: str | None = None,
    *,
    allow_seen: bool = False,
    device: str | None = None,
    progress: Progress = no_progress,
) -> Evaluation:
    """`split` is a part, "all", a split's name or "NAME/part"; by default test, else val."""
    run = run if isinstance(run, Run) else load_run(run)
    with join_processes(device) as hardware:
        with hardware.main_first():
            frames, split = _labelled_frames(run, str(dataset), split)
        require_shared_classes(frames)
        unseen = frames if allow_seen else _unseen(run, frames, split)
        scores, accuracy = score(run.predictor(str(hardware.device)), unseen, hardware, progress)
    return Evaluation(run, unseen, split, scores, accuracy, len(frames) - len(unseen))


def score(
    predict: Predictor, dataset: Dataset, hardware: Hardware, progress: Progress = no_progress
) -> tuple[Scores, list[float]]:
    """The scores, and each frame's pixel accuracy. Processes divide the frames between them."""
    classes = len(predict.taxonomy)
    total = np.zeros((classes, classes), np.int64)
    accuracy = np.zeros(len(dataset), np.float64)
    own = range(hardware.rank, len(dataset), hardware.processes)
    for position, sample in zip(own, read_ahead(dataset.subset(own)), strict=True):
        if sample.label is not None:
            confusion = confusion_matrix(sample.label, predict(sample.image), classes)
            total += confusion
            accuracy[position] = Scores(predict.taxonomy, confusion).pixel_accuracy
        progress(f"Scoring {dataset.name}", position + 1, len(dataset))
    total, accuracy = (
        hardware.add_up(torch.from_numpy(part).to(hardware.device)).cpu().numpy()
        for part in (total, accuracy)
    )
    return Scores(predict.taxonomy, total), accuracy.tolist()


def read_ahead(dataset: Dataset, depth: int = 2) -> Iterator[Sample]:
    """The samples in order, decoded while the network works on those before."""
    with ThreadPoolExecutor(depth) as pool:
        pending: deque[Future[Sample]] = deque()
        for position in range(len(dataset)):
            pending.append(pool.submit(dataset.read, position))
            if len(pending) > depth:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _labelled_frames(run: Run, name: str, split: str | None) -> tuple[Dataset, str]:
    split_name, part = (None, split) if split in (None, "all") else parse_part(str(split))
    if split_name is None and part != "all":
        folder = locate(parse_name(name)[0])
        if run.settings.split == PAPER_SPLIT:
            prepare_split(name, PAPER_SPLIT)
        split_name = run.settings.split if run.settings.split in split_names(folder) else None
    prefix = "" if split_name in (None, DEFAULT_SPLIT) else f"{split_name}/"
    tried = [prefix + candidate for candidate in ([part] if part else ["test", "val"])]
    for candidate in tried:
        frames = open_dataset(name, candidate, run.taxonomy).labelled()
        if len(frames):
            return frames, candidate
    fix = (
        "Choose another with --split."
        if open_dataset(name).index["labelled"].any()
        else "Without labels there is no score. Label a few frames: see sa-predict --prelabel."
    )
    raise SceneAdaptError(f"{name} has no labelled frames in {' or '.join(tried)}. {fix}")


def _unseen(run: Run, frames: Dataset, split: str) -> Dataset:
    trained_on = run.trained_on()
    seen = np.isin(frames.index["moment"], trained_on["moment"])
    copies = np.isin(frames.index["content"], trained_on["content"])
    if seen.any() or copies.all():
        keys = frames.index["key"][seen | copies]
        raise SceneAdaptError(
            f"{run.folder} trained on {len(keys)} of the {len(frames)} frames of {frames.name} "
            f"({split}), or on their synchronised twins, such as {keys.iloc[0]!r}. The score would "
            "be too high. Use a split that it has not seen, or insist with --allow-seen."
        )
    return frames.subset(~copies)
