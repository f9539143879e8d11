"""Cityscapes: fine labels where there are any, else coarse ones. The test split is unlabelled."""

from functools import partial

from sa_datasets.adapters.scanning import choose_edition
from sa_datasets.conversion.pairing import pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.taxonomies import class_table

LAYOUT = (
    "leftImg8bit/train/CITY/NAME_leftImg8bit.png with gtFine/train/CITY/NAME_gtFine_labelIds.png, "
    "or gtCoarse in place of gtFine"
)

_FRAME = r"(train|val|test|train_extra)/[^/]+/([^/]+_\d+_\d+)"
_LABELS = {"fine": _FRAME + "_gtFine_labelIds", "coarse": _FRAME + "_gtCoarse_labelIds"}
_FAULTS = {"troisdorf_000000_000073": "is black in the official release"}


def recognises(source: Source) -> bool:
    return bool(source.find(_FRAME + r"_(?:leftImg8bit|gtFine_labelIds|gtCoarse_labelIds)"))


def scan(source: Source, edition: str | None = None) -> Plan:
    images = source.find(f"leftImg8bit/{_FRAME}_leftImg8bit")
    labels = {name: source.find(pattern, LOSSLESS_TYPES) for name, pattern in _LABELS.items()}
    # Both editions label train and val, and each frame is stored once.
    main = choose_edition(edition, _LABELS, [name for name in labels if labels[name]][:1])
    editions = dict.fromkeys(["train", "val", "test"], main)
    findings = []
    # The extra images are a download of their own, which most users of gtCoarse go without.
    if edition != "fine" and any(found.parts[0].lower() == "train_extra" for found in images):
        editions["train_extra"] = "coarse"
        if main == "fine":
            findings.append("train_extra has coarse labels; `:category=fine` selects the others.")
    images = [found for found in images if found.parts[0].lower() in editions]
    chosen = [
        f for name in labels for f in labels[name] if editions.get(f.parts[0].lower()) == name
    ]
    entries = pair(images, chosen, partial(_locate, editions))
    return Plan(class_table("cityscapes"), entries, recording="cityscapes", findings=findings)


def _locate(editions: dict[str, str], folder: str, name: str) -> Place:
    split = folder.lower()
    labelled = split != "test"  # its label files mark only the ego vehicle and the border
    return Place(
        name,
        split.removesuffix("_extra"),
        category=editions[split] if labelled else "",
        labelled=labelled,
        known_fault=_FAULTS.get(name, ""),
    )
