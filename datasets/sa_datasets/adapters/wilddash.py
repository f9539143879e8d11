"""WildDash 2: COCO panoptic labels, whose PNGs hold segment ids that panoptic.json explains."""

import re
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from sa_datasets.conversion.images import decode_mask
from sa_datasets.conversion.labels import as_colours, packed, runs
from sa_datasets.conversion.pairing import official_split, pair
from sa_datasets.conversion.plan import Frame, Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, BadFileError, Source, SourceFile
from sa_datasets.errors import SceneAdaptError
from sa_datasets.sample import Pixels
from sa_datasets.taxonomies import Taxonomy, class_table

LAYOUT = "images/NAME.jpg with panoptic/NAME.png and panoptic.json"

_AGREED_IDS = range(39)  # the same in both class lists that the makers publish

type Segments = dict[int, int | str]  # each segment's class id, or its category if that is unknown


def recognises(source: Source) -> bool:
    return bool(source.find("panoptic", ["json"]))


def scan(source: Source) -> Plan:
    classes = class_table("wilddash2")
    images = source.find(r"images/([^/]+)")
    labels = source.find(r"panoptic/([^/]+)(?<!_labelTrainIds)", LOSSLESS_TYPES)
    segments: dict[str, Segments] = {}
    for file, _ in source.find("panoptic", ["json"]):
        segments |= _segments(file, classes)
    if labels and not segments and not source.find(r"panoptic/[\w-]{22}"):  # those are Mapillary's
        raise SceneAdaptError(
            f"{source.name} has no panoptic.json, without which its labels cannot be read. "
            "Add the one from wd_public_v2p0.zip."
        )
    splits = {
        PurePosixPath(line.strip()).stem: official_split(name)
        for file, (name,) in source.find(r"random_split/(training|validation)", ["txt"])
        for line in file.read().decode("utf-8-sig", "replace").splitlines()
    }
    benchmark = {found.parts[0] for found in source.find(r"wd_both.*/images/([^/]+)")}

    def locate(name: str) -> Place:
        if name in benchmark and name not in segments:
            return Place(name, "test", labelled=False)
        return Place(name, splits.get(name, ""))

    entries = [
        replace(entry, read_label=partial(_read, segments=segments.get(entry.place.key)))
        if isinstance(entry, Frame)
        else entry
        for entry in pair(images, labels if segments else [], locate)
    ]
    return Plan(classes, entries, recording="wilddash2")


def _segments(file: SourceFile, classes: Taxonomy) -> dict[str, Segments]:
    content = file.read_json()
    by_name = {_letters(name): number for number, name in enumerate(classes.names)}
    try:
        ids: Segments = {}
        for category in content["categories"]:
            number, name = category["id"], category["name"]
            fallback = number if number in _AGREED_IDS else name
            ids[number] = by_name.get(_letters(name), fallback)
        return {
            PurePosixPath(annotation["file_name"]).stem: {
                int(part["id"]): ids.get(part["category_id"], str(part["category_id"]))
                for part in annotation["segments_info"]
            }
            for annotation in content["annotations"]
        }
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise BadFileError(file, f"is not in COCO's panoptic format ({error!r})") from error


def _read(file: SourceFile, classes: Taxonomy, segments: Segments | None) -> Pixels:
    if segments is None:
        raise BadFileError(file, "is not listed in panoptic.json")
    codes = packed(as_colours(decode_mask(file)))
    values, lengths = runs(codes)
    present, positions = np.unique(values, return_inverse=True)
    ids = [segments.get(code, 0) for code in present.tolist()]  # in no segment: unlabeled
    if unknown := [number for number in ids if isinstance(number, str)]:
        raise BadFileError(file, f"has a segment of the unknown category {unknown[0]!r}")
    return np.repeat(np.array(ids, np.uint8)[positions], lengths).reshape(codes.shape)


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
