"""Runs captures against a stand-in, and checks what they leave.

The client always runs in a worker process, which the recorder kills if it hangs.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest

from sa_capture import Server, capture, load_scene
from sa_capture.scenes import Traffic
from sa_datasets import open_dataset
from tests.test_capture.stand_in.pictures import tick_of_image, tick_of_label
from tests.test_capture.stand_in.server import HOST
from tests.test_capture.stand_in.world import DEFAULT_SETTINGS, DEFAULT_WEATHER

needs_client = pytest.mark.skipif(find_spec("carla") is None, reason="no CARLA client here")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

TIME_LIMIT = 180  # seconds; generous, for a loaded machine
SMALL_SCENE = """
centre = [334.4, 197.4]
size = [32, 24]
traffic = {vehicles = 2, pedestrians = 2}
views.A = {x = 344, y = 207, z = 6, pitch = -20, yaw = -140}
views.B = {from = "A", yaw = 10}
"""
# A shell's background job, and so every process under it, ignores Ctrl-C.
_PROGRAM = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from sa_tools.capture import main
main()
"""


def small_scene(number=1, views=("A", "B"), **changes):
    return replace(load_scene(number, views, (32, 24)), **{"traffic": Traffic(2, 2), **changes})


def scene_file():
    Path("7.toml").write_text(SMALL_SCENE)
    return "7.toml"


def address(stand_in, **changes):
    return Server(HOST, stand_in.port, **{"timeout": 60, **changes})


def record(stand_in, scene=None, server=None, **options):
    """The folders of a short capture."""
    servers = [address(stand_in, **server or {})]
    return capture(scene or small_scene(), "out", **{"frames": 6, "servers": servers, **options})


@contextmanager
def command(*arguments, **popen):
    """A running sa-capture of SMALL_SCENE, into out/A7 and out/B7."""
    program = [sys.executable, "-c", _PROGRAM]
    with subprocess.Popen(
        [*program, "--scene", scene_file(), "--out", "out", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **popen,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(process):
    output, _ = process.communicate(timeout=TIME_LIMIT)
    assert "Traceback" not in output
    return process.returncode, output


def paired_ticks(folders, frames):
    """The tick of each frame, having checked that all images and labels of that frame show it."""
    seen = set()
    for dataset in map(open_dataset, folders):
        assert list(dataset.index["key"]) == [f"{frame:08d}" for frame in range(frames)]
        samples = list(dataset)
        seen.add(tuple(tick_of_image(sample.image) for sample in samples))
        seen.add(tuple(tick_of_label(sample.label) for sample in samples))
    assert len(seen) == 1
    ticks = list(seen.pop())
    assert ticks == sorted(set(ticks))
    return ticks


def is_as_found(stand_in):
    world = stand_in.world
    return not world.actors and (world.settings, world.weather) == (
        DEFAULT_SETTINGS,
        DEFAULT_WEATHER,
    )


def once_at(stand_in, tick, action):
    """Act once, so many ticks after the first camera appears. Frame n is shot at 51 + 10 n."""
    ticks = 0

    def on_tick(world):
        nonlocal ticks
        ticks += bool(world.of_kind("sensor"))
        if ticks == tick:
            stand_in.on_tick = lambda world: None
            action()

    stand_in.on_tick = on_tick
