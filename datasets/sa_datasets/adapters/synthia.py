"""The four SYNTHIA sets, which share a name but not their ids, told apart by their layouts."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sa_datasets.adapters.scanning import choose_edition
from sa_datasets.conversion.labels import read_colours, read_red
from sa_datasets.conversion.pairing import official_split, pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, BadFileError, Source, SourceFile
from sa_datasets.sample import IGNORE, Pixels
from sa_datasets.taxonomies import Taxonomy, class_table

LAYOUT = (
    "RGB/ with GT/LABELS/ (RAND-CITYSCAPES and Seqs), with GTTXT/ or GT/ (RAND-CVPR16), "
    "or with SemSeg/ (SYNTHIA-AL)"
)

_SEQS_RATE = 5  # frames a second
_AL_RATE = 25


class _Edition(NamedTuple):
    path: str  # a pattern, with {} for the folder of images or labels
    label_folder: str
    locate: Callable[..., Place]


def _locate_in_seqs(package: str, side: str, direction: str, name: str) -> Place:
    view = f"Stereo_{side.title()}/Omni_{direction.upper()}"
    condition = package.rpartition("-")[2].lower()
    time = int(name) / _SEQS_RATE
    return Place(f"{package}/{view}/{name}", "", package, time, view, condition)


def _locate_in_al(split: str, scenario: str, date: str, name: str) -> Place:
    sequence = f"{split.lower()}/{scenario}/{date}".lstrip("/")
    return Place(f"{sequence}/{name}", official_split(split), sequence, int(name) / _AL_RATE)


_EDITIONS = {
    "rand-cityscapes": _Edition(r"{}/(\d+)", "GT/LABELS", Place),
    "rand-cvpr16": _Edition(r"{}/([^/]*[^/\d][^/]*)(?<!_labelTrainIds)", "GT(?:TXT)?", Place),
    "seqs": _Edition(r"([^/]+)/{}/Stereo_(\w+)/Omni_(\w)/(\d+)", "GT/LABELS", _locate_in_seqs),
    "al": _Edition(r"(?:(train|test)/)?([^/]+)/([^/]+)/{}/(\d+)", "SemSeg", _locate_in_al),
}


def recognises(source: Source) -> bool:
    return bool(source.find(r"GT/LABELS/.+|GTTXT/.+|GT/.+_Rand_\d+|SemSeg/\d+", ["png", "txt"]))


def scan(source: Source, edition: str | None = None) -> Plan:
    labels = {
        name: source.find(layout.path.format(layout.label_folder), [*LOSSLESS_TYPES, "txt"])
        for name, layout in _EDITIONS.items()
    }
    edition = choose_edition(edition, _EDITIONS, [name for name in labels if labels[name]])
    layout, chosen = _EDITIONS[edition], labels[edition]
    images = source.find(layout.path.format("RGB"))
    if edition == "rand-cityscapes":  # SYNTHIA-AL has numbered files in RGB/ too
        theirs = {found.file.name.rsplit("/", 2)[0] for found in labels["al"]}
        images = [found for found in images if found.file.name.rsplit("/", 2)[0] not in theirs]
    read = _read_cvpr16 if edition == "rand-cvpr16" else read_red
    classes = class_table(f"synthia_{edition.replace('-', '_')}")
    return Plan(classes, pair(images, chosen, layout.locate, read), f"synthia {edition}")


def _read_cvpr16(file: SourceFile, classes: Taxonomy) -> Pixels:
    """The official files hold a few ids and colours outside the table. They become ignored."""
    if file.suffix != "txt":
        return read_colours(file, classes, ignore_unknown=True)
    text = file.read()
    if not text.strip():
        raise BadFileError(file, "is empty")
    try:
        ids = np.loadtxt(io.BytesIO(text), np.int32, ndmin=2)
    except ValueError as error:
        raise BadFileError(file, f"is truncated or corrupt ({error})") from error
    return np.where(np.isin(ids, classes.ids), ids, IGNORE).astype(np.uint8)
