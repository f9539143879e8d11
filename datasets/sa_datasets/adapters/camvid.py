"""CamVid: the original with 32 colours, and the SegNet edition with 11 classes."""

from functools import partial

from sa_datasets.adapters.scanning import choose_edition
from sa_datasets.conversion.labels import read_colours, read_ids
from sa_datasets.conversion.pairing import official_split, pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.taxonomies import class_table

LAYOUT = (
    "0001TP_006690.png with 0001TP_006690_L.png, or the SegNet edition's train/, trainannot/, "
    "val/, valannot/, test/ and testannot/"
)

_RATE = 30  # frames a second, by which the names count
_NAME = r"((0001TP|0006R0|0016E5|Seq05VD)_f?(\d+))"
_EDITIONS = {  # images, labels
    "original": (rf"(?:([^/]+)/)?{_NAME}", rf"(){_NAME}_L"),
    "segnet": (rf"(train|val|test)/{_NAME}", rf"(train|val|test)annot/{_NAME}"),
}
_FAULTY = "Seq05VD_f02610"
_FAULTS = {
    "original": "has a label with colours outside the class table in the official release",
    "segnet": "has a label that is shifted by about 88 pixels in the official release",
}


def recognises(source: Source) -> bool:
    return bool(_editions_in(source))


def scan(source: Source, edition: str | None = None) -> Plan:
    edition = choose_edition(edition, _EDITIONS, _editions_in(source))
    image_pattern, label_pattern = _EDITIONS[edition]
    images = source.find(image_pattern)
    if edition == "original":  # the SegNet edition's files have the same names
        annotated = {found.parts[0].lower() for found in source.find(_EDITIONS["segnet"][1])}
        theirs = annotated | {f"{split}annot" for split in annotated}
        images = [found for found in images if found.parts[0].lower() not in theirs]
    labels = source.find(label_pattern, LOSSLESS_TYPES)
    table, read = ("camvid", read_colours) if edition == "original" else ("camvid_segnet", read_ids)
    entries = pair(images, labels, partial(_locate, _FAULTS[edition]), read)
    return Plan(class_table(table), entries, recording="camvid")  # both show the same moments


def _editions_in(source: Source) -> list[str]:
    return [edition for edition, (_, labels) in _EDITIONS.items() if source.find(labels)]


def _locate(fault: str, folder: str, name: str, sequence: str, number: str) -> Place:
    known_fault = fault if name == _FAULTY else ""
    return Place(
        name, official_split(folder), sequence, int(number) / _RATE, known_fault=known_fault
    )
