"""CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import atomic_path

MAX_BYTES = 1_000_000
_SEPARATORS = ",;\t|"
# Spreadsheets compute a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        """The cell's text; empty if the file has no such column."""
        return self.cells.get(column, "")

    def error(self, message: str) -> SceneAdaptError:
        return SceneAdaptError(f"{self.path}, line {self.line}: {message}")


def plain(text: str) -> str:
    """A name without the differences of case and spacing that people overlook."""
    return " ".join(re.split(r"[\s_-]+", text.casefold())).strip()


def read_csv(path: Path, columns: Mapping[str, Collection[str]], required: str) -> list[Row]:
    """The rows below the header, which is the first line that names the `required` column.

    `columns` gives the other spellings of each column that matters; the rest keep their own.
    """
    spellings = {word: name for name, others in columns.items() for word in (name, *others)}
    text = _read_text(path)
    tables = [_split(path, text, separator) for separator in _SEPARATORS]
    headers = [
        (-len(found), line, order)
        for order, table in enumerate(tables)
        for line, cells in table.items()
        if required in (found := {spellings.get(plain(cell)) for cell in cells} - {None})
    ]
    if not headers:
        raise SceneAdaptError(
            f"{path} has no header with a {required!r} column. "
            f"Add a first line that names the columns, from: {', '.join(columns)}."
        )
    _, header_line, order = min(headers)
    header = tables[order][header_line]
    names = [spellings.get(plain(cell), cell) for cell in header]
    for name in columns:
        if names.count(name) > 1:
            twins = [cell for cell, other in zip(header, names, strict=True) if other == name]
            raise Row(path, header_line, {}).error(
                f"the columns {' and '.join(map(repr, twins))} both give the {name}. Keep one."
            )

    rows = []
    for line, cells in tables[order].items():
        if line > header_line and cells != header:
            row = Row(path, line, dict(zip(names, cells, strict=False)))
            if any(cells[len(header) :]):
                raise row.error(
                    f"there are more cells than the header has columns. "
                    f"Put quotes around a cell that holds {_SEPARATORS[order]!r}."
                )
            rows.append(row)
    return rows


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table in which text stays text when a spreadsheet opens it."""
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_protect, row) for row in (header, *rows))


def _protect(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _cell_text(cell: str) -> str:
    cell = cell.strip().strip("\0")
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise SceneAdaptError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise SceneAdaptError(f"{path} is over {MAX_BYTES:,} bytes. Is it the right file?")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SceneAdaptError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _split(path: Path, text: str, separator: str) -> dict[int, list[str]]:
    """The cells of each line that is neither empty nor a comment, by line number."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [_cell_text(cell) for cell in row]) for row in reader]
    except csv.Error as error:
        raise SceneAdaptError(f"{path} is not a CSV file ({error}). Save it as one.") from error
    return {n: cells for n, cells in lines if any(cells) and cells[0][:2] != "# "}
