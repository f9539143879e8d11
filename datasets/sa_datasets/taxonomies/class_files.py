"""Class tables and taxonomies as CSV files, the package's own and users' alike."""

import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.spreadsheets import Row, plain, read_csv, write_csv
from sa_datasets.taxonomies import vocabulary
from sa_datasets.taxonomies.taxonomy import (
    IGNORE,
    Colour,
    LabelClass,
    Role,
    Taxonomy,
    distinct_colour,
)

_COLUMNS = {
    "id": ["class id", "classid", "label id", "labelid", "index", "value", "pixel value"],
    "name": ["class", "class name", "classname", "class names", "label", "label name"],
    "r": ["red"],
    "g": ["green"],
    "b": ["blue"],
    "colour": ["color", "hex", "rgb", "hex colour", "hex color"],
    "concept": ["concepts"],
    "mostly": [],
    "role": [],
}


def read_class_table(path: str | Path) -> Taxonomy:
    """A dataset's own classes, from a CSV with a `name` column.

    `id` is the value in the label files, 0 to 254; without that column, rows count from 0. Gaps
    between ids become classes that are missing from `.ids`. A void row may have the id 255.
    Colours are `r`, `g`, `b` or one `colour` column, and are made up where none is given; see
    `read_class_colours`. A class with no `concept` stays unplaced.
    """
    return _read(Path(path), place_by_name=False)


def read_class_colours(path: str | Path) -> dict[Colour, int]:
    """The id of each colour that a class CSV states, for decoding colour masks.

    A class may have several rows, one for each of its colours. The id may be IGNORE.
    """
    ids: dict[Colour, int] = {}
    for number, row in _numbered_rows(Path(path)):
        colour = _colour(row)
        if colour and ids.setdefault(colour, number) != number:
            raise row.error(
                f"{row['name']!r} has the colour {colour} of an earlier class, so colour masks "
                "cannot tell them apart. Give each class its own colour."
            )
    return ids


def read_taxonomy(path: Path) -> Taxonomy:
    """Classes to map datasets onto. A name from the vocabulary needs no `concept`."""
    taxonomy = _read(path, place_by_name=True)
    for first, second in combinations(taxonomy.classes, 2):
        if shared := first.concepts & second.concepts:
            raise SceneAdaptError(
                f"{path}: {first.name!r} and {second.name!r} both hold "
                f"{', '.join(vocabulary.words_for(shared))}. Give each concept to one class."
            )
    return taxonomy


def write_class_table(path: Path, taxonomy: Taxonomy) -> None:
    """Write a file that `read_class_table` reads back as the same classes."""
    rows = []
    for number in taxonomy.ids:
        entry = taxonomy.classes[number]
        concepts, core = ("; ".join(vocabulary.words_for(s)) for s in (entry.concepts, entry.core))
        role = "" if entry.role is Role.REGULAR else entry.role.value
        mostly = "" if core == concepts else core
        if not entry.concepts:
            concepts, role = "void", ""
        rows.append([number, entry.name, *entry.colour, concepts, mostly, role])
    write_csv(path, ["id", "name", "r", "g", "b", "concept", "mostly", "role"], rows)


def _read(path: Path, place_by_name: bool) -> Taxonomy:
    classes: dict[int, LabelClass] = {}
    for number, row in _numbered_rows(path):
        entry = _label_class(row, number, place_by_name)
        if number == IGNORE:
            if entry.trained:
                raise row.error(
                    f"the id {IGNORE} means 'ignore', so {entry.name!r} cannot have it. Give the "
                    "class an id up to 254, or write 'void' in a 'concept' column."
                )
        elif number in classes:
            earlier = classes[number]
            other_concepts = row["concept"] and entry.concepts != earlier.concepts
            if plain(earlier.name) != plain(entry.name) or other_concepts:
                raise row.error(
                    f"the id {number} already belongs to {earlier.name!r}. Give each class its "
                    "own id, and list all of its concepts in one cell."
                )
        elif entry.trained and plain(entry.name) in (plain(c.name) for c in classes.values()):
            raise row.error(f"{entry.name!r} is listed twice. Give each class its own name.")
        else:
            classes[number] = entry
    if not classes:
        raise SceneAdaptError(f"{path} lists no class. Add a row for each below the header.")
    dense = [
        classes.get(number, LabelClass(f"unused {number}", (0, 0, 0), role=Role.UNUSED))
        for number in range(max(classes) + 1)
    ]
    return Taxonomy(path.stem, tuple(_narrowed(entry, dense) for entry in dense))


def _numbered_rows(path: Path) -> list[tuple[int, Row]]:
    rows = read_csv(path, _COLUMNS, required="name")
    if any(row["id"] for row in rows):
        return [(_byte(row, "id", row["id"]), row) for row in rows]
    if len(rows) > IGNORE:
        raise rows[IGNORE].error(f"labels hold at most {IGNORE} classes. Merge or drop some.")
    for column in rows[0].cells if rows else ():
        cells = [row[column] for row in rows]
        numbers = column not in _COLUMNS and all(map(str.isdecimal, cells))
        if numbers and len(set(cells)) == len(cells) and cells != list(map(str, range(len(rows)))):
            raise SceneAdaptError(
                f"{path} has no 'id' column, and {column!r} might hold the ids. Name that column "
                "'id' if it does, and otherwise add one."
            )
    return list(enumerate(rows))


def _label_class(row: Row, number: int, place_by_name: bool) -> LabelClass:
    name = " ".join(row["name"].split())
    if not name:
        raise row.error("the class has no name. Fill it in, or delete the row.")
    entry = LabelClass.unplaced(name, _colour(row) or distinct_colour(number))
    if plain(row["concept"]) in vocabulary.VOID_WORDS:
        return LabelClass(name, entry.colour, role=Role.VOID)
    words = _words(row, "concept")
    if not words and place_by_name and (word := vocabulary.find_word(name)):
        words = [word]
    if words:
        concepts = frozenset().union(*map(vocabulary.concepts_of, words))
        core = frozenset().union(*map(vocabulary.core_of, _words(row, "mostly") or words))
        if not core <= concepts:
            raise row.error(f"{row['mostly']!r} is no part of {name!r}. Add it to the concepts.")
        entry = LabelClass(name, entry.colour, concepts, core)
    if not row["role"]:
        return entry
    roles = {plain(role): role for role in Role if role is not Role.UNUSED}
    if plain(row["role"]) not in roles:
        raise row.error(str(unknown_name("role", row["role"], roles.values())))
    return replace(entry, role=roles[plain(row["role"])])


def _narrowed(entry: LabelClass, table: list[LabelClass]) -> LabelClass:
    """Beside a class "bus", the class "vehicle" means the other vehicles."""
    if entry.role in (Role.UNSCORED, Role.VOID):
        return entry  # such a class is often "one of the others, but unclear which"
    narrower = (other.concepts for other in table if other.concepts < entry.concepts)
    concepts = entry.concepts.difference(*narrower) or entry.concepts
    return replace(entry, concepts=concepts, core=entry.core & concepts or concepts)


def _words(row: Row, column: str) -> list[str]:
    words = []
    for text in filter(plain, re.split(r"[;,|+\n]", row[column])):
        word = vocabulary.find_word(text)
        if word is None:
            raise row.error(str(unknown_name("concept", plain(text), sorted(vocabulary.WORDS))))
        words.append(word)
    return words


def _colour(row: Row) -> Colour | None:
    parts = [row["r"], row["g"], row["b"]]
    if not any(parts):
        if not row["colour"]:
            return None
        digits = re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})", row["colour"].lower())
        parts = (
            [str(part) for part in bytes.fromhex(digits[1])]
            if digits
            else re.split(r"[\s,;]+", row["colour"].lower().removeprefix("rgb").strip("()[] "))
        )
        if len(parts) != 3:
            raise row.error(f"{row['colour']!r} is no colour. Write #804080 or 128 64 128.")
    red, green, blue = (
        _byte(row, f"{channel} value", text)
        for channel, text in zip(("red", "green", "blue"), parts, strict=True)
    )
    return red, green, blue


def _byte(row: Row, what: str, text: str) -> int:
    whole = re.fullmatch(r"0*(\d{1,3})(?:[.,]00?)?", text)  # spreadsheets may show 7 as 7.00
    if not whole or int(whole[1]) > 255:
        raise row.error(f"the {what} is {text!r}. Write a whole number from 0 to 255.")
    return int(whole[1])
