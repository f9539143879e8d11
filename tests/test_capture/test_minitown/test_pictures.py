from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from sa_capture import capture, load_scene, rigs
from sa_capture.minitown import Minitown, render
from sa_capture.minitown.materials import Tag
from sa_capture.scenes import Traffic
from sa_capture.weather import Weather
from sa_datasets import open_dataset
from sa_datasets.camera import Pose, homography
from sa_datasets.taxonomies import class_table, load_taxonomy, lookup_table

CARLA13 = load_taxonomy("carla13")
FOLD = lookup_table(class_table("minitown"), CARLA13)
MOVING = [Tag.PEDESTRIAN, Tag.CAR, Tag.TRUCK, Tag.BUS]
NOON = Weather(sun_altitude_angle=60, sun_azimuth_angle=100)
WET_NIGHT = Weather(-30, cloudiness=90, precipitation=80, precipitation_deposits=70, wetness=90)


def build(number=3, views=("A",), size=(160, 120), seed=0, **changes):
    scene = load_scene(number, list(views), size)
    return Minitown(replace(scene, **{"channels": ("depth", "instances"), **changes}), seed)


shared = cache(build)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def test_tags_have_the_ids_of_the_class_table():
    names = class_table("minitown").names
    for tag in Tag:
        stem = tag.name.lower().replace("_", "")
        assert names[tag].lower().replace(" ", "").replace("_", "").startswith(stem)


@pytest.mark.parametrize("seed", [0, 7, -(2**40)])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_every_fixed_view_shows_all_13_classes(number, seed):
    town = build(number, "ABC", seed=seed)
    labels = np.array([[shot.label for shot in town.shoot(frame, NOON)] for frame in (0, 6, 17)])
    for view in range(3):
        shares = np.bincount(FOLD[labels[:, view]].ravel(), minlength=13) / labels[:, view].size
        assert shares.min() > 0.003, CARLA13.names[shares.argmin()]


def test_the_stored_calibration_warps_a_s_labels_onto_b_s():
    folders = capture(load_scene(1, ["A", "B"]), simulator="minitown", frames=1, workers=1)
    a, b = (open_dataset(folder, taxonomy="carla13")[0] for folder in folders)
    matrix = homography(a.camera, b.camera)
    warped = cv2.warpPerspective(
        a.label, matrix, (800, 600), flags=cv2.INTER_NEAREST, borderValue=255
    )
    overlap = warped != 255
    assert overlap.mean() > 0.6
    assert (warped == b.label)[overlap].mean() >= 0.98


def test_pixels_lie_where_carla_s_own_transform_puts_them():
    carla = pytest.importorskip("carla")
    pose = Pose(128, 203, 9, pitch=-32, yaw=-71, roll=17)
    view = rigs.View("tilted", pose, width=240, height=160, fov=70)
    scene = replace(load_scene(3), views=(view,), channels=("depth",), traffic=Traffic(0, 0))
    (shot,) = Minitown(scene, 0).shoot(0, NOON)
    transform = carla.Transform(
        carla.Location(*pose[:3]), carla.Rotation(pose.pitch, pose.yaw, pose.roll)
    )
    rows, columns = np.nonzero(shot.label == Tag.ROAD)
    focal = 120 / np.tan(np.radians(35))
    right, up = (columns + 0.5 - 120) / focal, (80 - rows - 0.5) / focal
    local = np.stack([np.ones(len(rows)), right, up]) * shot.depth[rows, columns]
    x, y, z, _ = np.array(transform.get_matrix()) @ np.vstack([local, np.ones(len(rows))])
    x, y = x - scene.centre[0], y - scene.centre[1]
    assert len(rows) > 10_000
    assert abs(z).max() < 1e-3
    # The streets are 9.6 m wide, and the third leaves towards +y. Corners are rounded within 8 m.
    assert y.min() == pytest.approx(-4.8, abs=0.05)
    assert ((abs(y) < 4.81) | ((abs(x) < 8) & (y > 0))).all()


def test_a_frame_depends_on_neither_earlier_frames_nor_other_views():
    together = build(views=("A", "B", "car"))
    for frame in (90, 3, 4):
        together.shoot(frame, NOON if frame == 90 else WET_NIGHT)
    _, b, car = together.shoot(5, WET_NIGHT)
    assert same(b, build(views="B").shoot(5, WET_NIGHT)[0])
    assert same(car, build(views=["car"]).shoot(5, WET_NIGHT)[0])


def test_the_seed_changes_the_town_itself():
    first, second = (
        build(seed=seed, traffic=Traffic(0, 0)).shoot(0, NOON)[0].label for seed in (1, 2)
    )
    assert not np.isin(first, MOVING).any()
    assert (first != second).mean() > 0.02


@pytest.mark.parametrize("weather", [NOON, Weather(sun_altitude_angle=9, sun_azimuth_angle=170)])
def test_casting_only_near_movers_misses_nothing(weather, monkeypatch):
    town = shared(views=("A", "car", "pedestrian"))
    frames = range(0, 42, 6)
    quick = [town.shoot(frame, weather) for frame in frames]
    monkeypatch.setattr(render, "_covered", lambda _, width, height: np.ones(width * height, bool))
    for frame, shots in zip(frames, quick, strict=True):
        assert all(map(same, shots, town.shoot(frame, weather)))


def test_weather_changes_the_picture_and_nothing_else():
    weathers = {
        "noon": NOON,
        "sun opposite": NOON._replace(sun_azimuth_angle=280),
        "overcast": NOON._replace(cloudiness=100),
        "wet": NOON._replace(wetness=90, precipitation_deposits=80),
        "rain": NOON._replace(precipitation=100),
        "fog": NOON._replace(fog_density=60),
        "dusk": NOON._replace(sun_altitude_angle=5),
        "night": NOON._replace(sun_altitude_angle=-30),
    }
    shots = {name: shared().shoot(2, weather)[0] for name, weather in weathers.items()}
    noon = shots.pop("noon")
    for name, shot in shots.items():
        assert same(shot[1:], noon[1:]), name
        assert (cv2.absdiff(shot.image, noon.image) > 2).mean() > 0.1, name
    assert shots["night"].image.mean() < 0.7 * noon.image.mean()
    assert shots["night"].image.max() > 240  # lamps
    distant = (noon.depth > 25) & (noon.label != Tag.SKY)
    assert shots["fog"].image[distant].std() < 0.7 * noon.image[distant].std()


def test_instances_are_the_movers_and_depth_ends_at_the_sky():
    (shot,) = shared().shoot(0, NOON)
    assert np.array_equal(shot.instances > 0, np.isin(shot.label, MOVING))
    ids = np.unique(shot.instances)[1:]
    assert len(ids) > 3
    assert all(len(np.unique(shot.label[shot.instances == n])) == 1 for n in ids)
    assert np.array_equal(shot.depth == 1000, shot.label == Tag.SKY)
    assert build(channels=()).shoot(0, NOON)[0][3:] == (None, None)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_carried_cameras_travel_and_never_end_up_inside_anything(number):
    town = build(number, ("car", "bus", "pedestrian", "helicopter"), size=(32, 24))
    shots = [town.shoot(frame, NOON) for frame in range(0, 100, 7)]
    for track, height in zip(zip(*shots, strict=True), (1.3, 2.4, 1.74, 40), strict=True):
        assert [shot.camera.pose.z for shot in track] == pytest.approx([height] * len(track))
        assert len({shot.camera.pose for shot in track}) > 0.8 * len(track)
        for shot in track:
            assert np.isin(shot.label, (Tag.ROAD, Tag.SIDEWALK)).mean() > 0.02
            assert shot.depth.min() > 0.2


@pytest.mark.filterwarnings("error")
def test_any_pose_and_lens_gives_a_picture():
    poses = [
        Pose(134, 191, 30, pitch=-90),
        Pose(134, 191, 5, pitch=90),
        Pose(134, 191, 0),
        Pose(134, 191, -5, pitch=30),
        Pose(-1e5, 1e5, 1e4, pitch=-5),
    ]
    views = tuple(
        rigs.View(f"{n}-{fov}", pose, width=17, height=31, fov=fov)
        for n, pose in enumerate(poses)
        for fov in (5, 170)
    )
    town = Minitown(replace(load_scene(3), views=views, rate=0.01), 0)
    for weather in (NOON, WET_NIGHT, Weather(sun_altitude_angle=90), Weather(sun_altitude_angle=0)):
        shots = town.shoot(999_999, weather)
        assert {shot.image.shape for shot in shots} == {(31, 17, 3)}
        assert (shots[2].label == Tag.SKY).all()


@pytest.mark.parametrize("number", [1, 2, 3])
def test_colour_alone_does_not_give_away_the_class(number):
    """Each colour votes for its commonest class, and is judged on other frames of the same view."""
    town = build(number)
    counts = np.zeros((2, 32**3, 13))
    for spell in range(20):
        (shot,) = town.shoot(5 * spell, town.scene.climate.weather(0, 5 * spell))
        colours = (shot.image >> 3).astype(int) @ [32**2, 32, 1]
        np.add.at(counts[spell % 2], (colours, FOLD[shot.label]), 1)
    confusion = np.eye(13)[counts[0].argmax(axis=1)].T @ counts[1]
    right = confusion.diagonal()
    assert (right / (confusion.sum(0) + confusion.sum(1) - right)).mean() < 0.45
