from collections import Counter

import pytest

from sa_capture.weather import Climate


@pytest.mark.parametrize("seed", range(5))
def test_every_fifty_frames_hold_each_daylight_and_condition_in_its_share(seed):
    for start in (0, 250):
        weathers = [Climate().weather(seed, frame) for frame in range(start, start + 50)]
        altitudes = [weather.sun_altitude_angle for weather in weathers]
        light = Counter("night" if sun < 0 else "dusk" if sun < 15 else "day" for sun in altitudes)
        assert light == {"day": 35, "dusk": 10, "night": 5}
        assert sum(weather.precipitation > 0 for weather in weathers) == 10
        assert sum(weather.fog_density >= 20 for weather in weathers) == 5
        assert len(set(weathers)) == 10


def test_weather_depends_on_seed_and_spell_alone():
    # Pinned, because a capture may be resumed under another Python or on another machine.
    assert Climate().weather(0, 7)[:3] == (43.0, 123.6, 82.1)
    assert Climate().weather(0, 7) == Climate().weather(0, 5) != Climate().weather(1, 5)
