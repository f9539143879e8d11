"""Virtual KITTI 2. Its variations replay one drive, so a scene is never divided by a split."""

from sa_datasets.conversion.labels import read_colours
from sa_datasets.conversion.pairing import pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.taxonomies import class_table

LAYOUT = (
    "Scene01/clone/frames/rgb/Camera_0/rgb_00000.jpg with "
    "Scene01/clone/frames/classSegmentation/Camera_0/classgt_00000.png"
)

_IMAGES = r"Scene(\d+)/([^/]+)/frames/rgb/Camera_(\d)/rgb_(\d+)"
_LABELS = r"Scene(\d+)/([^/]+)/frames/classSegmentation/Camera_(\d)/classgt_(\d+)"


def recognises(source: Source) -> bool:
    return bool(source.find(_IMAGES) or source.find(_LABELS))


def scan(source: Source) -> Plan:
    entries = pair(
        source.find(_IMAGES), source.find(_LABELS, LOSSLESS_TYPES), _locate, read_colours
    )
    return Plan(class_table("vkitti2"), entries, recording="vkitti2")


def _locate(scene: str, variation: str, camera: str, number: str) -> Place:
    sequence, view = f"Scene{scene}", f"{variation.lower()}/Camera_{camera}"
    key = f"{sequence}/{view}/rgb_{number}"
    return Place(key, sequence=sequence, view=view, category=variation.lower())
