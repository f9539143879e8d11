"""The recorder and its command, on minitown."""

import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from sa_capture import capture, load_scene, preview
from sa_capture.plan import Plan
from sa_capture.scenes import Traffic
from sa_datasets import SceneAdaptError, open_dataset
from sa_tools.capture import main
from tests.test_capture.running import needs_posix

SCENE = load_scene(1, size=(48, 36))
OPTIONS = {"simulator": "minitown", "frames": 7, "frames_per_shard": 3, "workers": 1}
ARGUMENTS = ["--scene", "1", "--sim", "minitown", "--size", "48x36", "--workers", "1"]


def pixels(folder):
    return {s.key: (s.image.tobytes(), s.label.tobytes()) for s in open_dataset(folder)}


def test_frames_are_the_same_however_they_were_recorded():
    def interrupt(task, done, total):
        if done == 5:
            raise KeyboardInterrupt

    whole = capture(SCENE, "whole", **OPTIONS)
    with pytest.raises(KeyboardInterrupt):
        capture(SCENE, "resumed", **OPTIONS, progress=interrupt)
    with pytest.raises(SceneAdaptError, match="unfinished"):
        open_dataset("resumed/A1")
    reports = []
    resumed = capture(
        SCENE, "resumed", **OPTIONS | {"workers": 3}, progress=lambda *at: reports.append(at)
    )
    only_b = replace(SCENE, views=SCENE.views[1:])
    (later,) = capture(only_b, "later", **OPTIONS | {"frames": 2, "start": 5})

    assert reports == [("A1, B1", done, 7) for done in range(3, 8)]
    assert list(map(pixels, resumed)) == list(map(pixels, whole))
    assert list(pixels(later).items()) == list(pixels(whole[1]).items())[5:]
    moments = [open_dataset(folder).index["moment"].tolist() for folder in (whole[0], later)]
    assert moments[0][5:] == moments[1]


def test_the_command_records_once_and_replaces_nothing_unasked(data_root):
    def run(*more):
        return CliRunner().invoke(main, [*ARGUMENTS, "--frames", "2", *more])

    assert "A1: 2 frames of 48x36" in run().output
    shard = data_root / "minitown/A1/shard-00000.h5"
    written = shard.stat().st_mtime_ns
    assert open_dataset("A1").info.origin == "minitown"

    again, other = run(), run("--seed", "1", "--size", "64x36")
    assert (again.exit_code, again.output.count("nothing to do")) == (0, 2)
    assert other.exit_code == 1
    assert "seed was 0, now 1; size was '48x36', now '64x36'" in other.output
    assert "C1: 2 frames" in run("--views", "a, c").output
    assert shard.stat().st_mtime_ns == written

    assert run("--seed", "1", "--overwrite").exit_code == 0
    assert open_dataset("A1").info.options["seed"] == 1


def test_an_interrupted_overwrite_carries_on_and_a_finished_one_starts_anew():
    def begun(stop_at=None):
        tasks = []

        def note(task, done, total):
            tasks.append(task)
            if task == stop_at:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            capture(scenes, **options, seed=1, overwrite=True, progress=note)
        return sorted(set(tasks))

    scenes = [load_scene(number, ["A"], (16, 16)) for number in (1, 2)]
    options = OPTIONS | {"frames": 1}
    capture(scenes, **options)
    assert begun(stop_at="A2") == ["A1", "A2"]
    assert begun() == ["A2"]
    assert begun(stop_at="A1") == ["A1"]


@needs_posix
def test_a_worker_that_is_told_to_stop_ends_the_capture_with_advice(monkeypatch):
    workers, start = [], subprocess.Popen

    def spy(*arguments, **options):
        workers.append(start(*arguments, **options))
        return workers[-1]

    def terminate(task, done, total):
        if done == 1:
            workers[0].terminate()

    monkeypatch.setattr(subprocess, "Popen", spy)
    with pytest.raises(SceneAdaptError, match=r"(?s)process ended.*Repeat the command"):
        capture(SCENE, **OPTIONS | {"frames": 5000}, progress=terminate)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--views", "A,D"], "Unknown view 'D'"),
        (["--scene", "4"], "There is no scene '4'. Give one of 1, 2, 3, or a TOML file"),
        (["--scene", "1,2"], "Repeat the option for several scenes, as in --scene 1 --scene 2"),
        (["--size", "80000x600"], "Each side takes 16 to 4096 pixels"),
        (["--frames", "1000000000"], "frame numbers lie in 0 to 99999999"),
        (["--server", "gpu1"], "--server takes HOST:PORT"),
        (["--port", "1"], "minitown needs no server"),
    ],
)
def test_bad_options_are_explained(arguments, message, data_root):
    result = CliRunner().invoke(main, ARGUMENTS + arguments)
    assert result.exit_code
    assert message in result.output
    assert not data_root.exists()


def test_a_preview_shows_each_view_in_several_weathers():
    ((sheet, shares),) = preview([SCENE], "out", simulator="minitown", workers=1)

    assert list(Path("out").iterdir()) == [sheet]
    assert list(shares) == ["A1", "B1"]
    assert sum(shares["A1"].values()) == pytest.approx(1)
    road = (np.asarray(Image.open(sheet)) == (128, 64, 128)).all(axis=2)
    assert road.sum() > 0.8 * 48 * 36 * (shares["A1"]["road"] + shares["B1"]["road"])


def test_a_recording_is_named_by_its_events_and_not_by_its_cameras():
    def recording(scene=SCENE, simulator="carla", seed=0):
        return Plan(simulator, scene, seed, range(5), 5).recording

    assert recording() == recording(replace(load_scene(1, ["C"]), name="copy"))
    others = [
        recording(seed=1),
        recording(simulator="minitown"),
        recording(load_scene(2)),  # another junction of the same town
        recording(load_scene(2), "minitown"),
        recording(replace(SCENE, traffic=Traffic(1, 1))),
    ]
    assert len({recording(), *others}) == 6
