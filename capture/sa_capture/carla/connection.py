"""Meets a server, checks it before anything can abort, and leaves it as it was found."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import carla
from filelock import FileLock, Timeout

from sa_capture.servers import Server, ServerError, ServerLostError
from sa_capture.weather import Weather
from sa_datasets.files import read_json, write_json

type Release = tuple[int, int, int]

_GREETING_SECONDS = 4.0
_LOADING_TIMEOUTS = 6  # loading a town may take this many times the usual limit
_TAG_TABLES = {(0, 9, 14): "carla_29", (0, 9, 10): "carla_23", (0, 0, 0): "carla_13"}


def parse_release(version: str) -> Release | None:
    match = re.match(r"(\d+)\.(\d+)\.(\d+)", version)
    return (int(match[1]), int(match[2]), int(match[3])) if match else None


def tag_table(release: Release) -> str:
    """Tag 10 is vehicle up to 0.9.13 and terrain after it, so this must never be guessed."""
    return next(table for first, table in _TAG_TABLES.items() if release >= first)


class Connection:
    """Opening one changes nothing on the server."""

    def __init__(self, server: Server, towns: Sequence[str]) -> None:
        self.server = server
        self.taken_over = False
        try:
            self.client = carla.Client(server.host, server.port)
            self.client.set_timeout(min(_GREETING_SECONDS, server.timeout))
            reported = self.client.get_server_version()
        except RuntimeError as error:
            raise ServerLostError(
                f"No CARLA server answers at {server}. Start one with\n"
                f"    ./CarlaUE4.sh -RenderOffScreen -nosound -carla-rpc-port={server.port}\n"
                "or name a running one with --host and --port. To record without CARLA, from the "
                "built-in simulator, add --sim minitown."
            ) from error
        self.client.set_timeout(server.timeout)
        self.release = self._checked_release(reported)
        with self.watched():
            self._check_towns(towns)

        # Beside the client's own files, so that a capture finds it whatever folder it writes to.
        cache = Path(os.environ.get("CARLA_CACHE_DIR") or Path.home() / "carlaCache")
        self._found = cache / "sa-capture" / f"{quote(str(server), safe='')}.json"
        self._found.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self._found.with_suffix(".lock"))
        try:
            # The worker of a killed capture may still be waiting out its time limits.
            self._lock.acquire(timeout=server.timeout + 2 * _GREETING_SECONDS)
        except Timeout:
            raise ServerError(
                f"Another capture is using the CARLA server at {server}. "
                "Wait for it, or start a second server."
            ) from None

    @contextmanager
    def watched(self) -> Iterator[None]:
        """The client raises RuntimeError for every fault, time-outs included."""
        try:
            yield
        except RuntimeError as error:
            cause = f"no answer in {self.server.timeout:g} s" if "time-out" in str(error) else error
            raise ServerLostError(f"Lost the CARLA server at {self.server}: {cause}.") from error

    def take_over(self, town: str, step: float) -> Any:
        """Load a fresh world that advances only when ticked, by `step` seconds."""
        ours = {
            "synchronous_mode": True,
            "fixed_delta_seconds": step,
            "no_rendering_mode": False,
            "substepping": True,
            "max_substep_delta_time": 0.01,
            "max_substeps": 10,
        }
        world = self.client.get_world()
        settings = _fields(world.get_settings(), ours)
        if settings["synchronous_mode"] and _is_ticked_by_another(world):
            raise ServerError(
                f"Another client is driving the CARLA server at {self.server}, and a capture "
                "would replace its world. Stop that client, or start a second server."
            )
        # Kept on the disk, since after an abort the server shows only what we made of it.
        found = {"settings": settings, "weather": _fields(world.get_weather(), Weather._fields)}
        if self._found.exists() and (earlier := self._read_found())["ours"] == settings:
            found = earlier
        write_json(self._found, {**found, "ours": ours})

        self.taken_over = True
        _apply(world, ours)
        self.client.set_timeout(_LOADING_TIMEOUTS * self.server.timeout)
        try:
            return self.client.load_world(town, reset_settings=False)
        finally:
            self.client.set_timeout(self.server.timeout)

    def check_alive(self) -> None:
        """Raises soon if not, where each step of cleaning up would wait out its time limit."""
        self.client.set_timeout(min(_GREETING_SECONDS, self.server.timeout))
        self.client.get_server_version()
        self.client.set_timeout(self.server.timeout)

    def hand_back(self) -> None:
        """Restore the settings and weather from before this capture, or before a crashed one."""
        found, world = self._read_found(), self.client.get_world()
        world.set_weather(carla.WeatherParameters(**found["weather"]))
        _apply(world, found["settings"])
        self._found.unlink()

    def _read_found(self) -> Any:
        return read_json(self._found, "Delete it.")

    def _checked_release(self, reported: str) -> Release:
        """A client of another release aborts on its first message from the world."""
        version, ours = self.server.version or reported, self.client.get_client_version()
        release = parse_release(version)
        if release is None:
            raise ServerError(
                f"{version!r} does not say which release of CARLA runs at {self.server}, and so "
                "what its tags mean. Name the release, as in --server-version 0.9.16."
            )
        if release >= (0, 10, 0):
            raise ServerError(
                f"The server at {self.server} is CARLA {version}, which cannot change its "
                "weather. Start CARLA 0.9.16."
            )
        if not self.server.version and release != parse_release(ours):
            raise ServerError(
                f"The server at {self.server} is CARLA {reported}, and the installed client is "
                f"{ours}. They must match: start CARLA {ours}, or install the client that came "
                "with the server."
            )
        return release

    def _check_towns(self, towns: Sequence[str]) -> None:
        offered = sorted(path.rpartition("/")[2] for path in self.client.get_available_maps())
        if missing := [town for town in towns if town not in offered]:
            raise ServerError(
                f"The CARLA server at {self.server} has no town {', '.join(missing)}. It has: "
                f"{', '.join(offered)}. Correct the scene's `town`, or import CARLA's "
                "AdditionalMaps package."
            )


def _is_ticked_by_another(world: Any) -> bool:
    try:
        return bool(world.wait_for_tick(1.0).frame != world.wait_for_tick(1.0).frame)
    except RuntimeError:
        return False


def _fields(source: Any, names: Sequence[str] | dict[str, Any]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _apply(world: Any, values: dict[str, Any]) -> None:
    settings = world.get_settings()
    for name, value in values.items():
        setattr(settings, name, value)
    world.apply_settings(settings)
