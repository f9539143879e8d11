"""Delivers a plan's frames in order, from worker processes that may die."""

import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import IO, Any, cast

from sa_capture.plan import Plan
from sa_capture.servers import Server, ServerError, ServerLostError
from sa_datasets.errors import SceneAdaptError
from sa_datasets.shards import EncodedSample

type Moment = list[EncodedSample]  # one for each view
type Notify = Callable[[str], None]

_RUN = 5  # consecutive frames for one local worker, which then lights each weather once
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_FRUITLESS_STARTS = 5  # a fault that returns this often in a row is no accident
_HUNG_AFTER_TIMEOUTS = 15  # leaves room for loading a town


class WorkerDiedError(SceneAdaptError):
    pass


class Worker:
    """The recorder's end of `sa_capture.worker`."""

    def __init__(self, plan: Plan, arguments: Sequence[object], cancel: Event) -> None:
        self._cancel = cancel
        self._closing = Event()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (lives until close)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sa_capture.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # it outlives a killed recorder just long enough to clean up
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._inbox: Queue[Any] = Queue(_RUN + 1)
        Thread(target=self._read, daemon=True).start()
        self.send((plan, arguments))

    def send(self, message: object) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            pickle.dump(message, self._input)
            self._input.flush()

    def receive(self, timeout: float = math.inf) -> Any:
        deadline = time.monotonic() + timeout
        while not self._cancel.is_set():
            if time.monotonic() > deadline:
                self._process.kill()
                raise WorkerDiedError(f"The simulator's process hung for {timeout:g} s.")
            with suppress(Empty):
                message = self._inbox.get(timeout=_POLL_SECONDS)
                if message is None:
                    raise WorkerDiedError(self._last_words())
                if isinstance(message, Exception):
                    raise message
                return message
        raise CancelledError

    def close(self, grace: float = 0) -> bool:
        """Give it `grace` seconds to clean up. Returns whether it did."""
        self._closing.set()
        with suppress(OSError):
            self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        self._process.kill()
        self._log.close()
        return self._process.wait() == 0

    def _read(self) -> None:
        with cast(IO[bytes], self._process.stdout) as pipe:
            try:
                while True:
                    self._deliver(pickle.load(pipe))
            except (EOFError, pickle.UnpicklingError):
                pass
            finally:
                self._deliver(None)

    def _deliver(self, message: object) -> None:
        while not self._closing.is_set():
            with suppress(Full):
                self._inbox.put(message, timeout=_POLL_SECONDS)
                return

    def _last_words(self) -> str:
        status = self._process.wait()
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        self._log.seek(0)
        said = self._log.read()[-1500:].decode(errors="replace").strip()
        return f"The simulator's process ended {how}." + (f" It said:\n{said}" if said else "")


class LocalFeed:
    """Shares the frames of a local simulator between processes."""

    def __init__(self, plan: Plan, workers: int, cancel: Event) -> None:
        self._workers = [Worker(plan, (), cancel) for _ in range(min(workers, len(plan.frames)))]

    def connect(self) -> str:
        """The name of the simulator's class table."""
        (table,) = {worker.receive() for worker in self._workers}
        return str(table)

    def moments(self, frames: range) -> Iterator[Moment]:
        run = max(1, min(_RUN, len(frames) // len(self._workers)))

        def owner(frame: int) -> Worker:
            return self._workers[(frame - frames.start) // frames.step // run % len(self._workers)]

        shares: dict[Worker, list[int]] = {worker: [] for worker in self._workers}
        for frame in frames:
            shares[owner(frame)].append(frame)
        for worker, share in shares.items():
            worker.send(share)
        try:
            for frame in frames:
                yield owner(frame).receive()
        except WorkerDiedError as error:
            raise WorkerDiedError(
                f"{error}\nRepeat the command to carry on, with fewer --workers if memory ran out."
            ) from error

    def remarks(self) -> list[str]:
        return []

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class RemoteFeed:
    """Takes frames from one server, through a new worker whenever that or the server fails."""

    def __init__(
        self,
        plan: Plan,
        server: Server,
        towns: Sequence[str],
        cancel: Event,
        notify: Notify,
        proven: bool,
    ) -> None:
        """A `proven` server has recorded an earlier scene, and so is worth waiting for."""
        self._plan, self._server, self._towns = plan, server, towns
        self._cancel, self._notify, self._proven = cancel, notify, proven
        self._left_dirty = False
        self._start_worker()

    def connect(self) -> str:
        """The name of the server's class table. Changes nothing on the server."""
        try:
            return str(self._receive())
        except ServerLostError:
            if not self._proven:
                raise
            return self._reconnect(f"Lost the CARLA server at {self._server} between two scenes.")

    def moments(self, frames: range) -> Iterator[Moment]:
        fruitless = 0
        while frames:
            self._recording = True
            self._worker.send(frames)
            try:
                while frames:
                    yield self._receive()
                    frames, fruitless = frames[1:], 0
            except ServerLostError as error:
                fruitless += 1
                if fruitless == _FRUITLESS_STARTS:
                    raise ServerError(
                        f"{error}\nThat was the {fruitless}th failure in a row. Restart the server "
                        "and repeat the command to carry on."
                    ) from error
                self._reconnect(str(error))
                self._notify(f"Connected to {self._server} again, at frame {frames[0]}.")

    def remarks(self) -> list[str]:
        """To be asked after the last frame."""
        with suppress(ServerLostError):  # every frame is safe by now
            return list(self._receive()) if self._recording else []
        return []

    def close(self) -> None:
        self._dismiss()
        if self._left_dirty:
            self._notify(
                f"Could not clean up the server at {self._server}. If it still runs, the next "
                "capture on it will remove our actors and put its settings back."
            )

    def _start_worker(self) -> None:
        self._worker = Worker(self._plan, (self._server, self._towns), self._cancel)
        self._recording = False

    def _dismiss(self) -> None:
        cleaned = self._worker.close(grace=self._server.timeout + 10)
        if self._recording:
            self._left_dirty = not cleaned

    def _reconnect(self, cause: str) -> str:
        self._notify(f"{cause}\nTrying again for up to {self._server.wait:g} s.")
        deadline = time.monotonic() + self._server.wait
        while True:
            self._dismiss()
            self._start_worker()
            try:
                return str(self._receive())
            except ServerLostError as error:
                if time.monotonic() > deadline:
                    raise ServerError(
                        f"The CARLA server at {self._server} did not come back within "
                        f"{self._server.wait:g} s. Restart it and repeat the command to carry on."
                    ) from error
                self._cancel.wait(_RETRY_SECONDS)

    def _receive(self) -> Any:
        try:
            return self._worker.receive(60 + _HUNG_AFTER_TIMEOUTS * self._server.timeout)
        except WorkerDiedError as error:
            raise ServerLostError(f"Lost the CARLA server at {self._server}. {error}") from error
