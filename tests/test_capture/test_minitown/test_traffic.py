from itertools import combinations

import numpy as np
import pytest

from sa_capture.minitown.mesh import INSTANCE
from sa_capture.minitown.styles import STYLES
from sa_capture.minitown.traffic import PHASE, Mover, Timetable
from sa_capture.scenes import MINITOWNS, Traffic

pytestmark = pytest.mark.parametrize("town", MINITOWNS)
DENSEST = Traffic(vehicles=190, pedestrians=100)


def outline(mover):
    corners = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) / 2
    return mover.place + mover.facing * (
        corners.real * mover.length + 1j * corners.imag * mover.width
    )


def touch(a, b):
    """Two rectangles are apart exactly if one of their sides separates them."""
    if abs(a.place - b.place) > (a.length + b.length) / 2 + 2:
        return False
    for axis in (a.facing, 1j * a.facing, b.facing, 1j * b.facing):
        first, second = (outline(a) / axis).real, (outline(b) / axis).real
        if first.max() < second.min() or second.max() < first.min():
            return False
    return True


def instance(mover):
    return int(mover.mesh.paint[0, INSTANCE])


@pytest.mark.parametrize("traffic", [Traffic(), DENSEST])
def test_vehicles_keep_to_the_road_and_hit_nothing(town, traffic):
    junction = STYLES[town].junction
    timetable = Timetable(STYLES[town], traffic, seed=1)
    crossing = 0
    for seconds in np.arange(0, 8 * PHASE, 0.7):
        movers = timetable.movers(seconds)
        vehicles = [mover for mover in movers if mover.is_vehicle]
        people = [m for m in movers if not m.is_vehicle and abs(m.place) < 2 * junction.edge]
        crossing += sum(junction.is_road(person.place) for person in people)
        for lag, length in enumerate((4.6, 10.0)):
            place, facing = timetable.ride(seconds, length, lag)
            people.append(Mover(None, place + facing * length / 2, facing, 0.5, 0.5, False))
        assert all(junction.is_road(vehicle.place) for vehicle in vehicles)
        assert not any(touch(a, b) for a, b in combinations(vehicles, 2)), seconds
        assert not any(touch(a, b) for a in vehicles for b in people), seconds
    assert crossing > 50


def test_everything_moves_on_and_nothing_jumps(town):
    timetable = Timetable(STYLES[town], Traffic(), seed=2)
    first = before = {instance(mover): mover.place for mover in timetable.movers(0)}
    for seconds in range(1, 71):
        movers = timetable.movers(seconds)
        now = {instance(mover): mover.place for mover in movers}
        assert len(now) == len(movers)
        assert max(abs(now[n] - before[n]) for n in now.keys() & before.keys()) < 8
        assert all(abs({**now, **before}[n]) > 55 for n in now.keys() ^ before.keys())
        before = now
    assert all(now.get(n) != place for n, place in first.items())


def test_traffic_follows_the_scene_s_density(town):
    def count(traffic):
        kinds = [mover.is_vehicle for mover in Timetable(STYLES[town], traffic, 0).movers(30)]
        return np.array([kinds.count(True), kinds.count(False)])

    assert count(Traffic(0, 0)).tolist() == [0, 0]
    assert (count(Traffic(10, 10)) > 0).all()
    assert (count(Traffic(10, 10)) < count(Traffic())).all()
