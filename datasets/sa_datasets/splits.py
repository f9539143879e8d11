"""Named splits, stored as small JSON files in a dataset's `splits` folder."""

import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sa_datasets.errors import SceneAdaptError, differences, unknown_name
from sa_datasets.files import check_version, read_json, write_json
from sa_datasets.index import build_index
from sa_datasets.manifest import MANIFEST, SPLITS, UNFINISHED, open_shards, shard_path
from sa_datasets.partition import PARTS, UNLABELLED, Recipe, partition
from sa_datasets.shards import Shard

SPLIT_VERSION = 1
DEFAULT_SPLIT = "default"

_PART_NAMES = {name: name for name in (*PARTS, UNLABELLED)} | {"validation": "val"}
_REMAKE = "Make it again with `sa-split --overwrite`."


@dataclass(frozen=True)
class Split:
    recipe: Recipe
    parts: dict[str, list[str]]  # sorted keys

    @property
    def by(self) -> str:
        return self.recipe.by

    def homes(self) -> dict[str, str]:
        """Each key's part."""
        return {key: part for part, keys in self.parts.items() for key in keys}


class Outcome(NamedTuple):
    folder: Path
    split: Split
    written: bool  # False when the same split was already there
    out_of_step: list[Path]  # synchronised views whose split of this name has another recipe


def split_path(folder: Path, name: str) -> Path:
    if not _is_name(name):
        raise SceneAdaptError(
            f"{name!r} cannot name a split. Use letters, digits, '.', '_' and '-', and not the "
            "name of a part."
        )
    return folder / SPLITS / f"{name}.json"


def read_split(path: Path) -> Split:
    stored = read_json(path, _REMAKE)
    try:
        check_version(path, stored["version"], SPLIT_VERSION)
        recipe = Recipe(**{**stored["recipe"], "ratios": tuple(stored["recipe"]["ratios"])})
        return Split(recipe, {part: list(keys) for part, keys in stored["parts"].items()})
    except (AttributeError, KeyError, TypeError) as error:
        raise SceneAdaptError(f"{path} is not a split file. {_REMAKE}") from error


def stored_splits(folder: Path) -> dict[str, Split]:
    return {name: read_split(split_path(folder, name)) for name in split_names(folder)}


def split_names(folder: Path) -> list[str]:
    """Files such as "default copy.json", which no command could name, are passed over."""
    return sorted(filter(_is_name, (path.stem for path in (folder / SPLITS).glob("*.json"))))


def parse_part(text: str) -> tuple[str | None, str | None]:
    """The split's name and the part in "train", "paper/train" or "paper"; None where absent."""
    name, _, part = text.rpartition("/")
    if part in _PART_NAMES:
        return name or None, _PART_NAMES[part]
    if name:
        raise unknown_name("part of a split", part, PARTS)
    return text, None


def rows_in_part(folder: Path, index: pd.DataFrame, text: str) -> NDArray[np.bool_]:
    """Which rows of a whole dataset's index are in "train" or in "NAME/train"."""
    name, part = parse_part(text)
    if part is None:
        named = [f"{name}/{part}" for name in split_names(folder) for part in PARTS]
        raise unknown_name("split", text, [*PARTS, "all", *named])
    path = split_path(folder, name or DEFAULT_SPLIT)
    if path.exists():
        split = read_split(path)
    elif name in (None, DEFAULT_SPLIT):
        split = _make(folder, index, DEFAULT_SPLIT, None).split
    else:
        known = ", ".join(split_names(folder)) or "none"
        raise SceneAdaptError(
            f"{folder} has no split named {name!r} (it has: {known}). "
            f"Make it with `sa-split {folder} --name {name}`, or name train, val or test."
        )
    homes = split.homes()
    if len(homes) < sum(map(len, split.parts.values())):
        raise SceneAdaptError(f"{path} lists a sample twice, which would leak. {_REMAKE}")
    # Not `isin`, which takes seconds for as many keys where pandas keeps text in pyarrow.
    chosen = [homes.pop(key, None) == part for key in index["key"].tolist()]
    if homes:
        raise SceneAdaptError(f"{path} lists {min(homes)!r}, which the dataset lacks. {_REMAKE}")
    return np.array(chosen, bool)


def split_datasets(
    folders: Iterable[Path],
    recipe: Recipe,
    name: str = DEFAULT_SPLIT,
    overwrite: bool = False,
) -> list[Outcome]:
    """Split and store. If one of the splits may not be replaced, none is written."""
    indexes = {folder.resolve(): (folder, build_index(open_shards(folder))) for folder in folders}
    for folder, _ in indexes.values():
        path = split_path(folder, name)
        if path.exists() and not overwrite:
            changed = differences(asdict(read_split(path).recipe), asdict(recipe))
            if changed:
                raise SceneAdaptError(
                    f"{path} already exists ({'; '.join(changed)}). "
                    "Keep both with --name, or replace it with --overwrite."
                )
    outcomes = []
    pending = set(indexes) if overwrite else set()
    # Longest first, since a shorter view takes its parts from a longer one.
    for resolved, (folder, index) in sorted(indexes.items(), key=lambda item: -len(item[1][1])):
        path = split_path(folder, name)
        if path.exists() and not overwrite:
            outcomes.append(Outcome(folder, read_split(path), False, []))
        else:
            outcomes.append(_store(_make(folder, index, name, recipe, pending), name))
        pending.discard(resolved)
    return sorted(outcomes, key=lambda outcome: outcome.folder)


def ensure_split(folder: Path, name: str, recipe: Recipe | None = None) -> Split | None:
    """Make a split unless there is one of that name. Returns it if it is new.

    Without a recipe it takes that of a synchronised view, else the default.
    """
    if split_path(folder, name).exists():
        return None
    return _store(_make(folder, build_index(open_shards(folder)), name, recipe), name).split


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*", name)) and name not in (*_PART_NAMES, "all")


def _make(
    folder: Path,
    index: pd.DataFrame,
    name: str,
    recipe: Recipe | None,
    disregarded: Collection[Path] = (),
) -> Outcome:
    taken: dict[int, str] = {}
    out_of_step = []
    for view in other_views(folder, index):
        if view.resolve() in disregarded or not split_path(view, name).exists():
            continue
        theirs, their_index = read_split(split_path(view, name)), build_index(open_shards(view))
        recipe = recipe or theirs.recipe
        if theirs.recipe != recipe:
            out_of_step.append(view)
            continue
        moments = dict(
            zip(their_index["key"].tolist(), their_index["moment"].tolist(), strict=True)
        )
        taken |= {moments[key]: part for key, part in theirs.homes().items() if key in moments}
    recipe = recipe or Recipe()
    parts = partition(index, recipe, taken)
    members = {part: sorted(index["key"][parts == part].tolist()) for part in (*PARTS, UNLABELLED)}
    if not members[UNLABELLED]:
        del members[UNLABELLED]
    return Outcome(folder, Split(recipe, members), False, out_of_step)


def _store(outcome: Outcome, name: str) -> Outcome:
    split = outcome.split
    content = {"version": SPLIT_VERSION, "recipe": asdict(split.recipe), "parts": split.parts}
    write_json(split_path(outcome.folder, name), content)
    return outcome._replace(written=True)


def other_views(folder: Path, index: pd.DataFrame) -> list[Path]:
    """The datasets beside `folder` that show its recording through other cameras."""
    own_views = {view.encode() for view in index["view"].unique()}
    if own_views == {b""}:
        return []
    recording = Shard(shard_path(folder, 0)).info.recording
    views = []
    for manifest in sorted(folder.resolve().parent.glob(f"*/{MANIFEST}")):
        first = shard_path(manifest.parent, 0)
        if first.exists() and not manifest.with_name(UNFINISHED).exists():
            shard = Shard(first)
            if shard.info.recording == recording and own_views.isdisjoint(
                shard.samples["view"].tolist()
            ):
                views.append(manifest.parent)
    return views
