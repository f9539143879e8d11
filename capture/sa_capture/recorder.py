"""Records scenes into datasets: the library side of `sa-capture`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event

from sa_capture.feeds import LocalFeed, Moment, Notify, RemoteFeed
from sa_capture.plan import KEY_DIGITS, Plan
from sa_capture.scenes import Scene
from sa_capture.servers import Server, ServerError
from sa_capture.simulator import SIMULATORS
from sa_capture.storage import is_recorded, open_rig, outstanding, view_folder
from sa_datasets.errors import SceneAdaptError, unknown_name
from sa_datasets.files import data_root
from sa_datasets.processes import usable_cores
from sa_datasets.progress import Progress, no_progress


def no_notices(message: str) -> None:
    """The default of library calls."""


def capture(
    scenes: Scene | Sequence[Scene],
    out: Path | str | None = None,
    *,
    simulator: str = "carla",
    frames: int = 5000,
    seed: int = 0,
    start: int = 0,
    frames_per_shard: int = 100,
    workers: int | None = None,
    servers: Sequence[Server] = (),
    overwrite: bool = False,
    progress: Progress = no_progress,
    notify: Notify = no_notices,
) -> list[Path]:
    """Record each view of each scene as a dataset under `out`, and return their folders.

        capture(load_scene(1, ["A", "B"]), simulator="minitown", frames=100)

    Repeating a call carries on from the last finished shard, and leaves finished views alone.
    `workers` (by default one a core) and `start`, the first frame's number, are for minitown;
    `servers` (by default localhost:2000) share the scenes on CARLA. `progress` is told of each
    frame and `notify` of resumes and lost servers, both from other threads.
    """
    if min(frames, frames_per_shard) < 1 or start < 0 or start + frames > 10**KEY_DIGITS:
        raise SceneAdaptError(
            f"Cannot record {frames} frames from {start} in shards of {frames_per_shard}. "
            f"Counts must be positive, and frame numbers lie in 0 to {10**KEY_DIGITS - 1}."
        )
    folder = home(simulator, out)
    plans = [
        Plan(simulator, scene, seed, range(start, start + frames), frames_per_shard)
        for scene in ([scenes] if isinstance(scenes, Scene) else scenes)
    ]
    return Recorder(folder, workers, servers, overwrite, progress, notify).record(plans)


def home(simulator: str, out: Path | str | None) -> Path:
    """The folder that holds a simulator's datasets."""
    if simulator not in SIMULATORS:
        raise unknown_name("simulator", simulator, SIMULATORS)
    return data_root() / SIMULATORS[simulator].folder if out is None else Path(out)


@dataclass
class Recorder:
    """How plans are carried out. None of this changes the data."""

    out: Path
    workers: int | None = None
    servers: Sequence[Server] = ()
    overwrite: bool = False
    progress: Progress = no_progress
    notify: Notify = no_notices
    _cancel: Event = field(default_factory=Event, init=False)

    def record(self, plans: Sequence[Plan]) -> list[Path]:
        folders = [view_folder(self.out, plan, view) for plan in plans for view in plan.scene.views]
        for folder, uses in Counter(folders).items():
            if uses > 1:
                raise SceneAdaptError(f"Two views would write {folder}. Rename a scene's file.")
        for plan in plans:
            self._check(plan)
        # An interrupted overwrite must not cost the scenes that it had finished.
        stale = [plan for plan in plans if self.overwrite and not is_recorded(plan, self.out)]
        replaced = (stale or plans) if self.overwrite else []
        unfinished = [outstanding(plan, self.out, plan in replaced) for plan in plans]
        for plan, rest in zip(plans, unfinished, strict=True):
            self._mention_finished(plan, rest)
        unfinished = [plan for plan in unfinished if plan.scene.views]
        if any(plan.remote for plan in unfinished):
            self._share_between_servers(unfinished)
        else:
            for plan in unfinished:
                self._write(plan, LocalFeed(plan, self.workers or usable_cores(), self._cancel))
        return folders

    def _check(self, plan: Plan) -> None:
        if plan.remote and plan.frames.start:
            raise SceneAdaptError("CARLA cannot skip ahead with --start. Use another --seed.")
        if not plan.remote and self.servers:
            raise SceneAdaptError(f"{plan.simulator} needs no server. Leave out the address.")

    def _mention_finished(self, plan: Plan, rest: Plan) -> None:
        finished = [view for view in plan.scene.views if view not in rest.scene.views]
        for view in finished:
            folder = view_folder(self.out, plan, view)
            self.notify(f"{folder} is already recorded with these settings; nothing to do.")
        if finished and rest.scene.views and plan.remote:
            self.notify(
                "CARLA may not repeat its traffic for the views that are recorded now. "
                "To be sure that all show the same moments, record them together with --overwrite."
            )

    def _share_between_servers(self, plans: Sequence[Plan]) -> None:
        """Each server takes the next scene when it is free. A failed one hands its scene back."""
        towns = sorted({plan.town for plan in plans})
        servers = list(dict.fromkeys(self.servers)) or [Server()]
        proven: set[Server] = set()
        waiting: SimpleQueue[Plan] = SimpleQueue()
        for plan in plans:
            waiting.put(plan)

        def work(server: Server) -> None:
            for plan in _taken_from(waiting):
                feed = RemoteFeed(plan, server, towns, self._cancel, self.notify, server in proven)
                try:
                    self._write(plan, feed)
                    proven.add(server)
                except ServerError as error:
                    servers.remove(server)
                    if not servers:
                        raise
                    self.notify(f"{error}\nCarrying on without {server}.")
                    waiting.put(plan)
                    return

        while not waiting.empty():
            self._in_threads(work, list(servers))

    def _in_threads(self, work: Callable[[Server], None], servers: Sequence[Server]) -> None:
        """A failure or Ctrl-C cancels all the threads, and waits for them to clean up."""
        with ThreadPoolExecutor(len(servers)) as pool:
            try:
                running = {pool.submit(work, server) for server in servers}
                while running:
                    # Windows delivers Ctrl-C only between waits.
                    done, running = wait(running, timeout=0.2, return_when=FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                self._cancel.set()
                raise

    def _write(self, plan: Plan, feed: LocalFeed | RemoteFeed) -> None:
        names = ", ".join(plan.scene.dataset_name(view) for view in plan.scene.views)
        total = len(plan.frames)

        def counted(frames: range) -> Iterator[Moment]:
            for done, moment in enumerate(feed.moments(frames), total - len(frames) + 1):
                self.progress(names, done, total)
                yield moment

        with closing(feed), open_rig(plan, self.out, feed.connect(), self.overwrite) as rig:
            if stored := total - len(rig.remaining):
                self.notify(f"Carrying on with {names}: {stored} of {total} frames are stored.")
            self.progress(names, stored, total)
            rig.write(counted(rig.remaining))
            for remark in feed.remarks():
                self.notify(f"{names}: {remark}.")


def _taken_from(queue: "SimpleQueue[Plan]") -> Iterator[Plan]:
    try:
        while True:
            yield queue.get_nowait()
    except Empty:
        return
