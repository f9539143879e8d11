"""KITTI semantics 2015: Cityscapes' ids, in four frame sizes."""

from sa_datasets.conversion.pairing import official_split, pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.taxonomies import class_table

LAYOUT = "training/image_2/000000_10.png with training/semantic/000000_10.png"

_IMAGES = r"(training|testing)/image_2/(\d+_10)"
_LABELS = r"(training)/semantic/(\d+_10)"


def recognises(source: Source) -> bool:
    return bool(source.find(_LABELS))


def scan(source: Source) -> Plan:
    entries = pair(source.find(_IMAGES), source.find(_LABELS, LOSSLESS_TYPES), _locate)
    return Plan(class_table("kitti"), entries, recording="kitti")


def _locate(folder: str, name: str) -> Place:
    split = official_split(folder)
    # The test frames reuse the training frames' names.
    return Place(f"{folder.lower()}/{name}", split, labelled=split == "train")
