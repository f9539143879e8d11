"""sa-train"""

from pathlib import Path
from typing import Any

import click

from sa_tools.cli import Command, console
from sa_tools.learning import as_settings, assignments, device_option, is_main_process, narration


class _SeveralSources(Command):
    """Lets `--source a b` stand for `--source a --source b`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            after_source = spelled[-2:-1] == ["--source"] or "".join(spelled[-1:]).startswith(
                "--source="
            )
            spelled += ["--source", word] if after_source and not word.startswith("-") else [word]
        return super().parse_args(ctx, spelled)


def _mix(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return tuple(map(int, text.split(":"))) if text else None
    except ValueError:
        raise click.BadParameter(f"{text!r} is not whole numbers, as in 3:1.") from None


@click.command(cls=_SeveralSources)
@click.option("--source", multiple=True, required=True, metavar="DATASET...", help="Labelled data.")
@click.option("--target", metavar="DATASET", help="The data to adapt to. It needs no labels.")
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="RUN"
)
@click.option(
    "--method",
    help="source-only, fine-tune, warp, sceneadapt, adaptsegnet, lsd, self-training, fixed-camera "
    "or module:Class.  [default: source-only; with --target, the better suited of the last two]",
)
@click.option(
    "--model",
    help="light, pspnet, deeplabv3 or dinov2, perhaps with a timm backbone: pspnet-resnet101.  "
    "[default: light; on CUDA, pspnet]",
)
@click.option("--weights", help="For the backbone: pretrained (the default), none, or a file.")
@click.option("--init", metavar="RUN", help="Start from this run's weights, at a lower rate.")
@click.option("--taxonomy", help="A name such as cityscapes19 or common, or a CSV file.")
@click.option("--preset", type=click.Choice(["paper", "thesis"]), help="A publication's settings.")
@click.option("--steps", type=int, help="[default: 1000; on CUDA, 20000]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--split", help="The name of the split to use.  [default: default]")
@click.option("--mix", metavar="3:1", callback=_mix, help="Fixed ratios of the sources in batches.")
@click.option("--batch-size", type=int, help="For each process.  [default: 4; on CUDA, 8]")
@click.option(
    "--short-side", type=int, help="Frames are scaled to it.  [default: 240; on CUDA, 1024]"
)
@click.option("--crop", type=int, help="[default: 128; on CUDA, 512]")
@click.option("--learning-rate", type=float)
@click.option(
    "--set",
    "assigned",
    multiple=True,
    metavar="NAME=VALUE",
    callback=assignments,
    help="Any other setting, or an option of the method, as in gan=0. See docs/training.md.",
)
@device_option
@click.option(
    "--workers", type=click.IntRange(0), help="Loader processes.  [default: 0; on CUDA, up to 12]"
)
@click.option("--overwrite", is_flag=True, help="Start anew, replacing the run in RUN.")
def main(assigned: dict[str, Any], **given: Any) -> None:
    """Train a segmenter, and adapt it to a target if one is given.

    A DATASET is a path or a name under the data root, with optional selectors, as in
    cityscapes:share=0.05. The same command carries on with an interrupted run.
    """
    from sa_tools.reports.training_page import write_training_page
    from sceneadapt import train

    with narration() as progress:
        run = train(progress=progress, **given | as_settings(assigned))
    if is_main_process():
        console.print(f"Finished {run.folder}. Its curves are in {write_training_page(run)}.")
