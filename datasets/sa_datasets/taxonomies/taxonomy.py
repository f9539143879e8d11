"""A list of classes: what a dataset's label values mean, or what a network predicts."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sa_datasets.errors import SceneAdaptError
from sa_datasets.spreadsheets import plain
from sa_datasets.taxonomies.vocabulary import CONCEPTS, VOID_WORDS, concepts_of, find_word

IGNORE = 255

type Colour = tuple[int, int, int]


class Role(StrEnum):
    REGULAR = "regular"
    CATCH_ALL = "catch-all"  # a mixed bag such as "other"; `common` merges nothing through it
    UNSCORED = "unscored"  # trained, but left out of means and of `common`
    VOID = "void"  # never trained
    UNUSED = "unused"  # fills a gap between a table's ids


@dataclass(frozen=True)
class LabelClass:
    name: str
    colour: Colour
    concepts: frozenset[str] = frozenset()  # a class without any maps to nothing
    core: frozenset[str] = frozenset()  # those of the concepts that hold most of its pixels
    role: Role = Role.REGULAR

    @classmethod
    def unplaced(cls, name: str, colour: Colour) -> Self:
        """A class outside the vocabulary. Its name is its one concept."""
        if plain(name) in VOID_WORDS:
            return cls(name, colour, role=Role.VOID)
        own = frozenset({f"name:{plain(name)}"})
        return cls(name, colour, own, own)

    @property
    def placed(self) -> bool:
        return not self.concepts.isdisjoint(CONCEPTS)

    @property
    def trained(self) -> bool:
        return self.role not in (Role.VOID, Role.UNUSED)

    @property
    def moving(self) -> bool:
        word = None if self.placed else find_word(self.name)
        concepts = concepts_of(word) if word else self.core
        return 2 * len(concepts & concepts_of("moving")) > len(concepts)


@dataclass(frozen=True, repr=False)
class Taxonomy:
    """Classes by label id. One type serves a dataset's own table and a shared taxonomy."""

    name: str
    classes: tuple[LabelClass, ...]
    shipped: bool = False  # one of the package's own, to which listed exceptions apply

    def __post_init__(self) -> None:
        if len(self) > IGNORE:
            raise SceneAdaptError(
                f"{self.name} has {len(self)} classes, and labels hold at most {IGNORE}. "
                "Merge or drop some."
            )

    def __len__(self) -> int:
        return len(self.classes)

    def __repr__(self) -> str:
        return f"Taxonomy({self.name!r}, {len(self)} classes)"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.classes)

    @property
    def colours(self) -> NDArray[np.uint8]:
        """(classes, 3) RGB."""
        return np.array([entry.colour for entry in self.classes], np.uint8).reshape(-1, 3)

    @property
    def ids(self) -> tuple[int, ...]:
        """The values that a label may hold besides IGNORE: all ids but a sparse table's gaps."""
        return self._ids_with(set(Role) - {Role.UNUSED})

    @property
    def scored(self) -> tuple[int, ...]:
        """The ids that a mean over classes averages."""
        return self._ids_with({Role.REGULAR, Role.CATCH_ALL})

    @property
    def void(self) -> tuple[int, ...]:
        """The ids that say nothing about a pixel, and are never trained."""
        return self._ids_with({Role.VOID, Role.UNUSED})

    @property
    def moving(self) -> tuple[int, ...]:
        """The ids of people, riders, animals and vehicles."""
        return tuple(i for i, entry in enumerate(self.classes) if entry.moving)

    def _ids_with(self, roles: set[Role]) -> tuple[int, ...]:
        return tuple(i for i, entry in enumerate(self.classes) if entry.role in roles)

    @classmethod
    def from_names(
        cls, name: str, names: Sequence[str], colours: Iterable[Iterable[int]] | None = None
    ) -> Self:
        """Classes that are not placed on the vocabulary, and so map by name alone."""
        rgb = map(distinct_colour, range(len(names))) if colours is None else map(_rgb, colours)
        return cls(name, tuple(LabelClass.unplaced(*pair) for pair in zip(names, rgb, strict=True)))

    def to_json(self) -> dict[str, Any]:
        classes = [
            {
                "name": entry.name,
                "colour": list(entry.colour),
                "concepts": sorted(entry.concepts),
                "core": sorted(entry.core),
                "role": entry.role.value,
            }
            for entry in self.classes
        ]
        return {"name": self.name, "shipped": self.shipped, "classes": classes}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Taxonomy":
        """A shipped dataset's table comes from the package, so corrections reach old shards."""
        from sa_datasets.taxonomies.catalogue import CLASS_TABLES, class_table

        if stored["shipped"] and stored["name"] in CLASS_TABLES:
            return class_table(stored["name"])
        classes = tuple(
            LabelClass(
                entry["name"],
                _rgb(entry["colour"]),
                frozenset(entry["concepts"]),
                frozenset(entry["core"]),
                Role(entry["role"]),
            )
            for entry in stored["classes"]
        )
        return Taxonomy(stored["name"], classes, stored["shipped"])


def distinct_colour(number: int) -> Colour:
    """Steps of the golden angle keep the hues of nearby ids far apart."""
    shade = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.8 - number % 2 / 4, 0.95 - number % 3 / 6)
    return _rgb(round(255 * part) for part in shade)


def _rgb(parts: Iterable[int]) -> Colour:
    red, green, blue = map(int, parts)
    return red, green, blue
