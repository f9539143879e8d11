"""sa-convert: downloads, folders and videos to datasets."""

import os
import warnings
from contextlib import nullcontext
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from sa_datasets.adapters import ADAPTERS
from sa_tools.cli import Command, Size, console, messages, progress_bar

if TYPE_CHECKING:
    from sa_datasets.conversion import Report

SKIPPED_STATUS = 3  # 1 is an error and 2 a mistyped command
_SKIPS_SHOWN = 20


class Numbers(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Numbers with commas between them, one for each of the names."""

    def __init__(self, names: str) -> None:
        self.name = names

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[float]:
        try:
            numbers = [float(part) for part in str(value).split(",")]
        except ValueError:
            numbers = []
        if len(numbers) != len(self.name.split(",")):
            self.fail(f"{value!r} is not {self.name}. Write them all, with commas.", param, ctx)
        return numbers


@click.command(cls=Command, epilog="\b\n" + fill(f"Formats: {', '.join(ADAPTERS)}.", 76))
@click.argument("format_name", metavar="FORMAT")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The dataset's folder: data/FORMAT, or for folder and video, data/ and the source's name.",
)
@click.option("--overwrite", is_flag=True, help="Replace the dataset that is there.")
@click.option("--size", type=Size(), help="Resize every frame to this size.")
@click.option("--max-side", type=click.IntRange(1), help="Shrink frames with a longer side.")
@click.option("--workers", type=click.IntRange(1), help="By default, one for each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
@click.option("--edition", help="cityscapes, mapillary, synthia, camvid: which labels to read.")
@click.option("--tags", type=int, metavar="13|23|29", help="carla: the tag scheme.")
@click.option("--keep-bonnet", is_flag=True, default=None, help="carla: keep it as a vehicle.")
@click.option("--stride", type=click.IntRange(1), help="mss, video: keep every Nth frame.")
@click.option("--fps", type=float, help="video: frames to keep a second; 1 by default.")
@click.option("--classes", metavar="CSV|NAME", help="folder: a class table, or a taxonomy.")
@click.option("--labels", metavar="DIR", help="folder: the masks' folder, if it is not found.")
@click.option(
    "--keep-unlabelled", is_flag=True, default=None, help="folder: keep images without a label."
)
@click.option(
    "--sequence/--no-sequence", default=None, help="folder: whether the frames follow in time."
)
@click.option(
    "--fixed-camera/--moving-camera", default=None, help="folder, video: overrule the finding."
)
@click.option("--fov", type=float, help="folder, video: horizontal field of view in degrees.")
@click.option("--intrinsics", type=Numbers("fx,fy,cx,cy"), help="folder, video: in source pixels.")
@click.option(
    "--pose", type=Numbers("x,y,z,pitch,yaw,roll"), help="folder, video: metres and degrees."
)
def main(format_name: str, sources: tuple[Path, ...], scheduler: str | None, **given: Any) -> None:
    """Convert a download, a folder of images or a video to a dataset.

    SOURCE is folders, zip or tar archives, or videos; by default data/raw/FORMAT. A conversion
    that was stopped resumes when it is run again. The exit status is 3 if bad files were skipped.

    \b
      sa-convert cityscapes leftImg8bit_trainvaltest.zip gtFine_trainvaltest.zip
      sa-convert folder my_frames --classes classes.csv
      sa-convert video crossing.mp4 --max-side 1024
    """
    # Bad files are reported once, by us, and not by the decoders as well.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    warnings.filterwarnings("ignore", module="PIL")
    from sa_datasets.conversion import cluster_executor, convert

    options = {name: value for name, value in given.items() if value is not None}
    cluster = cluster_executor(scheduler) if scheduler else nullcontext()
    with cluster as executor, progress_bar() as progress:
        report = convert(
            format_name,
            *sources,
            executor=executor,
            progress=progress,
            announce=console.print,
            **options,
        )
    _print(report)
    if report.failures:
        raise SystemExit(SKIPPED_STATUS)


def _print(report: "Report") -> None:
    from rich.filesize import decimal

    from sa_datasets.manifest import SKIPPED
    from sa_tools.reports.formats import counted

    frames = f"{counted(report.frames, 'frame')}, {report.labelled:,} labelled"
    size = f"{decimal(report.size)} in {counted(report.shards, 'shard')}"
    if report.was_there:
        console.print(f"{report.folder} already holds these {frames}; --overwrite replaces them.")
    else:
        console.print(f"Wrote {frames}, to {report.folder} ({size}).")
    if report.splits:
        splits = ", ".join(f"{name} {count:,}" for name, count in report.splits.items())
        console.print(f"Official splits: {splits}.")
    if report.ignored_share:
        console.print(f"{100 * report.ignored_share:.3g}% of label pixels are stored as ignored.")
    if not report.skipped:
        console.print("Skipped nothing.")
        return
    known = len(report.skipped) - len(report.failures)
    console.print(
        f"Skipped {len(report.skipped):,}: {len(report.failures):,} bad, {known:,} known to be "
        f"unusable. The list is {report.folder / SKIPPED}."
    )
    for entry in sorted(report.skipped, key=lambda entry: entry.known)[:_SKIPS_SHOWN]:
        (console if entry.known else messages).print(f"  {entry.path} {entry.cause}")
    if len(report.skipped) > _SKIPS_SHOWN:
        console.print(f"  and {len(report.skipped) - _SKIPS_SHOWN:,} more")
