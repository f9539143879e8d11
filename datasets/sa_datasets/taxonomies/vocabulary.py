"""The concepts on which classes are placed, and the words that name sets of them."""

import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from sa_datasets.spreadsheets import plain

_DATA = tomllib.loads(Path(__file__).with_name("concepts.toml").read_text(encoding="utf-8"))
GROUPS: dict[str, list[str]] = _DATA["groups"]
MOSTLY: dict[str, str] = _DATA["mostly"]
SYNONYMS: dict[str, str] = _DATA["synonyms"]

# A class of one of these names, or with one as its concept, marks pixels that nobody labelled.
VOID_WORDS = frozenset({"void", "unlabeled", "unlabelled", "ignore", "ignored", "undefined"})


def _walk(word: str) -> Iterator[str]:
    yield word
    for member in GROUPS.get(word, ()):
        yield from _walk(member)


WORDS = tuple(dict.fromkeys(word for group in GROUPS for word in _walk(group)))
CONCEPTS = tuple(word for word in WORDS if word not in GROUPS)


def find_word(text: str) -> str | None:
    """The vocabulary's spelling of `text`, if it has one."""
    word = SYNONYMS.get(plain(text), plain(text))
    return word if word in WORDS else None


@cache
def concepts_of(word: str) -> frozenset[str]:
    return frozenset(member for member in _walk(word) if member not in GROUPS)


@cache
def core_of(word: str) -> frozenset[str]:
    """The concepts that hold most of a word's pixels."""
    if word in MOSTLY:
        return core_of(MOSTLY[word])
    if word in GROUPS:
        return frozenset().union(*map(core_of, GROUPS[word]))
    return frozenset({word})


def words_for(concepts: frozenset[str]) -> list[str]:
    """A short way to write a set of concepts: groups stand for their members."""
    words, left = [], set(concepts)
    for word in sorted(WORDS, key=lambda word: -len(concepts_of(word))):
        if concepts_of(word) <= left:
            words.append(word)
            left -= concepts_of(word)
    return sorted(words, key=WORDS.index)
