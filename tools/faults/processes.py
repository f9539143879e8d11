"""Runs commands in processes of their own.

Most are forked from a server that has the libraries loaded, since importing torch takes longer
than a tiny run does.
"""

import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Self

from tools.faults.tally import Failure

TIME_LIMIT = 300  # seconds; generous, for a loaded machine

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "h5py",
        "sa_capture.recorder",
        "sa_datasets.conversion.converter",
        "sa_tools.reports.training_page",
        "sceneadapt.training",
    ]
)


class Running:
    """A command of sa_tools that writes to `out`. It is killed at the end of a `with` block.

    A `fresh` one has an interpreter of its own, with another seed for the order of sets.
    """

    def __init__(
        self, line: Sequence[str], out: Path, fresh: bool = False, largest_file: int | None = None
    ) -> None:
        self._out, self._log = out, out.parents[1] / "output.txt"
        context = multiprocessing.get_context("spawn") if fresh else _FORKS
        arguments = ([*line, "--out", str(out)], self._log, largest_file)
        self._process = context.Process(target=_run, args=arguments)

    def __enter__(self) -> Self:
        self._process.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_until_writing(self) -> float:
        """Return the monotonic time at which start-up was over."""
        deadline = time.monotonic() + TIME_LIMIT
        while not self._out.exists() and self.status(0.002) is None:
            if time.monotonic() > deadline:
                raise Failure(f"it never began to write: {self.output}")
        return time.monotonic()

    def status(self, patience: float) -> int | None:
        """The exit status, or None if it still runs after so many seconds."""
        self._process.join(patience)
        return self._process.exitcode

    def succeed(self) -> None:
        if (status := self.status(TIME_LIMIT)) != 0:
            raise Failure(f"exit status {status}: {self.output}")

    def kill(self) -> None:
        """With its workers, as a scheduler would."""
        if self._process.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()  # in case it has not yet made its group
        self._process.join()


def _run(line: list[str], log: Path, largest_file: int | None) -> None:
    os.setsid()
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    import_module(f"sa_tools.{line[0]}").main(line[1:])
