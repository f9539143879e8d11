"""Traffic under the real client's Traffic Manager and walker AI."""

import math

from sa_capture import preview
from sa_capture.review import findings
from sa_capture.scenes import Traffic
from sa_capture.weather import Climate
from sa_datasets import open_dataset
from tests.test_capture.running import (
    address,
    is_as_found,
    needs_client,
    once_at,
    paired_ticks,
    record,
    small_scene,
)

pytestmark = needs_client


def present(server, tick, prefix):
    ids = {actor.id for actor in server.world.spawned if actor.kind.startswith(prefix)}
    return {actor: pose for actor, pose in server.history[tick].poses.items() if actor in ids}


def test_traffic_moves_and_those_who_vanish_are_replaced(server):
    def remove_some():
        for prefix in ("vehicle", "walker"):
            server.world.destroy_actor(server.world.of_kind(prefix)[0].id)

    once_at(server, 65, remove_some)
    folders = record(server, small_scene(traffic=Traffic(4, 4)), frames=12)

    ticks = paired_ticks(folders, 12)
    for prefix in ("vehicle", "walker"):
        first, before, after = (present(server, ticks[frame], prefix) for frame in (0, 4, 11))
        assert len(first) == len(after) == 4
        assert len(after.keys() - first.keys()) == 1
        assert all(math.dist(before[actor][:2], after[actor][:2]) > 1 for actor in after)
    assert not any("stood still" in found for found in findings(open_dataset(folders[0])))
    assert server.world.loaded == ["Town01"]
    assert is_as_found(server)


def test_a_jam_is_reported_and_what_the_traffic_manager_destroys_is_replaced(server):
    server.world.jammed = True
    scene = small_scene(views=["A"], traffic=Traffic(3, 0), rate=0.1)
    notices = []
    folders = record(server, scene, frames=13, notify=notices.append)

    assert len([actor for actor in server.world.spawned if actor.kind.startswith("vehicle")]) > 4
    assert len(present(server, paired_ticks(folders, 13)[-1], "vehicle")) >= 2
    stood = "vehicles stood still for 130 s, frames 00000000 to 00000012"
    assert stood in findings(open_dataset(folders[0]))
    assert notices == ["A1: the vehicles of Town01 stood still for 100% of the time."]


def test_the_seed_sets_who_appears_where(server):
    casts = []
    for seed in (1, 1, 2):
        server.world.spawned.clear()
        record(server, frames=1, seed=seed, overwrite=True)
        casts.append([(actor.kind, actor.start) for actor in server.world.spawned])
    assert casts[0] == casts[1] != casts[2]


def test_a_town_without_a_navigation_mesh_records_without_pedestrians(server):
    server.world.has_navigation = False
    notices = []
    paired_ticks(record(server, frames=2, notify=notices.append), 2)
    assert notices == ["A1, B1: Town01 had room for only 0 of 2 pedestrians."]


def test_a_previews_short_halt_is_not_taken_for_a_stuck_carrier(server):
    server.world.jammed = True
    preview([small_scene(views=["car"], climate=Climate(spell=1000))], servers=[address(server)])
    assert server.world.loaded == ["Town01"]


def test_a_lost_carrier_brings_a_fresh_world(server):
    world, notices = server.world, []
    once_at(server, 65, lambda: world.destroy_actor(world.of_kind("vehicle")[0].id))
    paired_ticks(record(server, small_scene(views=["car"]), notify=notices.append), 6)

    assert "The car that carried a camera has gone" in notices[0]
    assert is_as_found(server)
