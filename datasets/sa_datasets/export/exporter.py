"""Writes a dataset in a layout: in parallel, and out of sight until it is complete."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import cv2
from numpy.typing import NDArray

from sa_datasets.dataset import Dataset, open_dataset
from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.export.cityscapes import CITYSCAPES
from sa_datasets.export.layout import Layout
from sa_datasets.export.png import PNG
from sa_datasets.files import lock_folder, write_json
from sa_datasets.inspection.summary import summarise
from sa_datasets.partition import PARTS, UNLABELLED
from sa_datasets.processes import usable_cores
from sa_datasets.progress import Progress, no_progress
from sa_datasets.splits import DEFAULT_SPLIT, parse_part
from sa_datasets.spreadsheets import write_csv
from sa_datasets.taxonomies import Taxonomy, write_class_table

LAYOUTS = {"png": PNG, "cityscapes": CITYSCAPES}

_FOLDERS = [folder for layout in LAYOUTS.values() for folder in layout.folders]
_LIST = "samples.csv"
_TABLES = ("classes.csv", "metainfo.json", _LIST)  # together they mark a folder as an export
_STAGE = ".unfinished"


@dataclass(frozen=True)
class Export:
    parts: dict[str, int]  # samples by folder
    taxonomy: Taxonomy
    ignored_share: float  # of the labelled frames' pixels, which the mapping sends to 255


class _Job(NamedTuple):
    position: int
    part: str
    name: str


def export_dataset(
    name: str | Path,
    out: Path,
    layout: str = "png",
    *,
    taxonomy: str | Path | Taxonomy | None = None,
    split: str = DEFAULT_SPLIT,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> Export:
    """`split` is a split's name for all of its parts, a part such as "paper/val", or "all"."""
    if layout not in LAYOUTS:
        raise unknown_name("layout", layout, LAYOUTS)
    chosen = LAYOUTS[layout]
    whole, parts = _open_parts(str(name), split)
    classes = whole.under(chosen.taxonomy if taxonomy is None else taxonomy).taxonomy
    jobs = _plan(whole, parts, chosen)
    if not jobs:
        raise SceneAdaptError(f"{name} has no samples in {split!r}. Choose another --split.")
    summary = summarise(whole.subset([job.position for job in jobs]).under(classes))
    if summary.ignored_share and not any(entry.pixels for entry in summary.classes):
        raise SceneAdaptError(
            f"No class of {name} has a place in {classes.name}, so every label would be empty. "
            "Choose another --taxonomy, or convert it again with a 'concept' column in its classes."
        )
    pictures = chosen.pictures(whole.info.classes, classes)

    with _staged(Path(out), overwrite) as stage:

        def write(job: _Job) -> tuple[str, str, str]:
            sample = whole[job.position]
            files = pictures(sample, job.part, job.name)
            for path, pixels in files.items():
                _write_png(stage / path, pixels)
            return sample.key, job.part, next(iter(files))

        rows = []
        pool = ThreadPool(workers or usable_cores())  # decoding and encoding release the GIL
        try:
            for row in pool.imap(write, jobs):
                rows.append(row)
                progress("Exporting", len(rows), len(jobs))
        finally:
            pool.terminate()
            pool.join()
        write_class_table(stage / "classes.csv", classes)
        metainfo = {"classes": classes.names, "palette": classes.colours.tolist()}
        write_json(stage / "metainfo.json", metainfo)
        write_csv(stage / _LIST, ["key", "part", "image"], rows)
    return Export(dict(Counter(job.part for job in jobs)), classes, summary.ignored_share)


def _open_parts(name: str, split: str) -> tuple[Dataset, dict[str, Dataset]]:
    """The dataset without selectors, and each wanted part just as training would open it."""
    if split == "all":
        parts = {"all": open_dataset(name)}
    else:
        split_name, part = parse_part(split)
        parts = {
            wanted: open_dataset(name, f"{split_name or DEFAULT_SPLIT}/{wanted}")
            for wanted in ([part] if part else [*PARTS, UNLABELLED])
        }
    whole = open_dataset(next(iter(parts.values())).path)
    return replace(whole, fields=("image", "label", "instances")), parts


def _plan(whole: Dataset, parts: dict[str, Dataset], layout: Layout) -> list[_Job]:
    """Names come from the whole dataset, so a sample has the same one in every export."""
    names = layout.names(whole)
    positions = {key: position for position, key in enumerate(whole.index["key"].tolist())}
    jobs = []
    for part, dataset in parts.items():
        # Readers expect a label for every image of a folder that has labels.
        apart = dataset.index["labelled"].any() and not layout.pads_labels
        for key, labelled in dataset.index[["key", "labelled"]].to_numpy().tolist():
            folder = f"{part}_{UNLABELLED}" if apart and not labelled else part
            jobs.append(_Job(positions[key], folder, names[positions[key]]))
    return jobs


@contextmanager
def _staged(out: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a folder whose contents move into `out` on success. Users' other files stay."""
    _check_free(out, overwrite)
    created, stage = not out.exists(), out / _STAGE
    lock = lock_folder(out)
    try:
        shutil.rmtree(stage, ignore_errors=True)  # left by a killed export
        stage.mkdir()
        yield stage
        for name in (*_FOLDERS, *_TABLES):
            if (out / name).exists():
                (out / name).rename(stage / f"old-{name}")
            if (stage / name).exists():
                (stage / name).rename(out / name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        if created and not any(out.iterdir()):
            out.rmdir()


def _check_free(out: Path, overwrite: bool) -> None:
    if out.is_file():
        raise SceneAdaptError(f"{out} is a file. Give --out a folder.")
    present = {path.name for path in out.glob("*")} - {_STAGE, ".lock"}
    if present and not present.issuperset(_TABLES):
        raise SceneAdaptError(
            f"{out} holds files, and is not an earlier export. Give --out a new or empty folder."
        )
    if present and not overwrite:
        raise SceneAdaptError(
            f"{out} already holds an export. Choose another folder with --out, or replace it "
            "with --overwrite."
        )


def _write_png(path: Path, pixels: NDArray[Any]) -> None:
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(cv2.imencode(".png", pixels)[1].data)
