"""A user's own images, with masks, with COCO or LabelMe polygons, or with no labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sa_datasets.adapters.folder.annotations import find_annotations
from sa_datasets.adapters.folder.masks import ClassTable, find_classes, mask_reader, sort_pictures
from sa_datasets.adapters.scanning import advice, lookalikes
from sa_datasets.conversion.own_data import UNLABELLED, content_name, with_camera
from sa_datasets.conversion.pairing import official_split, pair
from sa_datasets.conversion.plan import Entry, Frame, Place, Plan, frames_in
from sa_datasets.conversion.source import IMAGE_TYPES, Found, Source
from sa_datasets.errors import SceneAdaptError
from sa_datasets.spreadsheets import plain

LAYOUT = (
    "images, alone or with labels of the same names: masks in a folder such as labels/ or masks/, "
    "LabelMe files, or a COCO file"
)

_SHORTEST_SEQUENCE = 3


def recognises(source: Source) -> bool:
    return any(file.suffix in IMAGE_TYPES for file in source.files)


def scan(
    source: Source,
    classes: str | Path | None = None,
    labels: str | None = None,
    keep_unlabelled: bool = False,
    sequence: bool | None = None,
    fixed_camera: bool | None = None,
    fov: float | None = None,
    intrinsics: Sequence[float] | None = None,
    pose: Sequence[float] | None = None,
) -> Plan:
    images, masks = sort_pictures(source, labels)
    if masks:
        plan = _with_masks(source, images, masks, find_classes(source, classes), keep_unlabelled)
    else:
        plan = _with_polygons(source, images, classes, keep_unlabelled)
        if (classes or labels) and images and plan.classes is UNLABELLED:
            raise SceneAdaptError(
                f"No labels were found in {source.name}. Name the masks' folder with --labels; "
                "they must be PNG, BMP or TIFF files. For images alone, leave out --classes."
            )
    plan = replace(plan, recording=content_name("folder", plan.entries))
    plan = with_camera(plan, fixed_camera, fov, intrinsics, pose)
    return plan if sequence is False else _in_sequences(plan, sequence or plan.fixed_camera)


def _with_masks(
    source: Source, images: list[Found], masks: list[Found], table: ClassTable | None, keep: bool
) -> Plan:
    if table is None:
        problem = (
            f"{masks[0].file.path} is a mask, but nothing says what its values mean. Give "
            "--classes a CSV with the columns id and name, and r, g and b for colour masks."
        )
        raise SceneAdaptError("\n".join([problem, *advice(lookalikes(source))]))
    read, finding = mask_reader(masks, table)
    entries = [
        replace(entry, read_label=read) if isinstance(entry, Frame) else entry
        for entry in _pair(images, masks, keep)
    ]
    if not any(frame.label for frame in frames_in(entries)):
        raise SceneAdaptError(
            f"No mask in {source.name} has the name and subfolder of an image, starting with "
            f"{masks[0].file.path}. Name them alike, as in images/a.jpg and masks/a.png."
        )
    return Plan(table.classes, entries, "", findings=[finding])


def _with_polygons(
    source: Source, images: list[Found], named_table: str | Path | None, keep: bool
) -> Plan:
    found = find_annotations(source, images)
    entries = _pair(images, found.labels, keep)
    table = find_classes(source, named_table) if named_table or found.labels else None
    if not found.labels:
        return Plan(UNLABELLED, [*entries, *found.skipped], "")
    classes = table.classes if table else found.classes()
    findings = []
    if "background" not in map(plain, classes.names):
        findings.append(
            "Pixels in no shape are ignored. To train them, list a class named background in a "
            "CSV for --classes."
        )
    return Plan(classes, [*map(found.with_reader, entries), *found.skipped], "", findings=findings)


def _pair(images: list[Found], labels: list[Found], keep_unlabelled: bool) -> list[Entry]:
    """An image may go without a label if its whole folder does, or if the user says so."""
    labelled = {found.parts for found in labels}
    folders = set() if keep_unlabelled else {folder for folder, _ in labelled}

    def locate(folder: str, name: str) -> Place:
        needs_label = folder in folders or (folder, name) in labelled
        return Place(f"{folder}/{name}".lstrip("/"), official_split(folder), labelled=needs_label)

    return pair(images, labels, locate)


def _in_sequences(plan: Plan, whole_folders: bool) -> Plan:
    """Files of one folder whose names differ only in their numbers follow each other in time."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for frame in frames_in(plan.entries):
        folder, _, name = frame.place.key.rpartition("/")
        groups[folder, "#" if whole_folders else re.sub(r"\d+", "#", name)].append(frame.place.key)
    moments = {
        key: (f"{folder}/{pattern}".strip("/#_- ") or "frames", position)
        for (folder, pattern), keys in groups.items()
        if whole_folders or len(keys) >= _SHORTEST_SEQUENCE
        for position, key in enumerate(keys)
    }

    def timed(entry: Entry) -> Entry:
        if not (isinstance(entry, Frame) and entry.place.key in moments):
            return entry
        name, position = moments[entry.place.key]
        return replace(entry, place=replace(entry.place, sequence=name, time=position))

    finding = (
        f"{len(moments):,} frames are taken to follow in time, in the order of their names, and "
        "will be split in blocks; --no-sequence overrules this."
    )
    findings = [*plan.findings, finding] if moments else plan.findings
    return replace(plan, entries=list(map(timed, plan.entries)), findings=findings)
