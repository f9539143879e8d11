"""One conversion from start to end: list, plan, write the missing shards, check, finish."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import xxhash
from rich.filesize import decimal

from sa_datasets.adapters import OWN_DATA
from sa_datasets.adapters.scanning import check_options, nothing_usable, scan
from sa_datasets.conversion.jobs import Resize, ShardJob, cut
from sa_datasets.conversion.listing import SCRATCH_PREFIX, open_source, source_name
from sa_datasets.conversion.plan import Plan, VideoFrame, readable, spread
from sa_datasets.conversion.report import Report, gather_skips, remove_shard_skips
from sa_datasets.conversion.source import Source
from sa_datasets.conversion.videos import OpenVideos
from sa_datasets.conversion.workers import run_in_threads, run_on
from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import data_root
from sa_datasets.progress import Progress, no_progress
from sa_datasets.sample import DatasetInfo
from sa_datasets.shards import encode_sample
from sa_datasets.writer import DatasetExistsError, DatasetWriter

_SIZE_PROBES = 4
_PATH_OPTIONS = ("classes", "labels")  # the fingerprint stands for what they name


def convert(
    format_name: str,
    *sources: Path | str,
    out: Path | str | None = None,
    size: tuple[int, int] | None = None,
    max_side: int | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = no_progress,
    announce: Callable[[str], object] = lambda sentence: None,
    **options: Any,
) -> Report:
    """Convert folders, archives or videos, or resume doing so. `options` go to the adapter.

    Bad files are skipped and listed in the report. `announce` hears what was found before
    anything is written. Jobs run on `executor` if there is one, else in `workers` threads.
    """
    paths = [Path(source) for source in sources] or [data_root() / "raw" / format_name]
    name = source_name(paths[0]) if format_name in OWN_DATA else format_name
    folder, resize = Path(out or data_root() / name), Resize(size, max_side)
    check_options(format_name, options)
    masks = Path(options.get("labels", ""))
    if masks.name and masks.exists() and not _within(masks, paths):
        paths.append(masks)
    if folder.resolve() in (path.resolve() for path in paths):
        raise SceneAdaptError(f"{folder} is the source itself. Choose another folder with --out.")
    with open_source(paths, folder) as source:
        plan = scan(format_name, source, options)
        settings = {
            **{key: value for key, value in options.items() if key not in _PATH_OPTIONS},
            **{key: value for key, value in asdict(resize).items() if value},
            "source fingerprint": _fingerprint(plan, options.get("classes")),
        }
        info = DatasetInfo(format_name, plan.classes, plan.recording, plan.fixed_camera, settings)
        jobs = [
            ShardJob(folder.absolute(), number, frames, info, resize, plan.camera)
            for number, frames in enumerate(cut(plan.frames))
        ]
        for sentence in (_found(plan, source), *plan.findings):
            announce(sentence)
        run = partial(run_on, executor) if executor else partial(run_in_threads, workers=workers)
        try:
            with DatasetWriter(folder, info, overwrite) as writer:
                _remove_stale_scratch(folder, source)
                _write(writer, plan, jobs, run, progress, announce)
                return _finish(writer, plan)
        except DatasetExistsError as error:
            if not error.same_settings:
                raise
            return replace(Report.read(folder, plan.classes), was_there=True)


def _within(folder: Path, sources: Sequence[Path]) -> bool:
    """Whether `folder` is a part of a source, by its own path or by one from that source."""
    inside = (folder.resolve().is_relative_to(source.resolve()) for source in sources)
    return any(inside) or (not folder.is_absolute() and any((s / folder).exists() for s in sources))


def _write(
    writer: DatasetWriter,
    plan: Plan,
    jobs: Sequence[ShardJob],
    run: Callable[..., None],
    progress: Progress,
    announce: Callable[[str], object],
) -> None:
    finished = set(writer.finished_shards())
    waiting = [job for job in jobs if job.number not in finished]
    total = len(plan.frames)
    done = total - sum(len(job.frames) for job in waiting)
    if finished:
        announce(f"Resuming: {len(finished)} of {len(jobs)} shards are already written.")
    if any(isinstance(frame, VideoFrame) for frame in plan.frames):
        frame_size, free = _frame_size(plan, jobs[0]), shutil.disk_usage(writer.folder).free
        announce(f"Expected size: {decimal(frame_size * total)}; {decimal(free)} are free.")
        if frame_size * (total - done) > free:
            raise SceneAdaptError(
                f"About {decimal(frame_size * total)} will not fit in {writer.folder}. Keep fewer "
                "frames with --stride, shrink them with --max-side, or choose another --out."
            )

    def advance(frames: int) -> None:
        nonlocal done
        done += frames
        progress("Converting", done, total)

    advance(0)
    run(waiting, advance=advance)


def _finish(writer: DatasetWriter, plan: Plan) -> Report:
    gather_skips(writer.folder, plan.skipped)
    report = Report.read(writer.folder, plan.classes)
    wanted_labels = any(frame.label for frame in plan.frames)
    if not report.frames or (wanted_labels and not report.labelled):
        writer.abandon()
        raise nothing_usable("labelled frame" if wanted_labels else "frame", report.skipped)
    if report.all_void:
        writer.abandon()
        raise SceneAdaptError(
            f"All {report.labelled} labels come out as void under {plan.classes.name}, so nothing "
            "was kept. Labels saved again with fewer bits, or as grey, lose their classes: use "
            "the original files, and check the format and the class table."
        )
    writer.finish()
    remove_shard_skips(writer.folder)
    return report


def _found(plan: Plan, source: Source) -> str:
    labelled = sum(frame.label is not None for frame in plan.frames)
    labels = f"{labelled:,} with labels ({plan.classes.name})" if labelled else "none with labels"
    return f"Frames found in {source.name}: {len(plan.frames):,}, {labels}."


def _fingerprint(plan: Plan, class_file: object) -> str:
    """Changes with any file that is read, but not when the source is moved."""
    digest = xxhash.xxh3_64()
    for frame in plan.frames:
        files = [(file.size, file.stamp) for file in (frame.image, frame.label) if file]
        digest.update(ascii((frame.place, files)).encode())
    digest.update(ascii((len(plan.skipped), plan.classes.to_json(), plan.camera)).encode())
    if class_file and Path(str(class_file)).is_file():
        digest.update(Path(str(class_file)).read_bytes())
    return digest.hexdigest()


def _frame_size(plan: Plan, job: ShardJob) -> int:
    """Bytes in a shard, on average over a few frames."""
    with closing(OpenVideos()) as videos:
        samples = readable(spread(plan.frames, _SIZE_PROBES), lambda f: job.load(f, videos))
        sizes = [
            sum(len(tile.chunk) for tiles in encode_sample(sample).tiles.values() for tile in tiles)
            for sample in samples
            if sample
        ]
    return sum(sizes) // max(1, len(sizes))


def _remove_stale_scratch(folder: Path, source: Source) -> None:
    """A killed conversion leaves its decompressed archives behind."""
    in_use = {Path(archive).parent.name for archive in {file.archive for file in source.files}}
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        if scratch.name not in in_use:
            shutil.rmtree(scratch)
