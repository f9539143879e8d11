"""The Semantic Drone Dataset of TU Graz: colour labels, seen from straight above."""

from sa_datasets.conversion.labels import read_colours
from sa_datasets.conversion.pairing import pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.taxonomies import class_table

LAYOUT = "training_set/images/000.jpg with training_set/gt/semantic/label_images/000.png"

_IMAGES = r"images/(\d{3})"
_LABELS = r"semantic/label_images/(\d{3})"  # gt/bounding_box has label_images too


def recognises(source: Source) -> bool:
    return bool(source.find(_LABELS))


def scan(source: Source) -> Plan:
    entries = pair(source.find(_IMAGES), source.find(_LABELS, LOSSLESS_TYPES), Place, read_colours)
    return Plan(class_table("semantic_drone"), entries, recording="semantic-drone")
