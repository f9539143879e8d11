"""Finds the COCO and LabelMe files of a folder, and the images that they describe."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PureWindowsPath
from posixpath import basename, dirname, join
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

_WORD = r"[^\W_]+"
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


class _ImageFinder:
    """Tells which image an annotation file means, when several folders use the same names."""

    def __init__(self, images: list[Found], annotations: list[SourceFile]) -> None:
        self._by_path = {_stem_path(image.file): image for image in images}
        self._by_name: dict[str, list[Found]] = defaultdict(list)
        for image in images:
            self._by_name[image.parts[1]].append(image)
        self._side_by_side = {
            dirname(file.name) for file in annotations if _stem_path(file) in self._by_path
        }

    def meant_by(self, file: SourceFile, written: str) -> tuple[str, ...] | None:
        """The parts of the image that `file` names by the path `written`, less its suffix."""
        folder = dirname(file.name)
        if beside := self._by_path.get(join(folder, written)):
            return beside.parts
        if folder in self._side_by_side and join(folder, written) == _stem_path(file):
            return None  # its own image is gone, and a namesake elsewhere shows something else
        words, folders = set(re.findall(_WORD, file.name)), set(folder.split("/"))

        def closeness(image: Found) -> tuple[bool, int, int]:
            path = _stem_path(image.file)
            return (
                path.endswith(f"/{written}"),
                len(words.intersection(re.findall(_WORD, path))),
                len(folders.intersection(dirname(path).split("/"))),
            )

        namesakes = self._by_name[basename(written)]
        return max(namesakes, key=closeness).parts if namesakes else None


def find_annotations(source: Source, images: list[Found]) -> Annotations:
    files = source.find(r"([^/]+)", ["json"])
    finder, found = _ImageFinder(images, [file for file, _ in files]), Annotations()
    for file, (name,) in files:
        try:
            content = file.read_json()
            if isinstance(content, dict) and "shapes" in content:
                _add_labelme(found, file, content, finder.meant_by(file, name))
            elif isinstance(content, dict) and {"images", "annotations"} <= content.keys():
                _add_coco(found, file, content, finder)
        except BadFileError:
            image = finder.meant_by(file, name)
            if image is None:
                raise  # it may hold all the labels
            found.labels.append(Found(file, image))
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


def _add_coco(found: Annotations, file: SourceFile, content: Any, finder: _ImageFinder) -> None:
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
            parts = finder.meant_by(file, path.with_suffix("").as_posix())
            if parts is None:
                cause = f"has a label for {image['file_name']!r}, but that image is missing"
                found.skipped.append(Skipped(file.path, cause))
                continue
            found.labels.append(Found(file, parts))
            found.coco_readers[parts] = partial(read_coco, image=image, shapes=shapes[image["id"]])


def _stem_path(file: SourceFile) -> str:
    return file.name.rpartition(".")[0]
