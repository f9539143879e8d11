from itertools import product

import numpy as np
import pytest

from sa_capture.rigs import View, carried, flight, mount
from sa_datasets import Pose


@pytest.mark.parametrize(
    ("category", "box"),
    [("car", (4.6, 2, 1.5)), ("bus", (10.2, 3.8, 4.2)), ("pedestrian", (0.4, 0.4, 1.8))],
)
def test_the_carrier_is_behind_the_camera_whichever_way_it_looks(category, box):
    length, width, height = box
    corners = np.array(
        list(product((-length / 2, length / 2), (-width / 2, width / 2), (0, height)))
    )
    for pitch, yaw in product((-60, -10, 0, 30), (0, 45, 90, 180, -120)):
        view = View("", Pose(y=-0.4, pitch=pitch, yaw=yaw), category)
        depths = view.camera(mount(view, *box)).project(corners)[:, 2]
        assert depths.max() == pytest.approx(-0.15)


def test_a_carried_camera_turns_with_its_carrier():
    pose = carried(Pose(10, 20, 0, yaw=90), Pose(2, 1, 1.3, pitch=-5, yaw=100))
    assert pose == pytest.approx(Pose(9, 22, 1.3, -5, -170))


def test_the_helicopter_keeps_the_junction_in_view():
    view = View("", Pose(pitch=-45), "helicopter")
    for seconds in range(0, 400, 7):
        ((u, v, _),) = view.camera(flight(view, (30, 40), seconds)).project([[30, 40, 0]])
        assert u == pytest.approx(400)
        assert 150 < v < 450
