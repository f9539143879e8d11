"""GTA5 (Playing for Data), read by palette index: by colour, the ego vehicle would be lost."""

from sa_datasets.conversion.pairing import pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.taxonomies import class_table

LAYOUT = "images/00001.png with labels/00001.png"

_FAULTS = {
    **dict.fromkeys(range(20801, 20861), "differs in size from its label in the official release"),
    **dict.fromkeys([15188, 17705], "is blank in the official release"),
}


def recognises(source: Source) -> bool:
    return bool(source.find(r"labels/\d{5}"))


def scan(source: Source) -> Plan:
    images, labels = source.find(r"images/(\d{5})"), source.find(r"labels/(\d{5})", LOSSLESS_TYPES)
    return Plan(class_table("gta5"), pair(images, labels, _locate), recording="gta5")


def _locate(name: str) -> Place:
    return Place(name, known_fault=_FAULTS.get(int(name), ""))
