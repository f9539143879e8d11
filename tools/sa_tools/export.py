"""sa-export"""

from pathlib import Path

import click
from click.core import ParameterSource

from sa_datasets.errors import SceneAdaptError
from sa_tools.cli import Command, console, progress_bar


@click.command(cls=Command)
@click.argument("source", metavar="DATASET_OR_RUN")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["png", "cityscapes", "onnx"], case_sensitive=False),
    required=True,
    help="png: folders for mmsegmentation and torchvision. cityscapes: its layout. onnx: a run.",
)
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, help="A folder; for onnx, a file."
)
@click.option(
    "--taxonomy", help="A name or a CSV file.  [default: native; for cityscapes, cityscapes19]"
)
@click.option(
    "--split",
    default="default",
    help="A split's name for a folder per part; one part, as in val or paper/val; or all.",
)
@click.option("--workers", type=click.IntRange(min=1), help="[default: all cores]")
@click.option("--overwrite", is_flag=True, help="Replace an earlier export.")
def main(
    source: str,
    format_name: str,
    out: Path,
    taxonomy: str | None,
    split: str,
    workers: int | None,
    overwrite: bool,
) -> None:
    """Write a dataset as PNG files, or a trained run as an ONNX model."""
    if format_name == "onnx":
        _export_run(Path(source), out, overwrite)
        return

    from sa_datasets.export import export_dataset
    from sa_tools.reports.formats import percent, tally

    with progress_bar() as progress:
        export = export_dataset(
            source,
            out,
            format_name,
            taxonomy=taxonomy,
            split=split,
            overwrite=overwrite,
            workers=workers,
            progress=progress,
        )
    console.print(f"{out}: {tally(export.parts)}")
    if len(export.taxonomy):
        console.print(
            f"Labels are in {export.taxonomy.name} (see classes.csv). "
            f"The mapping ignores {percent(export.ignored_share)} of the pixels."
        )


def _export_run(run: Path, out: Path, overwrite: bool) -> None:
    context = click.get_current_context()
    for option in ("taxonomy", "split", "workers"):
        if context.get_parameter_source(option) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{option} is for datasets, not for --format onnx.")
    if out.is_dir():
        raise SceneAdaptError(
            f"{out} is a folder. Give --out a file, such as {out / 'model.onnx'}."
        )
    if out.exists() and not overwrite:
        raise SceneAdaptError(
            f"{out} exists. Choose another --out, or replace it with --overwrite."
        )

    from sceneadapt.onnx_export import export_onnx

    export_onnx(run, out)
    console.print(f"Wrote {out}")
