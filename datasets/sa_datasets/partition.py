"""Decides which samples train, validate and test. docs/splits.md gives the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.shuffle import seeded_order

PARTS = ("train", "val", "test")
UNLABELLED = "unlabelled"  # a benchmark's hidden test frames, when we make our own test part

_BLOCKS = 25  # enough to spread weather over the parts, few enough to keep borders rare
_SHORTEST_BLOCK = 10  # moments


@dataclass(frozen=True)
class Recipe:
    """All that a split depends on, besides the samples' names."""

    seed: int = 0
    by: str = "block"
    ratios: tuple[float, ...] = (60, 20, 20)
    keep_official: bool = True

    def __post_init__(self) -> None:
        if self.by not in ("block", "frame"):
            raise unknown_name("way to split", self.by, ("block", "frame"))
        if len(self.ratios) != 3 or min(self.ratios) < 0 or not 0 < sum(self.ratios) < np.inf:
            raise SceneAdaptError(
                f"The ratios {self.ratios} do not fit train, val and test. "
                "Give three, as in 60/20/20."
            )


def partition(
    index: pd.DataFrame, recipe: Recipe, taken: Mapping[int, str] | None = None
) -> "pd.Series[str]":
    """Each sample's part. `taken` holds the parts that other views already gave to moments."""
    official, labelled = index["official_split"], index["labelled"]
    parts = pd.Series("", index=index.index, dtype=str)
    ratios = recipe.ratios
    if recipe.keep_official and (official == "val").any():
        parts = official.copy()
    elif recipe.keep_official and (labelled & (official == "test")).any():
        parts[official == "test"] = "test"
        ratios = (*ratios[:2], 0)
        if not sum(ratios):
            raise SceneAdaptError(
                "The official test part is kept, and the ratios leave no room for the other "
                "frames. Give train or val a share, or add --ignore-official."
            )
    elif labelled.any():
        parts[~labelled & (official == "test")] = UNLABELLED
    if taken:
        free = parts == ""
        parts[free] = np.array(
            [taken.get(moment, "") for moment in index["moment"][free].tolist()], str
        )

    # Labelled frames are cut by themselves, so that the ratios hold for what can be scored.
    free = labelled & (parts == "")
    parts[free] = _cut(index[free], recipe, ratios)
    _follow_nearest(index, parts)
    free = parts == ""
    parts[free] = _cut(index[free], recipe, ratios)
    return parts


def _cut(frames: pd.DataFrame, recipe: Recipe, ratios: Sequence[float]) -> NDArray[np.str_]:
    """Shuffle blocks, lay them end to end, and cut between the units nearest to the ratios.

    A unit is never divided: it is a moment with all its views, a sequence without times, or a
    lone frame.
    """
    if frames.empty:
        return np.array([], dtype=str)
    timed = frames["time"].notna()
    whole = (frames["sequence"] != "") & (recipe.by == "block")
    names = frames["sequence"].where(timed | whole, frames["key"])
    grouped = pd.DataFrame({"name": names, "time": frames["time"].fillna(0)}).groupby(
        ["name", "time"]
    )
    units = grouped.size().reset_index(name="frames")

    length = 1
    if recipe.by == "block":
        length = max(-(-len(units) // _BLOCKS), min(_SHORTEST_BLOCK, len(units) // 5))
    numbers = units.groupby("name").cumcount() // length
    blocks = [
        f"{name}\0{n}" for name, n in zip(units["name"].tolist(), numbers.tolist(), strict=True)
    ]
    order = seeded_order(blocks, recipe.seed, "split")  # stable, so time runs on within a block

    ends = np.concatenate([[0], units["frames"].to_numpy()[order].cumsum()])
    unit_parts = np.empty(len(units), dtype="<U5")
    start = 0
    for position, part in enumerate(PARTS):
        target = len(frames) * sum(ratios[: position + 1]) / sum(ratios)
        stop = int(np.abs(ends - target).argmin())
        later_parts = sum(ratio > 0 for ratio in ratios[position + 1 :])
        stop = max(min(stop, len(units) - later_parts), start + (ratios[position] > 0))
        unit_parts[order[start:stop]] = part
        start = stop
    return unit_parts[grouped.ngroup().to_numpy()]


def _follow_nearest(index: pd.DataFrame, parts: "pd.Series[str]") -> None:
    """An unlabelled frame of a recording joins the placed frame nearest to it in time."""
    recorded = index.loc[index["time"].notna(), ["sequence", "time", "key"]].assign(part=parts)
    if (recorded["part"] == "").any() and recorded["part"].isin(PARTS).any():
        recorded = recorded.sort_values(["time", "key"]).drop(columns="key")
        free = recorded[recorded["part"] == ""].drop(columns="part")
        placed = recorded[recorded["part"].isin(PARTS)]
        nearest = pd.merge_asof(free, placed, on="time", by="sequence", direction="nearest")
        parts[free.index] = nearest["part"].fillna("").to_numpy()
