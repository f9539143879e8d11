"""sa-demo"""

import shlex
from pathlib import Path

import click

from sa_datasets.errors import SceneAdaptError
from sa_tools import capture, evaluate, split, train
from sa_tools.cli import Command, Size, console

_COMMANDS = {
    "sa-capture": capture.main,
    "sa-split": split.main,
    "sa-train": train.main,
    "sa-eval": evaluate.main,
}


@click.command(cls=Command)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="demo")
@click.option("--frames", type=click.IntRange(10), default=200, help="For each view.")
@click.option("--size", type=Size(), default="320x240")
@click.option("--steps", type=click.IntRange(1), default=200, help="For each of the two trainings.")
@click.option(
    "--weights", help="none trains from scratch, with no download.  [default: pretrained]"
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier demo's data and runs.")
def main(
    out: Path, frames: int, size: tuple[int, int], steps: int, weights: str | None, overwrite: bool
) -> None:
    """See the whole path in a few minutes, on the built-in simulator.

    It captures two views, trains on the first, adapts to the second without its labels, and
    writes a report. It prints each command, so that you can carry on from any of them.
    """
    from sa_tools.reports.demo_page import write_demo_page
    from sceneadapt.training import RunExistsError

    ran: list[str] = []

    def run(name: str, *arguments: object) -> None:
        words = list(map(str, arguments))
        words += ["--overwrite"] if overwrite and name != "sa-eval" else []
        ran.append(shlex.join([name, *words]))
        console.print(f"\n$ {ran[-1]}", style="bold")
        try:
            _COMMANDS[name].main(words, name, standalone_mode=False)
        except click.ClickException as error:
            if not isinstance(error.__cause__, RunExistsError):
                raise SceneAdaptError(error.message) from error
            console.print("That run is already finished.")

    data, plain, adapted = out / "minitown", out / "source-only", out / "adapted"
    source, target = data / "A1", data / "B1"
    shots = ("--frames", frames, "--size", f"{size[0]}x{size[1]}")
    run("sa-capture", "--sim", "minitown", "--scene", 1, "--views", "A,B", *shots, "--out", data)
    run("sa-split", data, "--seed", 0)
    training = ("--model", "light", "--steps", steps, *(("--weights", weights) if weights else ()))
    run("sa-train", "--source", source, *training, "--out", plain)
    run("sa-eval", plain, source, target)
    run("sa-train", "--source", source, "--target", target, *training, "--out", adapted)
    run("sa-eval", adapted, target)

    write_demo_page(out / "report.html", source, target, plain, adapted, ran)
    console.print("\nThe demo ran these commands:\n" + "".join(f"\n  {line}" for line in ran))
    console.print(f"\nOpen {out / 'report.html'} to see the result.", style="bold")
