import math
import re
from pathlib import Path

import pytest

from sa_capture import load_scene
from sa_capture.rigs import View
from sa_capture.scenes import Traffic
from sa_datasets import Pose, SceneAdaptError

CENTRE = "centre = [1, 2]\n"
POLE = "[views.pole]\nx = 10\ny = 20\nz = 6\n"


def load(text, **options):
    Path("market.toml").write_bytes(text.encode())
    return load_scene("market.toml", **options)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_built_in_views_watch_their_junction(number):
    assert [view.name for view in load_scene(number).views] == ["A", "B"]
    scene = load_scene(number, ["A", "B", "C"])
    a, b, c = (view.pose for view in scene.views)
    assert (b[:3], a.pitch - b.pitch, b.yaw - a.yaw) == (a[:3], 10, 10)
    assert math.dist(a[:3], c[:3]) == pytest.approx(3, abs=0.1)
    for view in scene.views:
        ((u, v, depth),) = view.camera(view.pose).project([[*scene.centre, 0]])
        assert (200 < u < 600, 150 < v < 450, depth > 0) == (True, True, True)


def test_offsets_chain_in_any_order_and_inherit_the_lens():
    offsets = '[views.c]\nfrom = "b"\nyaw = 5\n[views.b]\nfrom = "pole"\nx = -3\nfov = 60\n'
    scene = load(CENTRE + "size = [320, 240]\n" + offsets + POLE)
    assert scene.views[0] == View("c", Pose(7, 20, 6, yaw=5), "fixed", 320, 240, 60)
    assert scene.dataset_name(scene.views[0]) == "market-c"


def test_a_file_as_notepad_saves_it_reads_the_same():
    text = CENTRE + 'minitown = "suburb"\n' + POLE
    assert load("\ufeff" + text.replace("\n", "\r\n").replace("suburb", "Suburb ")) == load(text)


def test_the_example_in_the_docs_loads():
    page = (Path(__file__).parents[2] / "docs/scenes.md").read_text("utf-8")
    scene = load(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert [view.category for view in scene.views] == ["fixed"] * 3 + ["bus", "helicopter"]
    assert (scene.traffic, scene.climate.daylight) == (Traffic(80, 150), {"day": 3, "night": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POLE, "centre is missing. It takes [x, y]"),
        (CENTRE, "views is missing"),
        ("center = [1, 2]\n" + POLE, "center: Unknown key 'center'. Did you mean 'centre'?"),
        (CENTRE + POLE + "rate = 2", "views.pole.rate: Unknown key"),
        (CENTRE + POLE + "fov = 200", "views.pole.fov is 200. It takes a number from 5 to 170"),
        (CENTRE + POLE + "yaw = nan", "views.pole.yaw is nan"),
        (CENTRE + POLE + "yaw = true", "views.pole.yaw is True"),
        (CENTRE + POLE + "yaw = 1,5", "is not valid TOML"),
        (CENTRE + POLE + 'size = "800x600"', "views.pole.size is '800x600'. It takes [width,"),
        (CENTRE + POLE + 'category = "tram"', "Choose from: fixed, car, bus, pedestrian, heli"),
        (CENTRE + POLE + 'category = "car"\npitch = -80', "views.pole.pitch is -80"),
        (CENTRE + POLE + '[views.b]\nfrom = "pol"', "views.b.from: Unknown value 'pol'"),
        (CENTRE + '[views.a]\nfrom = "b"\n[views.b]\nfrom = "a"', "not itself an offset"),
        (CENTRE + "[views.a]\nx = 1\ny = 2", "views.a.z is missing"),
        (CENTRE + POLE + POLE.replace("pole", "Pole"), "more than letter case"),
        (CENTRE + POLE.replace("pole", '"../up"'), "letters, digits"),
        (CENTRE + 'channels = ["lidar"]\n' + POLE, "Choose from: depth, instances"),
        (CENTRE + "traffic = 5\n" + POLE, "It takes a table of vehicles, pedestrians"),
        (CENTRE + "traffic.vehicles = 2.5\n" + POLE, "a whole number from 0 to 190"),
        (CENTRE + "weather.conditions = {snow = 1}\n" + POLE, "Choose from: clear, cloudy"),
        (CENTRE + "weather.daylight = {day = 0}\n" + POLE, "a share above 0"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_valid_values(text, message):
    with pytest.raises(SceneAdaptError, match=rf"market\.toml.*{re.escape(message)}"):
        load(text)
