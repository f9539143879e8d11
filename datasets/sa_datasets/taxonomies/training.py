"""The classes that a run learns: a named taxonomy, a dataset's own, or `common`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from sa_datasets.errors import SceneAdaptError
from sa_datasets.spreadsheets import plain
from sa_datasets.taxonomies.catalogue import CLASS_TABLES, load_taxonomy
from sa_datasets.taxonomies.taxonomy import LabelClass, Role, Taxonomy
from sa_datasets.taxonomies.vocabulary import CONCEPTS, words_for


def training_taxonomy(tables: Sequence[Taxonomy], choice: str | Path | None = None) -> Taxonomy:
    """The taxonomy for sources with these class tables.

    By default, the one that their datasets share (carla13 for captures, cityscapes19 for sets
    labelled like Cityscapes), else a lone table's own classes, else `common`. `choice` may be
    "native", "common", a taxonomy's name or a CSV file. Void classes are left out.
    """
    if choice not in (None, "native", "common"):
        chosen = load_taxonomy(str(choice))
        return chosen if chosen.shipped else _without_void(chosen)
    distinct = list({table.classes: table for table in tables if table.scored}.values())
    if not distinct:
        raise SceneAdaptError("The sources have no classes. Choose a labelled dataset.")
    if choice is None:
        defaults = {CLASS_TABLES.get(table.name) if table.shipped else None for table in distinct}
        if len(defaults) == 1 and (default := defaults.pop()):
            return load_taxonomy(default)
    if len(distinct) == 1:
        return _without_void(distinct[0])
    if choice == "native":
        raise SceneAdaptError(
            f"The datasets have different classes ({', '.join(t.name for t in distinct)}), so "
            "'native' does not say which to use. Choose 'common' or a named taxonomy."
        )
    return common_taxonomy(distinct)


def common_taxonomy(tables: Sequence[Taxonomy]) -> Taxonomy:
    """The finest classes that every table can express, whatever the tables' order.

    Overlapping classes merge. A class is dropped if some table hides it in a void or catch-all
    class, and kept if a table merely never shows it, as Virtual KITTI 2 never shows a person.
    """
    members = [[c for c in table.classes if c.role is Role.REGULAR] for table in tables]
    members = _link_by_name(members)
    classes: dict[str, LabelClass] = {}
    for concepts in _merge_overlaps(entry.concepts for own in members for entry in own):
        parts = [[entry for entry in own if entry.concepts & concepts] for own in members]
        hidden = (
            not own and any(entry.concepts & concepts for entry in table.classes)
            for own, table in zip(parts, tables, strict=True)
        )
        if not any(hidden):
            entry = _merged_class(concepts, [own for own in parts if own])
            # A merged class may have been given the name of an unplaced one, which then joins it.
            twin = classes.get(plain(entry.name), entry)
            classes[plain(entry.name)] = replace(
                entry if entry.placed else twin,
                concepts=entry.concepts | twin.concepts,
                core=entry.core | twin.core,
            )
    if not classes:
        raise SceneAdaptError(
            f"{' and '.join(table.name for table in tables)} have no class in common. "
            "Choose a named taxonomy."
        )
    return Taxonomy("common", tuple(sorted(classes.values(), key=_position)))


def _without_void(table: Taxonomy) -> Taxonomy:
    return Taxonomy(table.name, tuple(entry for entry in table.classes if entry.trained))


def _link_by_name(members: list[list[LabelClass]]) -> list[list[LabelClass]]:
    """Make each unplaced class overlap its namesakes in the other tables."""
    unplaced = {plain(c.name): c.concepts for own in members for c in own if not c.placed}
    return [
        [replace(c, concepts=c.concepts.union(unplaced.get(plain(c.name), ()))) for c in own]
        for own in members
    ]


def _merge_overlaps(sets: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    merged: list[frozenset[str]] = []
    for concepts in sets:
        touching = [other for other in merged if other & concepts]
        merged = [other for other in merged if other not in touching]
        merged.append(concepts.union(*touching))
    return merged


def _merged_class(concepts: frozenset[str], parts: list[list[LabelClass]]) -> LabelClass:
    """`parts` holds, for each table, its classes that went into this one."""
    core = frozenset().union(*(entry.core for own in parts for entry in own))
    familiar = [c for c in load_taxonomy("cityscapes19").classes if c.core & core]
    whole = [entry.name for entry in familiar if entry.concepts <= concepts]
    if len(words := words_for(concepts)) == 1:
        name = words[0]
    elif 1 <= len(whole) <= 4:
        name = " + ".join(whole)
    else:
        names = (" + ".join(entry.name for entry in own) for own in parts)
        name = min(names, key=lambda text: (text.count(" + "), len(text), text))
    colour = familiar[0].colour if familiar else min(own[0].colour for own in parts)
    return LabelClass(name, colour, concepts, core)


def _position(entry: LabelClass) -> tuple[int, int, str]:
    """Cityscapes' classes come first, in its order, and unplaced classes last."""
    familiar = [bool(c.core & entry.core) for c in load_taxonomy("cityscapes19").classes]
    known = [concept in entry.core for concept in CONCEPTS]
    return [*familiar, True].index(True), [*known, True].index(True), entry.name
