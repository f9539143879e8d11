"""Writes the views of a capture side by side, so that all of them hold the same moments."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from sa_capture.feeds import Moment
from sa_capture.plan import Plan
from sa_capture.rigs import View
from sa_datasets.errors import SceneAdaptError, differences
from sa_datasets.files import lock_folder, read_json, write_json
from sa_datasets.manifest import NOTES, UNFINISHED, shard_files
from sa_datasets.shards import Shard
from sa_datasets.writer import DatasetWriter

_WAYS_OUT = "Choose another folder with --out, or replace it with --overwrite."


def view_folder(out: Path, plan: Plan, view: View) -> Path:
    return out / plan.scene.dataset_name(view)


def outstanding(plan: Plan, out: Path, overwrite: bool) -> Plan:
    """The plan without the views that are finished. Raises where a folder holds something else.

    It needs no simulator, so a clash in the last scene is found before the first is begun.
    """
    views = []
    for view in plan.scene.views:
        folder = view_folder(out, plan, view)
        if folder.exists():
            lock_folder(folder).release()
        if overwrite or not _is_finished(plan, view, folder):
            views.append(view)
    if plan.remote and not overwrite:
        asked, unfinished = ({view.name for view in group} for group in (plan.scene.views, views))
        for view in views:
            _check_companions(view_folder(out, plan, view), asked, unfinished)
    return replace(plan, scene=replace(plan.scene, views=tuple(views)))


def is_recorded(plan: Plan, out: Path) -> bool:
    """Whether all views are finished with these settings, and show the same moments."""
    names = {view.name for view in plan.scene.views}
    try:
        for view in plan.scene.views:
            folder = view_folder(out, plan, view)
            if not _is_finished(plan, view, folder) or (
                plan.remote and names - _companions(folder)
            ):
                return False
    except (SceneAdaptError, FileNotFoundError):
        return False
    return True


def _is_finished(plan: Plan, view: View, folder: Path) -> bool:
    if not (shards := shard_files(folder)):
        return False
    finished = not (folder / UNFINISHED).exists()
    info = Shard(shards[0]).info
    if info.origin != plan.simulator:
        raise SceneAdaptError(f"{folder} holds a {info.origin} dataset. {_WAYS_OUT}")
    changed = differences(info.options, plan.options(view))
    if changed:
        state, fix = ("recorded", "") if finished else ("begun", "Repeat those to carry on. ")
        raise SceneAdaptError(
            f"{folder} was {state} with other settings: {'; '.join(changed)}. {fix}{_WAYS_OUT}"
        )
    return finished


def _check_companions(folder: Path, asked: set[str], unfinished: set[str]) -> None:
    """A server cannot replay its traffic, so a view that joins or pauses would never be in step."""
    if not shard_files(folder):
        return
    together = _companions(folder)
    if not unfinished <= together <= asked:
        before, now = (",".join(sorted(names)) for names in (together, asked))
        raise SceneAdaptError(
            f"{folder} was begun with other settings: views were {before}, now {now}. "
            f"Repeat those to carry on. {_WAYS_OUT}"
        )


def _companions(folder: Path) -> set[str]:
    return set(read_json(_companions_file(folder), _WAYS_OUT))


def _companions_file(folder: Path) -> Path:
    return folder / NOTES / "recorded-together.json"


class RigWriter:
    """The open datasets of one scene."""

    def __init__(self, plan: Plan, writers: Sequence[DatasetWriter]) -> None:
        self._plan, self._writers = plan, writers
        common = set.intersection(*(set(writer.finished_shards()) for writer in writers))
        self._next_shard = next(number for number in count() if number not in common)
        if plan.remote:
            for writer in writers:
                write_json(
                    _companions_file(writer.folder), [view.name for view in plan.scene.views]
                )
                # A crash between two renames leaves one view with moments that the others lack.
                for number in writer.finished_shards():
                    if number >= self._next_shard:
                        writer.remove_shard(number)

    @property
    def remaining(self) -> range:
        """The frames that are not yet in finished shards."""
        return self._plan.frames[self._next_shard * self._plan.frames_per_shard :]

    def write(self, moments: Iterator[Moment]) -> None:
        """Store a moment for each of the remaining frames, and finish the datasets."""
        while self.remaining:
            with ExitStack() as stack:
                shards = [stack.enter_context(w.shard(self._next_shard)) for w in self._writers]
                for moment in islice(moments, self._plan.frames_per_shard):
                    for shard, sample in zip(shards, moment, strict=True):
                        shard.append(sample)
                for shard in shards:  # whatever can fill the disk comes before the first rename
                    shard.close()
            self._next_shard += 1
        for writer in self._writers:
            writer.finish()


@contextmanager
def open_rig(plan: Plan, out: Path, table: str, overwrite: bool) -> Iterator[RigWriter]:
    """Lock and claim a folder for each view. A failure leaves no empty dataset behind."""
    with ExitStack() as stack:
        writers = []
        try:
            for view in plan.scene.views:
                writer = DatasetWriter(
                    view_folder(out, plan, view), plan.info(view, table), overwrite
                )
                writers.append(stack.enter_context(writer))
            yield RigWriter(plan, writers)
        except BaseException:
            for writer in writers:
                if not writer.finished_shards():
                    writer.abandon()
            raise
