"""The page of sa-inspect --html."""

from collections.abc import Sequence
from pathlib import Path

from sa_datasets.dataset import Dataset
from sa_datasets.inspection import Summary, Verification, choose_gallery
from sa_datasets.splits import parse_part
from sa_tools.reports.inspection_tables import comparisons, overview
from sa_tools.reports.pages import write_page


def write_inspection_page(
    path: Path,
    datasets: Sequence[Dataset],
    summaries: Sequence[Summary],
    verification: Verification | None,
    frames: int,
    split: str | None,
) -> None:
    """The datasets share a gallery of about `frames` frames."""
    split_name = parse_part(split)[0] if split and split != "all" else None
    each = -(-frames // max(len(datasets), 1))
    pairs = zip(datasets, summaries, strict=True)
    present = [(dataset, c) for dataset, summary in pairs for c in summary.classes if c.pixels]
    legend = {
        share.name: dataset.taxonomy.classes[share.id].colour
        for dataset, share in sorted(present, key=lambda pair: pair[1].id)
    }
    write_page(
        path,
        "inspection.html",
        summaries=summaries,
        overviews=[overview(summary) for summary in summaries],
        comparisons=comparisons(datasets, summaries),
        galleries=[choose_gallery(dataset, each, split_name) for dataset in datasets],
        legend=legend,
        classes=[[[c.name, c.colour] for c in dataset.taxonomy.classes] for dataset in datasets],
        verification=verification,
    )
