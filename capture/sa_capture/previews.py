"""A few shots of each view on one sheet, to judge a pose before hours are spent on it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from sa_capture.feeds import Notify
from sa_capture.plan import Plan
from sa_capture.recorder import Recorder, home, no_notices
from sa_capture.review import TAXONOMY, class_shares
from sa_capture.scenes import Scene
from sa_capture.servers import Server
from sa_datasets.colours import colourise, contact_sheet, shrink
from sa_datasets.dataset import Dataset, open_dataset
from sa_datasets.files import atomic_path
from sa_datasets.progress import Progress, no_progress
from sa_datasets.sample import Pixels

SHOTS = 4
_THUMBNAIL = 400  # pixels, on the longer side
_LINE = 19  # pixels


class Preview(NamedTuple):
    sheet: Path
    shares: dict[str, dict[str, float]]  # by dataset name, then class


def preview(
    scenes: Sequence[Scene],
    out: Path | str | None = None,
    *,
    simulator: str = "carla",
    seed: int = 0,
    start: int = 0,
    workers: int | None = None,
    servers: Sequence[Server] = (),
    progress: Progress = no_progress,
    notify: Notify = no_notices,
) -> list[Preview]:
    """Write `out/preview-SCENE.png` for each scene, and no dataset. Arguments are `capture`'s."""
    folder = home(simulator, out)
    plans = []
    for scene in scenes:
        spell = scene.climate.spell  # each shot gets a weather of its own
        plans.append(
            Plan(simulator, scene, seed, range(start, start + SHOTS * spell, spell), SHOTS)
        )
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        Recorder(scratch, workers, servers, progress=progress, notify=notify).record(plans)
        return [_draw(scene, scratch, folder / f"preview-{scene.name}.png") for scene in scenes]


def _draw(scene: Scene, scratch: Path, path: Path) -> Preview:
    rows, shares = [], {}
    for name in map(scene.dataset_name, scene.views):
        dataset = open_dataset(scratch / name, taxonomy=TAXONOMY)
        shares[name] = class_shares(dataset)
        samples = list(dataset)
        images = [shrink(sample.image, _THUMBNAIL) for sample in samples]
        labels = [
            colourise(shrink(sample.label, _THUMBNAIL), dataset.taxonomy)
            for sample in samples
            if sample.label is not None
        ]
        rows.append([_legend(name, shares[name], dataset), *images, labels[-1]])
    with atomic_path(path) as temporary:
        Image.fromarray(contact_sheet(rows)).save(temporary, "PNG")
    return Preview(path, shares)


def _legend(title: str, shares: dict[str, float], dataset: Dataset) -> Pixels:
    legend = np.full((_LINE * (len(shares) + 2), 240, 3), 255, np.uint8)

    def write(text: str, left: int, line: int) -> None:
        corner = left, _LINE * (line + 1) - 5
        cv2.putText(legend, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)

    write(title, 4, 0)
    for line, (name, share) in enumerate(shares.items(), 1):
        colour = dataset.taxonomy.colours[dataset.classes.index(name)]
        legend[_LINE * line + 2 : _LINE * (line + 1) - 2, 4:24] = colour
        write(name, 32, line)
        write(f"{share:.2%}" if share else "absent", 160, line)
    return legend
