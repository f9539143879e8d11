"""sa-eval"""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sa_tools.cli import Command, console, messages
from sa_tools.learning import device_option, is_main_process, narration, opened_run

if TYPE_CHECKING:
    from sceneadapt.evaluation import Evaluation


@click.command(cls=Command)
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("datasets", metavar="DATASET...", nargs=-1, required=True)
@click.option(
    "--split",
    help="train, val, test, all, a split's name, or NAME/val.  "
    "[default: the labelled test split, else val]",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON: an object, or a list for several datasets."
)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where the report goes.  [default: RUN/eval-DATASET-SPLIT.html]",
)
@click.option("--allow-seen", is_flag=True, help="Score frames that the run trained on, too.")
@device_option
def main(
    run: Path,
    datasets: tuple[str, ...],
    split: str | None,
    as_json: bool,
    html: Path | None,
    allow_seen: bool,
    device: str | None,
) -> None:
    """Score a run on labelled frames that it has not seen, in the run's own taxonomy."""
    from sa_tools.reports.evaluation_page import write_evaluation_page
    from sceneadapt import evaluate
    from sceneadapt.hardware import join_processes

    trained = opened_run(run)
    with narration() as progress, join_processes(device):
        evaluations = [
            evaluate(
                trained, dataset, split, allow_seen=allow_seen, device=device, progress=progress
            )
            for dataset in datasets
        ]
    if not is_main_process():
        return
    if as_json:
        results = [evaluation.to_json() for evaluation in evaluations]
        click.echo(json.dumps(results if len(results) > 1 else results[0], indent=1))
    else:
        for evaluation in evaluations:
            _print(evaluation)
    names = (f"{Path(each.dataset.name).name}-{each.split}" for each in evaluations)
    page = html or run / f"eval-{re.sub(r'[^A-Za-z0-9.!=-]+', '-', '-'.join(names))[:120]}.html"
    try:
        write_evaluation_page(page, evaluations, trained.predictor(device))
        messages.print(f"The report is {page}.")
    except OSError as error:
        if html:
            raise
        messages.print(f"No report was written ({error}). Name another place with --html.")


def _print(evaluation: "Evaluation") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from sa_tools.reports.formats import counted, percent, score

    result = evaluation.to_json()
    console.print(
        f"{result['dataset']}, split {result['split']}: {counted(result['frames'], 'frame')} under "
        f"{result['taxonomy']}, {percent(result['ignored_share'])} of pixels ignored."
    )
    if evaluation.copies:
        console.print(
            f"Left out {counted(evaluation.copies, 'frame')} whose image the run trained on."
        )
    table = Table("class", "IoU", "accuracy", "pixels", box=box.SIMPLE)
    for column in table.columns[1:]:
        column.justify = "right"
    for name, own in result["per_class"].items():
        table.add_row(Text(name), score(own["iou"]), score(own["accuracy"]), f"{own['pixels']:,}")
    console.print(table)
    console.print(
        f"mIoU {score(result['miou'])} over {len(result['classes_averaged'])} classes "
        f"(moving ones {score(result['moving_miou'])}), mean accuracy "
        f"{score(result['mean_accuracy'])}, pixel accuracy {score(result['pixel_accuracy'])}"
    )
