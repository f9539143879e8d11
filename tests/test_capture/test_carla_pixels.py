"""What a capture through the real client stores."""

import math

import numpy as np
import pytest

from sa_capture.rigs import flight
from sa_capture.scenes import Traffic
from sa_capture.weather import Climate
from sa_datasets import Pose, open_dataset
from tests.test_capture.running import is_as_found, needs_client, paired_ticks, record, small_scene
from tests.test_capture.stand_in import pictures, town

pytestmark = needs_client


def test_fixed_views_are_paired_calibrated_and_a_second_apart(server):
    scene = small_scene(channels=("depth", "instances"))
    folders = record(server, scene, frames=12, seed=3, frames_per_shard=5)

    ticks = paired_ticks(folders, 12)
    assert np.diff([server.history[tick].seconds for tick in ticks[:5]]) == pytest.approx(1)
    a, b = map(open_dataset, folders)
    assert [folder.name for folder in folders] == ["A1", "B1"]
    assert (a.info.origin, a.info.classes.name, a.info.fixed_camera) == ("carla", "carla_29", True)
    assert list(a.index["moment"]) == list(b.index["moment"])
    for frame, (tick, sample) in enumerate(zip(ticks, b, strict=True)):
        assert (sample.time, sample.view, sample.category) == (frame, "B", "fixed")
        assert sample.weather == pytest.approx(scene.climate.weather(3, frame)._asdict())
        assert sample.weather["sun_altitude_angle"] == pytest.approx(
            server.history[tick].weather[5]
        )
    assert sample.camera.pose == Pose(344, 207, 6, -30, -130, 0)
    assert (sample.camera.fx, sample.camera.cx, sample.camera.cy) == pytest.approx((16, 16, 12))
    assert sample.depth == pytest.approx(np.full((24, 32), pictures.DEPTH), abs=1e-3)
    assert (sample.instances == pictures.INSTANCE).all()
    assert sample.label[-1, [0, -1]].tolist() == [pictures.CAR, pictures.ROAD]

    cameras = [actor for actor in server.world.spawned if actor.kind.endswith("rgb")]
    assert [camera.pose for camera in cameras] == [view.pose for view in scene.views]
    assert {float(camera.attributes["motion_blur_intensity"]) for camera in cameras} == {0}
    assert is_as_found(server)


def test_late_dropped_and_reordered_images_never_mispair(server):
    first = {}

    def delay(camera, frame):
        tick = frame - first.setdefault("frame", frame) + 1
        if camera.kind.endswith("rgb"):
            return {61: None, 71: 0.3, 91: 1.5}.get(tick, 0)  # 91 is overtaken by 92
        return {62: None, 81: None, 100: 0.2}.get(tick, 0)  # 100 comes amid frame 101's images

    server.delay = delay
    ticks = paired_ticks(record(server, small_scene(climate=Climate(spell=100)), frames=7), 7)

    shot_at = [tick - first["frame"] + 1 for tick in ticks]
    assert (shot_at[0], shot_at[1], shot_at[3], shot_at[6]) == (51, 63, 82, 111)
    assert server.world.loaded == ["Town01"]


def test_exposure_gets_a_second_to_settle_even_at_a_high_rate(server):
    (folder,) = record(server, small_scene(views=["A"], rate=20, climate=Climate(spell=2)))

    assert min(pictures.ticks_since_weather_change(s.image) for s in open_dataset(folder)) >= 20
    (camera,) = [actor for actor in server.world.spawned if actor.kind.endswith("rgb")]
    assert float(camera.attributes["exposure_speed_down"]) == 20


def test_moving_rigs_store_each_pose_and_never_see_their_carrier(server):
    scene = small_scene(views=["car", "bus", "pedestrian", "helicopter"])
    folders = record(server, scene)

    ticks = paired_ticks(folders, 6)
    cameras = [actor for actor in server.world.spawned if actor.kind.endswith("rgb")]
    for view, folder, camera in zip(scene.views, folders, cameras, strict=True):
        dataset = open_dataset(folder)
        assert (set(dataset.index["category"]), dataset.info.fixed_camera) == ({view.name}, False)
        poses = [dataset.camera(frame).pose for frame in range(6)]
        true = [server.history[tick].poses[camera.id] for tick in ticks]
        assert np.array(poses) == pytest.approx(np.array(true), abs=1e-3)
        assert math.dist(poses[0][:2], poses[-1][:2]) > 1
        if carrier := camera.parent:
            middle, half = map(np.array, town.BOXES[carrier.kind])
            assert camera.local.x > middle[0] + half[0]
            height = camera.local.z - (middle[2] - half[2])
            assert height == pytest.approx({"car": 1.3, "bus": 2.4, "pedestrian": 1.6}[view.name])
        else:
            assert poses[3] == pytest.approx(flight(view, scene.centre, 3), abs=1e-3)
    car, bus = (camera.parent for camera in cameras[:2])
    assert (car.kind, bus.kind) == ("vehicle.stand_in.saloon", "vehicle.mitsubishi.fusorosa")
    assert car.attributes["role_name"] == bus.attributes["role_name"] == "hero"
    assert is_as_found(server)


@pytest.mark.parametrize(("release", "table"), [("0.9.9", "carla_13"), ("0.9.13", "carla_23")])
def test_tags_are_read_by_the_servers_release(server, release, table):
    server.world.release, server.world.vehicle_tag = "a1b2c3d", 10
    folders = record(server, small_scene(traffic=Traffic(1, 0)), {"version": release}, frames=1)

    dataset = open_dataset(folders[0], taxonomy="carla13")
    assert dataset.info.classes.name == table
    assert dataset.classes[dataset[0].label[-1, 0]] == "vehicle"
