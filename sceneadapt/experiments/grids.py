"""Reads a grid: tables in which each cell is a run, scored on a dataset."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from sa_datasets.errors import SceneAdaptError, unknown_name
from sceneadapt.settings import Settings

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}
METRICS = ("miou", "moving_miou", "mean_accuracy", "pixel_accuracy", "minutes")

_GRID_KEYS = {"title": str, "note": str, "prepare": str, "datasets": dict, "settings": dict}
_TABLE_KEYS = {
    "title": str,
    "note": str,
    "only": str,
    "settings": dict,
    "rows": dict,
    "columns": dict,
    "metrics": list,
    "per_class": bool,
    "gap": list,
    "published": dict,
}
_SETTINGS = [field.name for field in fields(Settings)]
_CELL_KEYS = (*_SETTINGS, "preset", "evaluate", "evaluate_split", "seeds", "only")


@dataclass(frozen=True)
class Cell:
    row: str
    column: str
    training: Mapping[str, Any]  # for `train`; "init" may be another such mapping
    evaluate: str
    evaluate_split: str | None
    seeds: range


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    cells: list[Cell]
    metrics: list[str]
    per_class: bool
    gap: list[str]  # the rows that are 0% and 100% of the gap, or none
    published: Mapping[str, Mapping[str, Any]]  # column, then row


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    note: str
    prepare: str  # the commands that make its datasets
    tables: list[Table]


def load_grid(
    name: str | Path,
    scale: str | None = None,
    seeds: int | None = None,
    datasets: Mapping[str, str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Grid:
    """`datasets` and `settings` replace the grid's own. The default scale is its first."""
    path = BUILT_IN.get(str(name), Path(name))
    if not path.is_file():
        raise unknown_name("experiment or file", str(name), BUILT_IN)
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise SceneAdaptError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    try:
        return _grid(path.stem, content, scale, seeds, datasets or {}, settings or {})
    except SceneAdaptError as error:
        raise SceneAdaptError(f"{path}: {error}") from error


def _grid(
    name: str,
    content: dict[str, Any],
    scale: str | None,
    seeds: int | None,
    own_datasets: Mapping[str, str],
    own_settings: Mapping[str, Any],
) -> Grid:
    _check_types("the grid", content, _GRID_KEYS | {"scales": dict, "tables": list})
    scales = content.get("scales", {})
    scale = scale or next(iter(scales), None)
    if scale is not None and scale not in scales:
        raise unknown_name("scale", scale, scales)
    scaled = _check_types(f"the scale {scale}", scales.get(scale, {}), _GRID_KEYS)
    datasets = content.get("datasets", {}) | scaled.get("datasets", {})
    _check_names("dataset", own_datasets, datasets)
    datasets |= own_datasets
    shared = [content.get("settings", {}), scaled.get("settings", {})]

    tables = []
    for number, table in enumerate(content.get("tables", []), start=1):
        _check_types(f"table {number}", table, _TABLE_KEYS)
        rows, columns = table.get("rows", {}), table.get("columns", {"": {}})
        metrics, gap = table.get("metrics", ["miou"]), table.get("gap", [])
        _check_names("metric", metrics, METRICS)
        _check_names("row in `gap`", gap, rows)
        if not rows or not metrics or len(gap) not in (0, 2):
            raise SceneAdaptError(
                f"table {number} needs rows, a metric, and two names in any `gap`."
            )
        cells = []
        for column in columns:
            for row in rows:
                layers = [
                    *shared,
                    table.get("settings", {}),
                    rows[row],
                    columns[column],
                    own_settings,
                ]
                merged = _merged(layers)
                if merged.pop("only", table.get("only", scale)) == scale:
                    cells.append(_cell(row, column, _filled(merged, datasets), seeds))
        title, note = table.get("title", f"Table {number}"), table.get("note", "")
        per_class, published = table.get("per_class", False), table.get("published", {})
        _check_types(f"`published` of table {number}", published, dict.fromkeys(published, dict))
        if cells:
            tables.append(Table(title, note, cells, metrics, per_class, gap, published))
    if not tables:
        raise SceneAdaptError("it has no [[tables]]. See docs/experiments.md for an example.")
    note = " ".join(filter(None, [content.get("note"), scaled.get("note")]))
    prepare = (content | scaled).get("prepare", "")
    return Grid(name, content.get("title", name), note, prepare, tables)


def _merged(layers: list[Any]) -> dict[str, Any]:
    """Later layers win; a method's options add up."""
    merged: dict[str, Any] = {}
    for layer in layers:
        if not isinstance(layer, Mapping) or not isinstance(layer.get("options", {}), Mapping):
            raise SceneAdaptError(
                f'{layer!r} is not settings. Write them as {{ method = "warp" }}.'
            )
        _check_names("key", layer, _CELL_KEYS)
        merged |= {**layer, "options": merged.get("options", {}) | layer.get("options", {})}
    return merged


def _filled(value: Any, datasets: Mapping[str, str]) -> Any:
    """`value` with each "{name}" replaced by the dataset that the name stands for."""
    if isinstance(value, dict):
        return {key: _filled(item, datasets) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, datasets) for item in value]
    try:
        return value.format_map(datasets) if isinstance(value, str) else value
    except (KeyError, ValueError, AttributeError, IndexError) as error:
        raise unknown_name("dataset in", value, [f"{{{name}}}" for name in datasets]) from error


def _cell(row: str, column: str, merged: dict[str, Any], seeds: int | None) -> Cell:
    evaluate = merged.pop("evaluate", merged.get("target"))
    split, own_seeds = merged.pop("evaluate_split", None), merged.pop("seeds", 1)
    first_seed = merged.pop("seed", 0)
    if "source" not in merged or not isinstance(evaluate, str):
        raise SceneAdaptError(f"the row {row!r} needs a `source`, and a `target` or `evaluate`.")
    if not (isinstance(own_seeds, int) and isinstance(first_seed, int) and own_seeds > 0):
        raise SceneAdaptError(f"the row {row!r} needs whole numbers for `seed` and `seeds`.")
    if isinstance(merged.get("init"), dict):  # the run to start from shares the cell's settings
        common = {
            key: merged[key] for key in merged if key not in ("init", "mix", "method", "options")
        }
        merged["init"] = _training(_merged([common, merged["init"]]) | {"method": "source-only"})
    seed_range = range(first_seed, first_seed + (seeds or own_seeds))
    return Cell(row, column, _training(merged), evaluate, split, seed_range)


def _training(merged: dict[str, Any]) -> dict[str, Any]:
    """One spelling for equal runs, so that tables share them."""
    if merged.get("method") == "source-only" or not merged.get("target"):
        merged.pop("target", None)
        merged.setdefault("method", "source-only")
    plain = {key: value for key, value in merged.items() if key in _SETTINGS and key != "init"}
    return merged | {"source": list(Settings.from_mapping(plain).source)}


def _check_types(where: str, table: Any, types: Mapping[str, type]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise SceneAdaptError(f"{where} is {table!r}. It must be a table of keys.")
    _check_names(f"key in {where}", table, types)
    for key, value in table.items():
        if not isinstance(value, types[key]):
            raise SceneAdaptError(
                f"{key} in {where} is {value!r}. It must be a {types[key].__name__}."
            )
    return table


def _check_names(kind: str, names: Collection[Any], known: Collection[str]) -> None:
    for name in names:
        if str(name) not in known:
            raise unknown_name(kind, str(name), known)
