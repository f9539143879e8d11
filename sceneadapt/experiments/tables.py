"""Turns results into tables, with the published figures alongside, as Markdown and CSV."""

import html
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from sa_datasets.files import write_text
from sa_datasets.spreadsheets import write_csv
from sceneadapt.experiments.grids import Cell, Grid, Table
from sceneadapt.experiments.runner import Result

_HEADINGS = {
    "miou": "mIoU",
    "moving_miou": "moving mIoU",
    "mean_accuracy": "class accuracy",
    "pixel_accuracy": "pixel accuracy",
    "minutes": "minutes",
}
_GAP = "gap closed"
_SMALLEST_GAP = 0.001  # of mIoU; below it a share of the gap means nothing


class Figure(NamedTuple):
    row: str
    column: str
    metric: str
    label: str  # a class, or empty for the mean over classes
    values: list[float]  # by seed

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None


def write_tables(grid: Grid, results: Callable[[Cell], list[Result]], folder: Path) -> Path:
    """Writes NAME.md and NAME.csv, and returns the first. A missing result shows as a dash."""
    sections, records = [f"# {_text(grid.title)}", _text(grid.note)], []
    for table in grid.tables:
        figures = list(_figures(table, results))
        sections += [f"## {_text(table.title)}", _text(table.note), _summary(table, figures)]
        sections.append(_by_class(figures) if table.per_class else "")
        for figure in figures:
            deviation = "" if figure.deviation is None else round(figure.deviation, 6)
            records.append(
                [table.title, *figure[:4], round(figure.mean, 6), deviation, len(figure.values)]
            )
        for column, published in table.published.items():
            records += [
                [table.title, row, column, "published", "", published[row], "", ""]
                for row in published
            ]
    path = folder / f"{grid.name}.md"
    write_text(path, "\n\n".join(filter(None, sections)) + "\n")
    header = ["table", "row", "column", "metric", "class", "mean", "deviation", "seeds"]
    write_csv(path.with_suffix(".csv"), header, records)
    return path


def _figures(table: Table, results: Callable[[Cell], list[Result]]) -> Iterator[Figure]:
    found = {(cell.row, cell.column): results(cell) for cell in table.cells}
    for (row, column), seeds in found.items():
        if not seeds:
            continue
        figures = [Figure(row, column, m, "", [seed[m] for seed in seeds]) for m in table.metrics]
        ends = [found.get((end, column)) for end in table.gap if row not in table.gap]
        if ends and all(ends):
            low, high = (fmean(seed["miou"] for seed in end or []) for end in ends)
            if high - low >= _SMALLEST_GAP:
                shares = [(seed["miou"] - low) / (high - low) for seed in seeds]
                figures.append(Figure(row, column, _GAP, "", shares))
        for label in seeds[0]["per_class"] if table.per_class else ():
            for metric in ("iou", "accuracy"):
                values = [seed["per_class"][label][metric] for seed in seeds]
                figures.append(Figure(row, column, metric, label, values))
        yield from (figure for figure in figures if None not in figure.values)


def _summary(table: Table, figures: list[Figure]) -> str:
    shown = {figure[:3]: _shown(figure) for figure in figures if not figure.label}
    metrics = [*table.metrics, *([_GAP] if table.gap else [])]
    names = dict.fromkeys(cell.column for cell in table.cells)
    columns = [(column, metric) for column in names for metric in metrics]
    header = [
        column if column and len(metrics) == 1 else f"{column} {_HEADINGS.get(metric, metric)}"
        for column, metric in columns
    ]
    lines = [
        [row]
        + [shown.get((row, *column), "-") for column in columns]
        + [str(published.get(row, "-")) for published in table.published.values()]
        for row in dict.fromkeys(cell.row for cell in table.cells)
    ]
    return _markdown(["", *header, *table.published], lines)


def _by_class(figures: list[Figure]) -> str:
    """IoU of each class and row, averaged over the columns as the SceneAdapt paper does."""
    means: dict[str, dict[str, list[float]]] = {}
    for figure in figures:
        if figure.metric == "iou":
            means.setdefault(figure.label, {}).setdefault(figure.row, []).append(figure.mean)
    rows = list(dict.fromkeys(figure.row for figure in figures))
    lines = [
        [label, *(f"{fmean(by_row[row]):.2f}" if row in by_row else "-" for row in rows)]
        for label, by_row in means.items()
    ]
    return _markdown(["IoU", *rows], lines) if lines else ""


def _shown(figure: Figure) -> str:
    style = {_GAP: ".0%", "minutes": ".1f"}.get(figure.metric, ".3f")
    spread = "" if figure.deviation is None else f" ± {figure.deviation:{style}}"
    return f"{figure.mean:{style}}{spread}"


def _markdown(header: list[str], lines: list[list[str]]) -> str:
    rows = [[" ".join(_text(cell).split()) for cell in line] for line in (header, *lines)]
    rows.insert(1, ["---", *["---:"] * (len(header) - 1)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _text(text: str) -> str:
    """Users' text stays text in Markdown."""
    return re.sub(r"([\\`*\[\]|])", r"\\\1", html.escape(text.strip(), quote=False))
