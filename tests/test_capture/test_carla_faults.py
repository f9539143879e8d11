"""After any fault, the views end with the same moments, and finished shards stay."""

import os
import signal
from functools import partial
from pathlib import Path
from threading import Thread
from unittest.mock import Mock

import pytest

from sa_capture import load_scene
from sa_datasets import SceneAdaptError
from tests.test_capture.running import (
    command,
    is_as_found,
    needs_client,
    needs_posix,
    once_at,
    outcome,
    paired_ticks,
    record,
    scene_file,
    small_scene,
)
from tests.test_capture.stand_in.server import EPISODE_STATE

pytestmark = needs_client

IMPATIENT = {"timeout": 4}
SHARDED = {"frames": 12, "frames_per_shard": 3}
VIEWS = [Path("out/A7"), Path("out/B7")]


def shards(pattern="shard-*.h5"):
    return {path: path.read_bytes() for path in Path("out").glob(f"*/{pattern}")}


def stop_after(frames):
    def progress(task, done, total):
        if done > frames:
            raise KeyboardInterrupt

    return progress


def start_and_stall(server, *extra, **popen):
    """sa-capture, with the server stalling during frame 7, in the third shard."""
    once_at(server, 115, server.answering.clear)
    arguments = ["--server", server.address, "--frames", 12, "--frames-per-shard", 3]
    return command(*arguments, *extra, **popen)


def wait_for_two_shards(server):
    server.wait_until(lambda: len(list(Path("out").glob("*/shard-00002*.tmp"))) == 2)
    server.wait_until(lambda: not server.answering.is_set())
    return shards()


def resume_and_check(server, kept):
    notices = []
    record(server, load_scene(scene_file()), **SHARDED, notify=notices.append)
    assert notices == ["Carrying on with A7, B7: 6 of 12 frames are stored."]
    assert shards().items() >= kept.items()
    assert not shards("*.tmp")
    paired_ticks(VIEWS, 12)
    assert is_as_found(server)


def test_it_reconnects_to_a_server_that_died_and_came_back(server):
    notices = []

    def notify(message):
        notices.append(message)
        if len(notices) == 1:
            server.restart()

    once_at(server, 75, lambda: Thread(target=server.die).start())
    paired_ticks(record(server, server=IMPATIENT, notify=notify), 6)

    assert "Lost the CARLA server" in notices[0]
    assert notices[-1].startswith(f"Connected to {server.address} again")
    assert is_as_found(server)


def test_it_waits_for_a_server_that_dies_between_two_scenes(server):
    def die_after_the_first(task, done, total):
        if (task, done) == ("A1, B1", total):
            server.die()

    def notify(message):
        if "Trying again" in message:
            server.restart()

    scenes = [small_scene(1), small_scene(2)]
    folders = record(server, scenes, IMPATIENT, progress=die_after_the_first, notify=notify)
    paired_ticks(folders[:2], 6)
    paired_ticks(folders[2:], 6)


def test_it_reconnects_after_a_stall(server):
    once_at(server, 75, server.answering.clear)
    paired_ticks(record(server, server=IMPATIENT, notify=lambda _: server.answering.set()), 6)
    assert len(server.world.loaded) >= 2
    assert is_as_found(server)


def test_an_abort_in_the_client_loses_nothing_and_the_first_settings_come_back(server):
    notices = []

    def notify(message):
        notices.append(message)
        server.state_type = EPISODE_STATE

    once_at(server, 75, lambda: setattr(server, "state_type", 16))
    paired_ticks(record(server, notify=notify), 6)

    assert "The simulator's process ended" in notices[0]
    assert is_as_found(server)
    # The second world has other traffic, or its frames would repeat the first's.
    starts = [actor.start for actor in server.world.spawned if actor.kind.startswith("vehicle")]
    assert starts[:2] != starts[2:]


def test_it_gives_up_on_a_server_that_stays_away_and_resumes_later(server):
    once_at(server, 95, lambda: Thread(target=server.die).start())
    options = {**SHARDED, "server": {**IMPATIENT, "wait": 0}}
    with pytest.raises(SceneAdaptError, match="did not come back within 0 s"):
        record(server, **options)
    kept = shards()
    server.restart()
    paired_ticks(record(server, **options), 12)

    assert kept
    assert shards().items() >= kept.items()


def test_a_silent_camera_is_given_up_on_and_the_server_cleaned(server, monkeypatch):
    monkeypatch.setattr("sa_capture.feeds._FRUITLESS_STARTS", 1)
    server.delay = lambda camera, frame: None if camera.kind.endswith("segmentation") else 0
    with pytest.raises(SceneAdaptError, match="a camera sent no image for 4 s"):
        record(server, server=IMPATIENT)
    assert is_as_found(server)
    assert list(Path("out").iterdir()) == []


@needs_posix
def test_ctrl_c_during_a_blocked_tick_cleans_the_server_and_resumes(server):
    with start_and_stall(server, "--timeout", 60, start_new_session=True) as process:
        kept = wait_for_two_shards(server)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        server.wait_until(lambda: not list(Path("out").glob("*/*.tmp")))
        server.answering.set()
        status, output = outcome(process)

    assert (status, "The same command carries on" in output) == (130, True)
    assert is_as_found(server)
    resume_and_check(server, kept)


def test_a_second_capture_is_refused_and_a_killed_one_cleans_the_server_and_resumes(server):
    with start_and_stall(server, "--timeout", 60) as process:
        kept = wait_for_two_shards(server)
        with pytest.raises(SceneAdaptError, match=r"Another process is writing to out.A7"):
            record(server, load_scene(scene_file()), **SHARDED)
        process.kill()
    server.answering.set()

    server.wait_until(lambda: is_as_found(server))
    resume_and_check(server, kept)


@needs_posix
def test_a_full_disk_keeps_finished_shards_and_cleans_the_server(server):
    import resource

    with pytest.raises(KeyboardInterrupt):
        record(server, load_scene(scene_file()), **SHARDED, progress=stop_after(7))
    kept = shards()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, 4096))
    arguments = ["--server", server.address, "--frames", 12, "--frames-per-shard", 3]
    with command(*arguments, preexec_fn=limit) as process:
        status, output = outcome(process)

    assert (status, "Finished shards are kept" in output) == (1, True), output
    assert is_as_found(server)
    resume_and_check(server, kept)


def test_a_disk_too_full_to_start_the_client_is_reported(server, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=OSError("No space left")))
    with pytest.raises(OSError, match="No space left"):
        record(server)


def test_an_interrupted_overwrite_keeps_only_scenes_whose_views_are_in_step(server):
    scenes = [small_scene(number) for number in (1, 2, 3)]
    record(server, scenes[:2], frames=1)
    record(server, small_scene(2, ["B"]), frames=1, overwrite=True)
    kept = Path("out/A1/shard-00000.h5").read_bytes()

    folders = record(server, scenes, frames=1, overwrite=True)
    assert Path("out/A1/shard-00000.h5").read_bytes() == kept
    paired_ticks(folders[2:4], 1)


def test_a_crash_between_two_views_renames_is_mended_and_other_views_are_refused(server):
    with pytest.raises(KeyboardInterrupt):
        record(server, **SHARDED, progress=stop_after(7))
    Path("out/B1/shard-00001.h5").unlink()

    for views in ("A", "ABC"):
        with pytest.raises(SceneAdaptError, match=f"views were A,B, now {','.join(views)}\\."):
            record(server, small_scene(views=list(views)), **SHARDED)
    with pytest.raises(SceneAdaptError, match="begun with other settings: seed was 0, now 1"):
        record(server, **SHARDED, seed=1)
    folders = record(server, **SHARDED)
    paired_ticks(folders, 12)

    server.die()
    assert record(server, **SHARDED) == folders  # a finished capture needs no server
