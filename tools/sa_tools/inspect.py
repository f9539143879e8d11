"""sa-inspect"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import data_root
from sa_tools.cli import Command, console, messages, progress_bar


@click.command(cls=Command)
@click.argument("datasets", nargs=-1)
@click.option(
    "--taxonomy", help="A name or a CSV file.  [default: native; common if the classes differ]"
)
@click.option("--split", help="One part, as in train or paper/val; or the split to show, by name.")
@click.option(
    "--by",
    type=click.Choice(["category", "view", "sequence", "split"]),
    help="Compare the groups within each dataset.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
@click.option(
    "--verify",
    is_flag=True,
    help="Read every byte and check the splits for leaks. Exits with 1 if it finds a problem.",
)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write one offline page, with a gallery.",
)
@click.option("--frames", type=click.IntRange(0, 1000), default=60, help="Size of the gallery.")
@click.option("--rebuild-manifest", is_flag=True, help="Replace a lost or broken manifest first.")
def main(
    datasets: tuple[str, ...],
    taxonomy: str | None,
    split: str | None,
    by: str | None,
    as_json: bool,
    verify: bool,
    html: Path | None,
    frames: int,
    rebuild_manifest: bool,
) -> None:
    """Show what datasets hold: counts, sizes, splits and class shares, side by side.

    DATASETS are paths, or names under the data root ($SA_DATA, else ./data), with optional
    selectors such as mss:category=fixed. A folder of datasets stands for all of them, and the
    default is the whole root.
    """
    from sa_datasets import inspection, manifest
    from sa_tools.reports import inspection_text

    folders = inspection.expand_names(datasets or [str(data_root())])
    if rebuild_manifest:
        for folder in dict.fromkeys(folders.values()):
            samples = manifest.rebuild_manifest(folder)
            messages.print(f"Rebuilt the manifest of {folder}: {samples:,} samples.")

    verification = None
    if verify:
        with progress_bar() as progress:
            verification = inspection.verify(list(folders.values()), progress)
        folders = {n: folder for n, folder in folders.items() if folder not in verification.damaged}
    opened = inspection.open_for_comparison(list(folders), taxonomy, split, by)
    summaries = [inspection.summarise(dataset) for dataset in opened]

    if as_json:
        report: dict[str, object] = {"datasets": [asdict(summary) for summary in summaries]}
        if verification:
            report["ok"] = not verification.problems
            report["findings"] = [finding._asdict() for finding in verification.findings]
        click.echo(json.dumps(report, indent=1))
    else:
        inspection_text.print_summaries(console, opened, summaries)
        if verification:
            inspection_text.print_verification(console, verification)
    if html:
        from sa_tools.reports.inspection_page import write_inspection_page

        write_inspection_page(html, opened, summaries, verification, frames, split)
        messages.print(f"Wrote {html}")
    if verification and verification.problems:
        raise SceneAdaptError(f"Verification failed. Problems: {len(verification.problems)}.")
