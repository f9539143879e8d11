"""sa-predict"""

from dataclasses import replace
from pathlib import Path

import click

from sa_tools.cli import Command, console, messages
from sa_tools.convert import SKIPPED_STATUS
from sa_tools.learning import device_option, narration, opened_run


@click.command(cls=Command)
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("source", metavar="INPUT")
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--split", help="For a dataset: train, val or test.  [default: all frames]")
@click.option("--every", type=click.IntRange(1), default=1, help="Take every Nth frame.")
@click.option(
    "--short-side",
    type=click.IntRange(32),
    help="The scale at which the network works; large frames are tiled.  [default: the run's]",
)
@click.option(
    "--before",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="Also write comparison.html, with this earlier run's predictions beside the new ones.",
)
@click.option(
    "--prelabel",
    type=click.IntRange(1),
    metavar="N",
    help="Write N model-labelled frames to correct and to read back with `sa-convert folder`.",
)
@device_option
@click.option("--overwrite", is_flag=True, help="Write into a folder that is not empty.")
def main(
    run: Path,
    source: str,
    out: Path,
    split: str | None,
    every: int,
    short_side: int | None,
    before: Path | None,
    prelabel: int | None,
    device: str | None,
    overwrite: bool,
) -> None:
    """Write masks and overlays for an image, a folder of images, a video or a dataset."""
    from sa_tools.reports.comparison_page import Comparison
    from sa_tools.reports.formats import counted
    from sceneadapt.outputs import write_predictions

    trained = opened_run(run)
    predict = trained.predictor(device)
    predict = replace(predict, short_side=short_side or predict.short_side)
    comparison = None
    if before:
        earlier = opened_run(before)
        comparison = Comparison(earlier, trained, earlier.predictor(device))
    with narration() as progress:
        written, skipped = write_predictions(
            predict,
            source,
            out,
            split=split,
            every=every,
            prelabel=prelabel or 0,
            overwrite=overwrite,
            watch=comparison.add if comparison else None,
            progress=progress,
        )
    console.print(f"Wrote predictions for {counted(written, 'frame')} to {out}.")
    if comparison:
        comparison.write(out / "comparison.html")
        console.print(f"Before and after: {out / 'comparison.html'}")
    if prelabel:
        console.print(
            f"The labels are the model's own. Correct those in {out / 'labels'}, then run:\n"
            f"  sa-convert folder {out}\n  sa-eval {run} {out.resolve().name} --split all"
        )
    for error in skipped:
        messages.print(f"Skipped: {error}")
    if skipped:
        raise SystemExit(SKIPPED_STATUS)
