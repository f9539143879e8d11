"""What sa-inspect prints."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sa_datasets.dataset import Dataset
from sa_datasets.inspection import Summary, Verification
from sa_tools.reports.formats import counted, css_colour, percent, thousands
from sa_tools.reports.inspection_tables import Comparison, comparisons, overview

_BAR_LENGTH = 24
_LISTED = 8
_WIDTH_OF_NAMES, _WIDTH_OF_COLUMN = 24, 11


def print_summaries(
    console: Console, datasets: Sequence[Dataset], summaries: Sequence[Summary]
) -> None:
    listed = set()
    for summary in summaries:
        console.print(summary.name, style="bold")
        for label, text in overview(summary).items():
            console.print(f"  {label:<15} {text}")
        if summary.skipped and summary.path not in listed:
            listed.add(summary.path)
            lines = [f"{entry['path']} {entry['cause']}" for entry in summary.skipped]
            _print_some(console, f"  {'Skipped files':<15} {len(lines):,}", lines)
        console.print()
    columns = max(2, (console.width - _WIDTH_OF_NAMES) // _WIDTH_OF_COLUMN)
    for comparison in comparisons(datasets, summaries):
        for first in range(0, len(comparison.summaries), columns):
            some = Comparison(comparison.taxonomy, comparison.summaries[first : first + columns])
            console.print(_shares(some, bars=not console.options.ascii_only), soft_wrap=False)
            console.print()
        for summary in comparison.summaries:
            _print_ignored(console, summary)


def print_verification(console: Console, verification: Verification) -> None:
    for kind, _, message in verification.findings:
        console.print(f"{kind.capitalize()}: {message}", style="" if kind == "note" else "red")
    if not verification.problems:
        console.print(
            f"Verified: no damage in {counted(verification.shards, 'shard')}, and no leak.",
            style="green",
        )


def _shares(comparison: Comparison, bars: bool) -> Table:
    """One dataset gets frame counts and bars; several get a column of shares each."""
    summaries = comparison.summaries
    alone = len(summaries) == 1
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("id", justify="right")
    table.add_column(Text(comparison.taxonomy.name), overflow="fold")
    for heading in ["pixels", "frames"] if alone else [summary.name for summary in summaries]:
        table.add_column(Text(heading), justify="right", overflow="fold", min_width=7)
    for entries in zip(*(summary.classes for summary in summaries), strict=True):
        first = entries[0]
        cells = [Text(percent(entry.share) if entry.pixels else "-") for entry in entries]
        if alone:
            length = round(_BAR_LENGTH * first.share / comparison.largest_share)
            colour = css_colour(comparison.taxonomy.classes[first.id].colour)
            cells += [Text(thousands(first.frames)), Text(("█" if bars else "#") * length, colour)]
        table.add_row(str(first.id), Text(first.name), *cells)
    for label, shares in {
        "(ignored by the mapping)": [summary.ignored_share for summary in summaries],
        "(stored without a class)": [summary.classless_share for summary in summaries],
    }.items():
        if any(shares):
            table.add_row("", label, *map(percent, shares))
    return table


def _print_ignored(console: Console, summary: Summary) -> None:
    ignored = [entry for entry in summary.mapping if entry.pixels and entry.goes_to is None]
    ignored.sort(key=lambda entry: -entry.pixels)
    if ignored:
        _print_some(
            console,
            f"{summary.taxonomy} ignores {percent(summary.ignored_share)} of {summary.name}:",
            [f"{percent(entry.share):>7} {entry.name}: {entry.reason}" for entry in ignored],
        )


def _print_some(console: Console, heading: str, lines: Sequence[str]) -> None:
    console.print(heading)
    for line in lines[:_LISTED]:
        console.print(f"    {line}")
    if len(lines) > _LISTED:
        console.print(f"    and {len(lines) - _LISTED:,} more, which --json and --html list")
