"""Every assumption about CARLA that the stand-in cannot check.

    pytest tests/test_capture/test_real_server.py --carla HOST:PORT

It replaces the server's world. The checks on pictures also run on minitown, always, which shows
that a simulator can pass them.
"""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sa_capture import Server, capture, load_scene
from sa_capture.review import class_shares, findings
from sa_capture.rigs import EYE_HEIGHTS
from sa_capture.scenes import CHANNELS, Traffic
from sa_capture.weather import Climate
from sa_datasets import open_dataset
from sa_datasets.camera import homography

CLEAR_DAY = Climate(1000, {"day": 1}, {"clear": 1})
DESCRIBE_SERVER = """
import os, sys, carla
client = carla.Client(sys.argv[1], int(sys.argv[2]))
client.set_timeout(60)
world = client.get_world()
world.tick() if world.get_settings().synchronous_mode else world.wait_for_tick()
ours = ("vehicle", "walker", "controller", "sensor")
settings = world.get_settings()
print(settings.synchronous_mode, settings.fixed_delta_seconds, world.get_weather())
print(sum(actor.type_id.startswith(ours) for actor in world.get_actors()), flush=True)
os._exit(0)
"""


@pytest.fixture(scope="module")
def real_server(request):
    if not (address := request.config.getoption("--carla")):
        pytest.skip("needs --carla HOST:PORT")
    if hasattr(request.config, "workerinput"):
        pytest.fail("a server takes one capture at a time: run these tests without -n")
    host, _, port = address.rpartition(":")
    return Server(host, int(port), wait=0)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    def run(servers, views, frames, number=1, **changes):
        """A dataset for each view, under carla13."""
        scene = load_scene(number, views, None if servers else (200, 150))
        notices = []
        folders = capture(
            replace(scene, **changes),
            tmp_path_factory.mktemp("capture"),
            simulator="carla" if servers else "minitown",
            frames=frames,
            workers=1,
            servers=servers,
            notify=notices.append,
        )
        assert notices == []
        return [open_dataset(folder, taxonomy="carla13") for folder in folders]

    return run


@pytest.fixture(scope="module", params=["minitown", "carla"])
def servers(request):
    return [request.getfixturevalue("real_server")] if request.param == "carla" else []


@pytest.fixture(scope="module")
def clear_day(record, servers):
    """Views A, B and car."""
    return record(servers, ["A", "B", "car"], 8, channels=CHANNELS, climate=CLEAR_DAY, rate=5)


def mask(dataset, sample, name):
    return sample.label == dataset.classes.index(name)


def test_cameras_are_pinholes_that_show_one_moment(clear_day):
    a, b = (dataset[0] for dataset in clear_day[:2])
    between, size = homography(a.camera, b.camera), b.label.shape[::-1]
    warped = cv2.warpPerspective(a.label, between, size, flags=cv2.INTER_NEAREST, borderValue=255)
    assert (warped == b.label)[warped != 255].mean() > 0.93


def test_depth_and_pose_put_the_road_on_the_ground(clear_day):
    for dataset in clear_day:
        sample = dataset[-1]
        rows, columns = np.nonzero(mask(dataset, sample, "road") & (sample.depth < 30))
        pixels = np.stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
        rays = np.linalg.inv(sample.camera.world_to_image) @ pixels
        heights = sample.camera.pose.z + rays[2] * sample.depth[rows, columns]
        assert np.percentile(np.abs(heights), 90) < 0.3, dataset.name


def test_a_moving_cameras_image_fits_its_own_label_best(clear_day):
    samples = list(clear_day[2])
    kernel = np.ones((2, 2), np.uint8)

    def fit(shift):
        """The images' contrast along the edges of the labels from `shift` frames later."""
        total = 0.0
        for frame in range(1, len(samples) - 1):
            edges = cv2.morphologyEx(samples[frame + shift].label, cv2.MORPH_GRADIENT, kernel) > 0
            total += cv2.morphologyEx(samples[frame].image, cv2.MORPH_GRADIENT, kernel)[
                edges
            ].mean()
        return total

    assert fit(0) > max(fit(-1), fit(1))


def test_colours_are_in_rgb_order(clear_day):
    sample = clear_day[2][0]
    red, _, blue = sample.image[sample.depth > 900].mean(axis=0)
    assert blue > red, "a clear sky is blue"


def test_vehicles_have_instance_ids(clear_day):
    ids = [s.instances[mask(each, s, "vehicle")] for each in clear_day for s in each]
    assert np.count_nonzero(np.unique(np.concatenate(ids))) > 1


def test_exposure_has_settled_by_the_first_frame_of_a_weather(record, servers):
    climate = Climate(4, {"day": 1, "night": 1}, {"clear": 1})
    (dataset,) = record(servers, ["A"], 16, climate=climate, traffic=Traffic(0, 0))

    brightness = np.reshape([sample.image.mean() for sample in dataset], (4, 4))
    assert brightness[:, 0] == pytest.approx(brightness[:, -1], rel=0.1)
    night = np.array([dataset[4 * spell].weather["sun_altitude_angle"] < 0 for spell in range(4)])
    assert brightness[night].mean() < brightness[~night].mean()


def test_carriers_move_and_stay_out_of_the_picture(record, servers):
    for dataset in record(servers, list(EYE_HEIGHTS), 6, traffic=Traffic(0, 0), rate=0.1):
        poses = np.array([sample.camera.pose for sample in dataset])
        assert np.ptp(poses[:, :2], axis=0).max() > 3, dataset.name
        height = EYE_HEIGHTS[dataset[0].category]
        assert np.median(poses[:, 2]) == pytest.approx(height, abs=0.4), dataset.name
        moving = [np.isin(sample.label, dataset.taxonomy.moving) for sample in dataset]
        assert np.all(moving, axis=0).mean() < 0.001, dataset.name


@pytest.mark.parametrize("number", [1, 2, 3])
def test_built_in_views_have_a_clear_sight_of_a_busy_junction(record, real_server, number):
    for dataset in record([real_server], ["A", "B", "C"], 150, number):
        shares = class_shares(dataset)
        assert shares["road"] > 0.2, dataset.name
        assert min(shares[name] for name in ("sidewalk", "vehicle", "pedestrian")) > 0, dataset.name
        assert not [found for found in findings(dataset) if "stood still" in found], dataset.name


def test_the_server_is_left_as_it_was_found(record, real_server):
    def describe():
        arguments = [sys.executable, "-c", DESCRIBE_SERVER, real_server.host, str(real_server.port)]
        return subprocess.check_output(arguments, text=True, timeout=180).splitlines()[-2:]

    before, _ = describe()
    record([real_server], ["A", "car", "pedestrian"], 3)
    assert describe() == [before, "0"]
