"""Finds the COCO and LabelMe files of a folder, and the images that they describe."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PureWindowsPath
from typing import Any
from unicodedata import normalize

from sa_datasets.conversion.labels import LabelReader
from sa_datasets.conversion.plan import Entry, Frame, Skipped
from sa_datasets.conversion.polygons import IGNORED, blamed_on, has_area, read_coco, read_labelme
from sa_datasets.conversion.source import BadFileError, Found, Source, SourceFile
from sa_datasets.errors import SceneAdaptError
from sa_datasets.sample import IGNORE
from sa_datasets.spreadsheets import plain
from sa_datasets.taxonomies import LabelClass, Role, Taxonomy

_UNUSED = LabelClass("unused", (0, 0, 0), role=Role.UNUSED)


@dataclass
class Annotations:
    labels: list[Found] = field(default_factory=list)  # each with the parts of its image
    skipped: list[Skipped] = field(default_factory=list)
    coco_readers: dict[tuple[str, ...], LabelReader] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # of classes, by their plain form
    coco_ids: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    def classes(self) -> Taxonomy:
        """COCO's own ids if labels can hold them; else the classes in the order of their names."""
        names = sorted(set(self.names) - {IGNORED}, key=lambda name: (name != "background", name))
        if not names:
            raise SceneAdaptError(f"{self.labels[0].file.path} has no shapes. Draw some first.")
        by_id = {min(ids): name for name, ids in self.coco_ids.items() if len(ids) == 1}
        if sorted(by_id.values()) != sorted(names) or not 0 <= min(by_id) <= max(by_id) < IGNORE:
            by_id = dict(enumerate(names))
        dense = [self.names.get(by_id.get(i, ""), f"unused {i}") for i in range(max(by_id) + 1)]
        listed = Taxonomy.from_names("polygons", dense).classes
        classes = (
            entry if i in by_id else replace(_UNUSED, name=entry.name)
            for i, entry in enumerate(listed)
        )
        return Taxonomy("polygons", tuple(classes))

    def with_reader(self, entry: Entry) -> Entry:
        if not (isinstance(entry, Frame) and entry.label):
            return entry
        folder, _, name = entry.place.key.rpartition("/")
        if coco := self.coco_readers.get((folder, name)):
            return replace(entry, read_label=coco)
        return replace(entry, read_label=read_labelme, drawn_upright=True)


def find_annotations(source: Source, images: list[Found]) -> Annotations:
    by_name: dict[str, list[Found]] = defaultdict(list)
    for image in images:
        by_name[image.parts[1]].append(image)
    found = Annotations()
    for file, (name,) in source.find(r"([^/]+)", ["json"]):
        try:
            content = file.read_json()
            if isinstance(content, dict) and "shapes" in content:
                _add_labelme(found, file, content, _nearest(by_name[name], file, name))
            elif isinstance(content, dict) and {"images", "annotations"} <= content.keys():
                _add_coco(found, file, content, by_name)
        except BadFileError:
            if not by_name[name]:
                raise  # it may hold all the labels
            found.labels.append(Found(file, _nearest(by_name[name], file, name) or ()))
    return found


def _add_labelme(
    found: Annotations, file: SourceFile, content: Any, image: tuple[str, ...] | None
) -> None:
    if image is None:
        found.skipped.append(Skipped(file.path, "is a label without its image"))
        return
    with blamed_on(file, "LabelMe"):
        for shape in filter(has_area, content["shapes"]):
            found.names.setdefault(plain(str(shape["label"])), str(shape["label"]).strip("_ "))
    found.labels.append(Found(file, image))


def _add_coco(
    found: Annotations, file: SourceFile, content: Any, by_name: dict[str, list[Found]]
) -> None:
    with blamed_on(file, "COCO"):
        categories = {category["id"]: str(category["name"]) for category in content["categories"]}
        shapes = defaultdict(list)
        for annotation in content["annotations"]:
            if annotation.get("segmentation"):
                number = annotation["category_id"]
                name = categories.get(number, f"with the id {number}")
                shapes[annotation["image_id"]].append((name, annotation["segmentation"]))
        if not shapes:  # boxes, captions or key points
            found.skipped.append(Skipped(file.path, "holds no polygons or masks", known=True))
            return
        for number, name in categories.items():
            found.names.setdefault(plain(name), name)
            found.coco_ids[plain(name)].add(int(number))
        for image in content["images"]:
            path = PureWindowsPath(normalize("NFC", image["file_name"]))  # takes either slash
            parts = _nearest(by_name[path.stem], file, path.with_suffix("").as_posix())
            if parts is None:
                cause = f"has a label for {image['file_name']!r}, but that image is missing"
                found.skipped.append(Skipped(file.path, cause))
                continue
            found.labels.append(Found(file, parts))
            found.coco_readers[parts] = partial(read_coco, image=image, shapes=shapes[image["id"]])


def _nearest(images: list[Found], file: SourceFile, written: str) -> tuple[str, ...] | None:
    """Of images with one name, the one that an annotation file means by the path `written`."""

    def closeness(image: Found) -> tuple[int, int]:
        path = image.file.name.rpartition(".")[0]
        words = set(re.findall(r"[^\W_]+", file.name)) & set(re.findall(r"[^\W_]+", path))
        return path.endswith(f"/{written}"), len(words)

    return max(images, key=closeness).parts if images else None
