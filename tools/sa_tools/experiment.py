"""sa-experiment"""

from pathlib import Path
from typing import Any

import click

from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_tools.cli import Command, console, messages
from sa_tools.learning import as_settings, assignments, device_option, narration


@click.command(cls=Command)
@click.argument("experiment")
@click.option("--seeds", type=click.IntRange(1), help="Runs for each cell.  [default: the grid's]")
@click.option("--scale", help="The built-in grids have small (the default) and full.")
@click.option(
    "--use",
    "datasets",
    multiple=True,
    metavar="ROLE=DATASET",
    callback=assignments,
    help="Put your own dataset in one of the grid's roles, as in real=kitti.",
)
@click.option(
    "--set",
    "assigned",
    multiple=True,
    metavar="NAME=VALUE",
    callback=assignments,
    help="Change a training setting in every cell, as in steps=2000.",
)
@click.option("--row", "rows", multiple=True, help="Run only the rows of this name.")
@click.option(
    "--jobs", type=click.IntRange(1), help="Runs at a time.  [default: 1 on CUDA, else up to 4]"
)
@device_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="runs/experiments")
def main(
    experiment: str,
    seeds: int | None,
    scale: str | None,
    datasets: dict[str, Any],
    assigned: dict[str, Any],
    rows: tuple[str, ...],
    jobs: int | None,
    device: str | None,
    out: Path,
) -> None:
    """Run a grid of trainings, and write its tables as Markdown and CSV.

    EXPERIMENT is sceneadapt, thesis, new-camera, ablation, or a TOML file. The same command carries
    on after an interruption, and skips the cells that are finished.
    """
    from sceneadapt.experiments.grids import load_grid
    from sceneadapt.experiments.runner import Runner
    from sceneadapt.experiments.tables import write_tables

    roles = {role: str(dataset) for role, dataset in datasets.items()}
    grid = load_grid(experiment, scale, seeds, roles, as_settings(assigned))
    known = dict.fromkeys(cell.row for table in grid.tables for cell in table.cells)
    for row in set(rows) - set(known):
        raise unknown_name("row", row, known)
    runner = Runner(grid, out)
    with narration() as progress:
        runner.run(rows, jobs, device, progress)
    page = write_tables(grid, runner.results, out)
    console.print(page.read_text(encoding="utf-8"))
    messages.print(f"Wrote {page} and {page.with_suffix('.csv')}.")
    if runner.failures:
        causes = "".join(f"\n  {folder}: {cause}" for folder, cause in runner.failures.items())
        raise SceneAdaptError(f"These runs failed, and their cells show a dash:{causes}")
