"""Seeded weather and time of day, in CARLA's parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple


class Weather(NamedTuple):
    """The fields of `carla.WeatherParameters`. Amounts run from 0 to 100."""

    sun_altitude_angle: float = 45.0  # degrees; night begins below 0
    sun_azimuth_angle: float = 0.0
    cloudiness: float = 0.0
    precipitation: float = 0.0
    precipitation_deposits: float = 0.0  # puddles
    wetness: float = 0.0
    wind_intensity: float = 0.0
    fog_density: float = 0.0
    # The rest is as in CARLA's presets; a bare WeatherParameters has no scattering at all.
    fog_distance: float = 0.75
    fog_falloff: float = 0.1
    scattering_intensity: float = 1.0
    mie_scattering_scale: float = 0.03
    rayleigh_scattering_scale: float = 0.0331
    dust_storm: float = 0.0


type Ranges = Mapping[str, tuple[float, float]]

DAYLIGHT: dict[str, Ranges] = {
    "day": {"sun_altitude_angle": (20, 80)},
    "dusk": {"sun_altitude_angle": (1, 12)},
    "night": {"sun_altitude_angle": (-60, -10)},
}
CONDITIONS: dict[str, Ranges] = {
    "clear": {"cloudiness": (0, 20)},
    "cloudy": {"cloudiness": (50, 95)},
    "wet": {"cloudiness": (10, 70), "precipitation_deposits": (30, 70), "wetness": (30, 70)},
    "rain": {
        "cloudiness": (70, 100),
        "precipitation": (30, 100),
        "precipitation_deposits": (40, 90),
        "wetness": (50, 100),
        "wind_intensity": (30, 100),
        "fog_density": (3, 10),
    },
    "fog": {"cloudiness": (40, 90), "fog_density": (20, 60), "wetness": (0, 30)},
}
_ANY_WEATHER: Ranges = {
    "sun_azimuth_angle": (0, 360),
    "wind_intensity": (0, 30),
    "fog_density": (0, 3),
}


@dataclass(frozen=True)
class Climate:
    """How often each weather occurs. The mappings give whole-number shares."""

    spell: int = 5  # frames for which one weather holds
    daylight: Mapping[str, int] = field(default_factory=lambda: {"day": 7, "dusk": 2, "night": 1})
    conditions: Mapping[str, int] = field(
        default_factory=lambda: {"clear": 4, "cloudy": 2, "wet": 1, "rain": 2, "fog": 1}
    )

    def weather(self, seed: int, frame: int) -> Weather:
        """Depends on nothing but its arguments, on every platform."""
        spell = frame // self.spell
        ranges = {
            **_ANY_WEATHER,
            **DAYLIGHT[_deal(self.daylight, f"daylight {seed}", spell)],
            **CONDITIONS[_deal(self.conditions, f"conditions {seed}", spell)],
        }
        random = Random(f"weather {seed} {spell}")
        return Weather(**{name: round(random.uniform(*span), 1) for name, span in ranges.items()})


def _deal(shares: Mapping[str, int], seed: str, turn: int) -> str:
    """Deal from a deck that is reshuffled when empty, so short captures get their shares too."""
    deck = [name for name in sorted(shares) for _ in range(shares[name])]
    round_, card = divmod(turn, len(deck))
    random = Random(f"{seed} {round_}")
    # Of Random's methods only random() is promised to stay the same between Python versions.
    return sorted(deck, key=lambda _: random.random())[card]
