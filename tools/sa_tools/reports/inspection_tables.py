"""The tables of sa-inspect, as both the terminal and the page show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.filesize import decimal

from sa_datasets.dataset import Dataset
from sa_datasets.inspection import Summary
from sa_datasets.taxonomies import Taxonomy
from sa_tools.reports.formats import counted, tally, thousands


@dataclass(frozen=True)
class Comparison:
    """Summaries under one taxonomy. Their lists of classes line up."""

    taxonomy: Taxonomy
    summaries: list[Summary]

    @property
    def largest_share(self) -> float:
        return max(entry.share for summary in self.summaries for entry in summary.classes) or 1


def comparisons(datasets: Sequence[Dataset], summaries: Sequence[Summary]) -> list[Comparison]:
    """The summaries that have labels, grouped by their classes."""
    groups: dict[object, Comparison] = {}
    for dataset, summary in zip(datasets, summaries, strict=True):
        if summary.labelled and summary.classes:
            empty = Comparison(dataset.taxonomy, [])
            groups.setdefault(dataset.taxonomy.classes, empty).summaries.append(summary)
    return list(groups.values())


def overview(summary: Summary) -> dict[str, str]:
    """What there is to say about a dataset besides its classes."""
    camera = ", fixed camera" if summary.fixed_camera else ""
    shards = counted(summary.shards, "shard")
    lines = {
        "Folder": f"{summary.path} ({decimal(summary.bytes)} in {shards})",
        "Origin": summary.origin + camera,
        "Samples": f"{summary.samples:,}, of which {summary.labelled:,} labelled",
        "Sizes": tally({f"at {size}": count for size, count in summary.sizes.items()}, 4),
        "Sequences": thousands(summary.sequences) if summary.sequences else "",
        "Categories": tally(summary.categories),
        "Views": tally(summary.views),
        "Official split": tally(summary.official_split),
        "Splits": "" if summary.splits else "none yet; sa-split makes one",
        **{f"Split {name}": tally(parts) for name, parts in summary.splits.items()},
    }
    return {label: text for label, text in lines.items() if text}
