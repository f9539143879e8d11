"""Tells a user's masks from their images, and finds out how to read them."""

import re
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sa_datasets.conversion.images import decode_image, decode_mask
from sa_datasets.conversion.labels import (
    LabelReader,
    colours_in,
    holds_greys,
    packed,
    read_colours,
    read_ids,
    table_colours,
)
from sa_datasets.conversion.pairing import below_common_folder
from sa_datasets.conversion.plan import readable, spread
from sa_datasets.conversion.source import LOSSLESS_TYPES, Found, Source
from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.taxonomies import (
    CLASS_TABLES,
    TAXONOMIES,
    Taxonomy,
    class_table,
    load_taxonomy,
    read_class_colours,
    read_class_table,
)
from sa_datasets.taxonomies.taxonomy import Colour

_MASK_WORDS = (
    r"labels?|masks?|annotations?|annot|ann(?:_dir)?|gt|ground[ _-]?truth|segs?"
    r"|segmentation(?:s|class)?|semantics?"
)
_IMAGE_WORDS = r"images?|imgs?|img_dir|jpegimages|rgb|frames|photos"
# What lies beside masks in many datasets, and is neither image nor mask.
_OTHER_FOLDER = re.compile(
    r"()(?:depths?|disparity|instances?|segmentationobject|overlays?|\w*visuali[sz]ations?)", re.I
)
_SPLIT = r"(?:(train|val|valid|test)[ _-]?)?"  # as in train_labels and valannot
_MASK_FOLDER = re.compile(f"{_SPLIT}(?:{_MASK_WORDS})", re.I)
_IMAGE_FOLDER = re.compile(f"{_SPLIT}(?:{_IMAGE_WORDS})", re.I)
_MASK_ENDING = re.compile(r"(?:[_.-](?:labels?|labelids|masks?|gt|seg|L)|\.jpe?g|\.png)$", re.I)
_PROBES = 12
_MOST_MASK_COLOURS = 64  # a grey photograph has more


class ClassTable(NamedTuple):
    classes: Taxonomy
    colours: dict[Colour, int]  # only those that the user stated
    colour_fault: str = ""  # why they cannot decode colour masks


def find_classes(source: Source, named: str | Path | None) -> ClassTable | None:
    """The table that the user named, else one that lies in the source under a usual name."""
    if named in CLASS_TABLES or named in TAXONOMIES:
        classes = class_table(str(named)) if named in CLASS_TABLES else load_taxonomy(str(named))
        return ClassTable(classes, table_colours(classes))
    if named:
        if not (Path(named).suffix or Path(named).exists()):
            raise unknown_name(
                "class table", str(named), [*TAXONOMIES, *CLASS_TABLES, "a CSV file"]
            )
        return _read_table(Path(named))
    files = [found.file for found in source.find(r"classes|class[_-]?(?:dict|table)", ["csv"])]
    if len({file.read() for file in files}) > 1:
        raise SceneAdaptError(
            f"{files[0].path} and {files[-1].path} may differ. Name one with --classes."
        )
    if not files:
        return None
    with files[0].on_disk() as path:
        return _read_table(path)


def sort_pictures(source: Source, label_folder: str | None) -> tuple[list[Found], list[Found]]:
    """Images and masks, each with the parts (folder, name) by which they pair."""
    pictures, _ = below_common_folder(source.find(r"(.*/)?([^/]+)(?<!_labelTrainIds)"), [])
    images, masks = _by_folder(pictures, label_folder)
    if label_folder and not masks and not source.find(r"[^/]+", ["json"]):
        raise SceneAdaptError(
            f"{source.name} has no masks in a folder named {label_folder!r}. Check --labels."
        )
    if not masks:
        images, masks = _mixed_masks(images)
    if masks and not any(mask.file.suffix in LOSSLESS_TYPES for mask in masks):
        raise SceneAdaptError(f"{masks[0].file.path} is a lossy file. Save masks as PNG.")
    if masks:
        images = [found for found in images if not _without_folder(found, _OTHER_FOLDER)]
    names = {found.parts[1] for found in images}
    masks = [
        Found(file, (folder, name if name in names else _MASK_ENDING.sub("", name)))
        for file, (folder, name) in masks
        if file.suffix in LOSSLESS_TYPES
    ]
    return below_common_folder(images, masks)


def mask_reader(masks: list[Found], table: ClassTable) -> tuple[LabelReader, str]:
    """One way to read all masks, and a sentence that names it."""
    votes, seen = [], set()
    for mask in readable(spread([found.file for found in masks], _PROBES), decode_mask):
        colours = colours_in(mask)
        seen |= colours if mask.palette is None or holds_greys(mask.palette) else set()
        if colours != {(0, 0, 0)}:  # black is no evidence: it is also the id 0
            grey = all(r == g == b for r, g, b in colours)
            only_colours = mask.values.ndim == 3 and not grey
            votes.append(only_colours or colours <= table.colours.keys())
    if 2 * sum(votes) <= len(votes):
        if seen == {(0, 0, 0), (255, 255, 255)} and len(table.classes.ids) > 1:
            raise SceneAdaptError(
                f"Masks such as {masks[0].file.path} hold only 0 and 255, and as an id 255 means "
                "'ignore'. If white is a class, give the classes their colours in the columns "
                "r, g and b: 0,0,0 and 255,255,255."
            )
        return partial(read_ids, allow_ignore=True), "The masks are read as class ids."
    if not table.colours:
        raise SceneAdaptError(
            table.colour_fault
            or f"{masks[0].file.path} holds colours, but the table {table.classes.name} gives "
            "none. Add the columns r, g and b."
        )
    return partial(read_colours, ids=table.colours), "The masks are read by their colours."


def _read_table(path: Path) -> ClassTable:
    classes = read_class_table(path)
    try:
        return ClassTable(classes, read_class_colours(path))
    except SceneAdaptError as error:  # classes may share a colour, as long as masks hold ids
        return ClassTable(classes, {}, str(error))


def _by_folder(pictures: list[Found], label_folder: str | None) -> tuple[list[Found], list[Found]]:
    """Images and masks, as far as their folders tell them apart."""
    named = _MASK_FOLDER
    if label_folder:
        named = re.compile(f"(){re.escape(Path(label_folder).name)}", re.I)
    images, masks = [], []
    for found in pictures:
        if mask := _without_folder(found, named):
            masks.append(mask)
        elif not _without_folder(found, _MASK_FOLDER):
            images.append(_without_folder(found, _IMAGE_FOLDER) or found)
    if label_folder and not (images and masks):  # rgb/train and truth/train differ further up
        path = f"/{Path(label_folder).as_posix().strip('/')}/"
        sides: tuple[list[Found], list[Found]] = [], []
        for found in pictures:
            sides[path in f"/{Path(found.file.path).as_posix()}"].append(found)
        if all(sides):
            return sides
    return images, masks


def _without_folder(found: Found, pattern: re.Pattern[str]) -> Found | None:
    """The file less the folders that match, of which only a split's name stays; None if none do."""
    folder, name = found.parts
    matches = [(part, pattern.fullmatch(part)) for part in folder.split("/")]
    if not any(match for _, match in matches):
        return None
    kept = (match[1] if match else part for part, match in matches)
    return Found(found.file, ("/".join(filter(None, kept)), name))


def _mixed_masks(pictures: list[Found]) -> tuple[list[Found], list[Found]]:
    """Where no folder's name gives masks away, their own names or their few colours do."""
    named = {found.parts for found in pictures}
    masks = [
        found
        for found in pictures
        if (stem := _MASK_ENDING.sub("", found.parts[1])) != found.parts[1]
        and (found.parts[0], stem) in named
    ]
    if not masks:
        masks = _flat_twins(pictures)
    paths = {found.file.path for found in masks}
    return [found for found in pictures if found.file.path not in paths], masks


def _flat_twins(pictures: list[Found]) -> list[Found]:
    """The lossless files of a folder, if they have few colours and their namesakes many."""
    twins: dict[str, list[Found]] = defaultdict(list)
    kinds: dict[tuple[str, str], list[Found]] = defaultdict(list)
    for found in pictures:
        twins[found.parts[1]].append(found)
        kinds[found.parts[0], found.file.suffix].append(found)

    @cache
    def colours(found: Found) -> int:
        return len(np.unique(packed(decode_image(found.file).pixels[::2, ::2].copy())))

    def is_flat_twin(found: Found) -> bool:
        others = (colours(twin) for twin in twins[found.parts[1]][:3] if twin is not found)
        return colours(found) <= _MOST_MASK_COLOURS < max(others)

    masks = []
    for (_, suffix), files in kinds.items():
        paired = [found for found in files if len(twins[found.parts[1]]) > 1]
        verdicts = (
            list(readable(spread(paired, 3), is_flat_twin)) if suffix in LOSSLESS_TYPES else []
        )
        if verdicts and all(verdicts):
            masks += files
    return masks
