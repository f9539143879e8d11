"""Where each class of one table goes in another, and why."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sa_datasets.spreadsheets import plain
from sa_datasets.taxonomies.catalogue import conventions
from sa_datasets.taxonomies.taxonomy import IGNORE, LabelClass, Taxonomy


class Destination(NamedTuple):
    id: int  # in the target; IGNORE if the class is ignored
    reason: str = ""  # empty when the target's class simply contains the source's
    exception: bool = False


def lookup_table(source: Taxonomy, target: Taxonomy) -> NDArray[np.uint8]:
    """The target's id for each of the 256 label values; IGNORE where it has no class."""
    table = np.full(256, IGNORE, np.uint8)
    table[: len(source)] = [destination.id for destination in destinations(source, target)]
    return table


@lru_cache(maxsize=256)
def destinations(source: Taxonomy, target: Taxonomy) -> tuple[Destination, ...]:
    """One entry for each class of `source`."""
    if source.classes == target.classes:
        return tuple(map(Destination, range(len(source))))
    listed = conventions(source, target)
    ids = {plain(entry.name): i for i, entry in enumerate(target.classes) if entry.trained}
    found = []
    for entry in source.classes:
        namesake = ids.get(plain(entry.name), IGNORE)
        if entry.name in listed:
            goes_to, reason = listed[entry.name]
            found.append(Destination(ids.get(plain(goes_to), IGNORE), reason, exception=True))
        else:
            found.append(_destination(entry, target, namesake))
    return tuple(found)


def _destination(entry: LabelClass, target: Taxonomy, namesake: int) -> Destination:
    if not entry.concepts:
        return Destination(IGNORE, "void")
    overlapping = {
        i: other
        for i, other in enumerate(target.classes)
        if other.trained and other.concepts & entry.concepts
    }
    for concepts in (entry.concepts, entry.core):
        holders = [i for i, other in overlapping.items() if concepts <= other.concepts]
        if namesake in holders or len(holders) == 1:
            holder = namesake if namesake in holders else holders[0]
            if concepts == entry.concepts:
                return Destination(holder)
            rest = ", ".join(other.name for i, other in overlapping.items() if i != holder)
            return Destination(holder, f"mostly; also {rest}" if rest else "mostly", exception=True)
    if namesake != IGNORE and not (entry.placed and target.classes[namesake].placed):
        return Destination(namesake, "same name")
    if not entry.trained:
        return Destination(IGNORE, "void")
    names = ", ".join(other.name for other in overlapping.values())
    if len(overlapping) > 1:
        return Destination(IGNORE, f"spans {names}")
    if overlapping:
        return Destination(IGNORE, f"only partly {names}")
    return Destination(IGNORE, "no such class" if entry.placed else "has no concept")
