"""The part of a dataset's name after the colon: `mss:category=fixed,share=0.05`."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.shuffle import seeded_order

COLUMNS = ("category", "sequence", "view", "official_split", "key")
_SUBSET = ("share", "count", "seed")


class Selector(NamedTuple):
    name: str
    negated: bool
    value: str  # alternatives are joined by "+"


def parse_name(name: str | Path) -> tuple[str, list[Selector]]:
    """Part a name from its selectors. A colon with no `name=` after it belongs to the path."""
    text = str(name)
    start = re.search(r":(?=\s*\w+\s*!?=)", text)
    if start is None or Path(text).exists():
        return text, []
    selectors = []
    for clause in re.split(r"[,:](?=\s*\w+\s*!?=)", text[start.end() :]):
        column, value = clause.split("=", 1)
        selector = Selector(column.rstrip("!").strip(), column.endswith("!"), value.strip())
        if selector.name not in (*COLUMNS, *_SUBSET):
            raise unknown_name("selector", selector.name, (*COLUMNS, *_SUBSET))
        selectors.append(selector)
    return text[: start.start()], selectors


def matching(index: pd.DataFrame, selectors: list[Selector]) -> NDArray[np.bool_]:
    """Which rows pass the selectors that compare a column."""
    passes = np.ones(len(index), dtype=bool)
    for name, negated, value in selectors:
        if name in COLUMNS:
            known = set(index[name].unique())
            if value and known == {""}:
                raise SceneAdaptError(f"The dataset's samples have no {name}. Drop that selector.")
            values = [value] if value in known else re.split(r"[+,]", value)
            for wanted in values:
                if wanted not in known:
                    raise unknown_name(name, wanted, sorted(known)[:30])
            passes &= index[name].isin(values).to_numpy() != negated
    return passes


def seeded_subset(keys: list[str], selectors: list[Selector]) -> NDArray[np.intp]:
    """The positions that `share` or `count` keeps. Under one seed, small subsets nest in large."""
    given = {selector.name: _number(selector) for selector in selectors if selector.name in _SUBSET}
    size = int(given.get("count", len(keys)))
    if "share" in given:
        size = min(size, max(1, round(given["share"] * len(keys))))
    if size >= len(keys):
        return np.arange(len(keys))
    return np.sort(seeded_order(keys, int(given.get("seed", 0)), "subset")[:size])


def _number(selector: Selector) -> float:
    name, negated, value = selector
    try:
        number = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
    except ValueError:
        number = math.nan
    valid, example = {
        "share": (0 < number <= 1, "above 0 and at most 1, as in share=0.05"),
        "count": (number >= 1 and number.is_integer(), "a whole number above 0, as in count=30"),
        "seed": (number.is_integer(), "a whole number, as in seed=1"),
    }[name]
    if negated or not valid:
        raise SceneAdaptError(f"The selector {name} cannot be {value!r}. It must be {example}.")
    return number
