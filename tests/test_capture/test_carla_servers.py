"""Meeting servers: absent, wrong, busy or several."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from sa_capture import capture
from sa_datasets import SceneAdaptError
from sa_tools.capture import main
from tests.test_capture.running import (
    address,
    is_as_found,
    needs_client,
    once_at,
    paired_ticks,
    record,
    scene_file,
    small_scene,
)
from tests.test_capture.stand_in import StandIn

pytestmark = needs_client


def test_no_server_says_how_to_start_one(server):
    server.die()
    with pytest.raises(SceneAdaptError, match=rf"(?s)CarlaUE4\.sh.*={server.port}.*--sim minitown"):
        record(server, server={"timeout": 1})
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("release", "towns", "message"),
    [
        ("0.9.15", ["Town01", "Town02"], "is CARLA 0.9.15, and the installed client is 0.9.16"),
        ("0.10.0", ["Town01", "Town02"], "cannot change its weather"),
        ("a1b2c3d", ["Town01", "Town02"], "--server-version"),
        ("0.9.16-dirty", ["Town01", "Town10HD"], "has no town Town02. It has: Town01, Town10HD"),
    ],
)
def test_a_wrong_server_is_refused_before_any_scene_is_begun(server, release, towns, message):
    server.world.release, server.world.towns = release, towns
    server.state_type = 16  # as 0.9.15 sends it; one such message would abort the client
    with pytest.raises(SceneAdaptError, match=message):
        record(server, [small_scene(1), small_scene(3)])
    assert not server.world.loaded
    assert not Path("out").exists()


def test_a_server_left_synchronous_is_used_and_left_so(server):
    found = server.world.settings = [True, True, [True, 0.025], *server.world.settings[3:]]
    paired_ticks(record(server, frames=2), 2)
    assert server.world.settings == found


def test_a_server_that_another_client_drives_is_left_alone(server):
    server.world.settings = [True, *server.world.settings[1:]]
    server.driven = True
    with pytest.raises(SceneAdaptError, match="Another client is driving"):
        record(server)
    assert not server.world.loaded
    assert list(Path("out").iterdir()) == []


def test_a_server_takes_one_capture_at_a_time(server):
    def intrude(task, done, total):
        if done == 1:
            with pytest.raises(SceneAdaptError, match="Another capture is using"):
                capture(small_scene(), "elsewhere", servers=[address(server, timeout=4)])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record(server, frames=5000, progress=intrude)
    assert server.world.loaded == ["Town01"]


def test_servers_share_all_the_scenes(server):
    with StandIn() as second:
        for one, other in ((server, second), (second, server)):  # so neither takes them all
            once_at(one, 1, lambda one=one, other=other: one.wait_until(lambda: other.world.loaded))
        arguments = ["--scene", "all", "--frames", "2", "--size", "32x24", "--timeout", "60"]
        result = CliRunner().invoke(
            main, [*arguments, "--server", server.address, "--server", second.address]
        )

        assert result.exit_code == 0, result.output
        assert sorted(server.world.loaded + second.world.loaded) == ["Town01", "Town01", "Town02"]
        assert is_as_found(server)
        assert is_as_found(second)
    for scene in "123":
        paired_ticks([f"data/carla-sa/{view}{scene}" for view in "AB"], 2)
    assert "never appeared:" in result.output


def test_a_failed_servers_scene_goes_to_another(server):
    notices = []
    with StandIn() as dead:
        dead.die()
        servers = [address(dead, timeout=1), address(server)]
        scenes = [small_scene(1), small_scene(2)]
        folders = capture(scenes, "out", frames=2, servers=servers, notify=notices.append)

    paired_ticks(folders[:2], 2)
    paired_ticks(folders[2:], 2)
    assert f"Carrying on without {dead.address}" in notices[0]


def test_a_preview_writes_a_sheet_and_no_dataset(server):
    arguments = ["--scene", scene_file(), "--preview", "--host", "127.0.0.1", "--port", server.port]
    result = CliRunner().invoke(main, list(map(str, arguments)))

    assert "B7: road " in result.output
    assert [path.name for path in Path("data/carla-sa").iterdir()] == ["preview-7.png"]
    assert is_as_found(server)
