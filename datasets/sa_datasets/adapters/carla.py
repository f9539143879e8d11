"""Image folders recorded from CARLA by other tools, with raw tags or palette colours."""

import re
from functools import partial

from sa_datasets.conversion.bonnets import without_bonnets
from sa_datasets.conversion.images import Mask, decode_mask
from sa_datasets.conversion.labels import (
    LabelReader,
    colours_in,
    read_colours,
    read_red,
    table_colours,
)
from sa_datasets.conversion.own_data import content_name
from sa_datasets.conversion.pairing import below_common_folder, official_split, pair
from sa_datasets.conversion.plan import Place, Plan, readable, spread
from sa_datasets.conversion.source import LOSSLESS_TYPES, Source
from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.taxonomies import class_table
from sa_datasets.taxonomies.taxonomy import Colour

LAYOUT = "CameraRGB/ with CameraSeg/, or RGB/ with Segmentation_Images/, paired by name"

_IMAGES = r"(.*?)/?(?:(?<![^/])(?:CameraRGB|RGB)/)+([^/]+)"
_LABELS = r"(.*?)/?(?:(?<![^/])(?:CameraSeg|Segmentation_Images)/)+([^/]+)(?<!_labelTrainIds)"
_VERSIONS = {13: "up to 0.9.9", 23: "0.9.10 to 0.9.13", 29: "0.9.14 and later"}
_CAR = {13: 10, 23: 10, 29: 14}
_CLIENT_0_8_COLOURS: dict[Colour, int] = {(72, 0, 90): 3, (0, 0, 255): 10}
_PROBES = 12


def recognises(source: Source) -> bool:
    return bool(source.find(r"(?:CameraSeg|Segmentation_Images)/[^/]+"))


def scan(source: Source, tags: int | None = None, keep_bonnet: bool = False) -> Plan:
    if tags is not None and tags not in _VERSIONS:
        raise unknown_name("tag scheme", str(tags), map(str, _VERSIONS))
    images, labels = below_common_folder(source.find(_IMAGES), source.find(_LABELS, LOSSLESS_TYPES))
    masks = list(readable(spread([found.file for found in labels], _PROBES), decode_mask))
    tags, read = _encoding(masks, tags)
    classes = class_table(f"carla_{tags}")
    entries, findings = pair(images, labels, _locate, read), []
    if not keep_bonnet:
        entries, share = without_bonnets(entries, classes, _CAR[tags])
        if share:
            findings.append(
                f"The camera car's bonnet is tagged as a vehicle in {share:.0%} of the picture. "
                "It is stored as ignored; --keep-bonnet keeps it."
            )
    return Plan(classes, entries, content_name("carla", entries), findings=findings)


def _locate(folder: str, name: str) -> Place:
    key, split = f"{folder}/{name}".lstrip("/"), official_split(folder)
    numbered = re.fullmatch(r"(.*?)[_-]?(\d+)", key)
    if not numbered:
        return Place(key, split)
    # The files do not say how fast they were recorded, so a frame counts as a second.
    return Place(key, split, sequence=numbered[1].strip("/") or "drive", time=int(numbered[2]))


def _encoding(masks: list[Mask], tags: int | None) -> tuple[int, LabelReader]:
    seen = [colours_in(mask) for mask in masks]
    raw = [
        colours
        for colours in seen
        if all(g == b and g in (0, r) and r < 64 for r, g, b in colours)  # red, or saved as grey
    ]
    if 2 * len(raw) >= len(seen):
        highest = max(
            (r for colours in raw for r, _, _ in colours if r < max(_VERSIONS)), default=0
        )
        fitting = [scheme for scheme in _VERSIONS if highest < scheme]
        return tags or _only(fitting if masks else [13]), read_red
    misfits = {scheme: len(set().union(*seen).difference(_palette(scheme))) for scheme in _VERSIONS}
    tags = tags or _only([s for s in _VERSIONS if misfits[s] == min(misfits.values())])
    return tags, partial(read_colours, ids=_palette(tags))


def _only(schemes: list[int]) -> int:
    if len(schemes) > 1:
        choices = ", ".join(f"--tags {s} (CARLA {_VERSIONS[s]})" for s in schemes)
        raise SceneAdaptError(
            "The labels fit several of CARLA's tag schemes, in which the same value means "
            f"different classes. Say which recorded them: {choices}."
        )
    return schemes[0]


def _palette(tags: int) -> dict[Colour, int]:
    return table_colours(class_table(f"carla_{tags}")) | (_CLIENT_0_8_COLOURS if tags == 13 else {})
