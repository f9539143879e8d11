"""Stops a command by a kill or a full disk, repeats it, and compares with the unbroken run."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from tools.faults.jobs import Job
from tools.faults.processes import TIME_LIMIT, Running
from tools.faults.tally import Failure, Tally

_PAGE = 4096  # bytes; the least room, which also holds the command's messages
_ATTEMPTS = 8  # to strike before a run has ended


class Interruptions:
    def __init__(self, job: Job, root: Path) -> None:
        self.job = job
        self.out = root / "disk" / "out"
        self.out.parent.mkdir(exist_ok=True)
        with self._start_anew(fresh=True) as command:
            began = command.wait_until_writing()
            command.succeed()
        self.seconds = time.monotonic() - began
        self.result, self.files = job.result(self.out), self._files()
        if not self.result:
            raise Failure(f"The unbroken {job.name} left nothing to compare with.")

    def kills(self, count: int, random: Random) -> Tally:
        tally = Tally("SIGKILL", self.job.name)
        for share in _spread(count, random):
            with tally.trial(f"after {share:.1%} of its time"):
                self._kill_after(share)
                tally.passed[self._resume()] += 1
        return tally

    def full_disks(self, count: int, random: Random, may_mount: bool) -> Tally:
        mounted = may_mount and _can_mount(self.out.parent)
        tally = Tally(f"Full disk ({'tmpfs' if mounted else 'RLIMIT_FSIZE'})", self.job.name)
        # Compressed sizes vary a little between runs on a server, so some room is always lacking.
        needed = 0.9 * (sum if mounted else max)(self.files.values())
        for share in _spread(count, random):
            room = max(_PAGE, int(share * needed))
            with tally.trial(f"with room for {room} bytes"):
                if mounted:
                    with _small_disk(self.out.parent, room):
                        self._run_out_of_room()
                        _mount("-o", "remount,size=1g", self.out.parent)
                        outcome = self._resume()
                else:
                    self._run_out_of_room(largest_file=room)
                    outcome = self._resume()
                tally.passed[outcome] += 1
        return tally

    def _start_anew(self, fresh: bool = False, largest_file: int | None = None) -> Running:
        shutil.rmtree(self.out, ignore_errors=True)
        return Running(self.job.line, self.out, fresh, largest_file)

    def _kill_after(self, share: float) -> None:
        """A kill counts only between the first write and the result's being whole."""
        for _ in range(_ATTEMPTS):
            with self._start_anew() as command:
                began = command.wait_until_writing()
                status = command.status(share * self.seconds)
            if status not in (None, 0):
                raise Failure(f"it failed before the kill: {command.output}")
            if not self.job.is_whole(self.out, self.result):
                return
            self.seconds = min(self.seconds, time.monotonic() - began)
            share *= 0.9
        raise Failure("it always ended before the kill")

    def _run_out_of_room(self, largest_file: int | None = None) -> None:
        with self._start_anew(largest_file=largest_file) as command:
            status = command.status(TIME_LIMIT)
        if status != 1 or "Traceback" in command.output or "Error: " not in command.output:
            raise Failure(f"no clean error, with exit status {status}: {command.output}")
        if self.job.is_whole(self.out, self.result):
            raise Failure(f"it failed after its work was done: {command.output}")

    def _resume(self) -> str:
        had_progress = any(self.out.rglob(self.job.progress))
        with Running(self.job.line, self.out) as command:
            command.succeed()
        if not self.job.is_whole(self.out, self.result):
            raise Failure(f"it is unfinished after the resume: {command.output}")
        if strays := self._files().keys() ^ self.files.keys():
            raise Failure(f"files are left over or missing: {sorted(strays)}")
        return "equal after resuming" if had_progress else "equal after starting again"

    def _files(self) -> dict[str, int]:
        paths = (path for path in self.out.rglob("*") if path.is_file() and path.name != ".lock")
        return {str(path.relative_to(self.out)): path.stat().st_size for path in paths}


def _spread(count: int, random: Random) -> list[float]:
    """A random share in each of `count` equal parts of 0 to 1, so that few trials reach far."""
    return [(part + random.random()) / count for part in range(count)]


def _mount(*arguments: object) -> None:
    subprocess.run(["mount", *map(str, arguments)], check=True, capture_output=True)


@contextmanager
def _small_disk(folder: Path, size: int) -> Iterator[None]:
    _mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def _can_mount(folder: Path) -> bool:
    try:
        with _small_disk(folder, _PAGE):
            return True
    except (OSError, subprocess.CalledProcessError):
        return False
