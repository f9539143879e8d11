"""Turns the weather into light, and light into a photograph. Colours are linear RGB."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from sa_capture.minitown.materials import TEXELS, Floats, Glow, blotches
from sa_capture.minitown.rays import Surfaces, dot
from sa_capture.weather import Weather
from sa_datasets.camera import Pose


def _rgb(red: float, green: float, blue: float) -> Floats:
    return np.array([[red], [green], [blue]], np.float32)


def _mix(start: Floats, end: Floats, share: float | Floats) -> Floats:
    return np.asarray(start + (end - start) * share, np.float32)


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


def blotches_at(u: Floats, v: Floats, tile: float) -> Floats:
    """Smoothly interpolated noise that repeats every `tile`."""
    size = len(u)
    rows = (size // 1024 + 1, 1024)  # OpenCV takes no side over 32,767
    across, down = (np.resize(t * np.float32(TEXELS / tile), rows) for t in (u, v))
    noise = cv2.remap(blotches(), across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return np.asarray(noise, np.float32).ravel()[:size]


class Light:
    def __init__(self, weather: Weather, lamp_colour: tuple[float, float, float]) -> None:
        self.weather = weather
        altitude, cloud = weather.sun_altitude_angle, weather.cloudiness / 100
        towards_sun = Pose(pitch=altitude, yaw=weather.sun_azimuth_angle).rotation[:, 0]
        self.towards_sun = towards_sun.astype(np.float32)
        high, day = _ramp(altitude, 0, 28), _ramp(altitude, -8, 8)
        overcast = max(_ramp(cloud, 0.3, 0.9), _ramp(weather.fog_density, 5, 50))
        strength = 1.35 * _ramp(altitude, 0, 2) * (1 - 0.97 * overcast)
        self.sun = _mix(_rgb(0.85, 0.42, 0.18), _rgb(1, 0.95, 0.85), high) * strength

        def by_hour(night: Floats, dusk: Floats, noon: Floats, grey: float) -> Floats:
            clear = _mix(dusk, noon, high)
            dull = _rgb(0.96, 1, 1.06) * (grey * (0.4 + 0.6 * high))
            return _mix(night, _mix(clear, dull, overcast), day)

        self._zenith = by_hour(
            _rgb(0.003, 0.005, 0.014), _rgb(0.1, 0.15, 0.3), _rgb(0.14, 0.32, 0.85), 0.55
        )
        self.horizon = by_hour(
            _rgb(0.014, 0.015, 0.024), _rgb(0.7, 0.42, 0.28), _rgb(0.6, 0.76, 1), 0.8
        )
        self._clouds = by_hour(
            _rgb(0.014, 0.014, 0.018), _rgb(0.6, 0.36, 0.34), _rgb(1.2, 1.2, 1.2), 0.6
        )
        self._ambient = by_hour(
            _rgb(0.022, 0.027, 0.045), _rgb(0.22, 0.22, 0.29), _rgb(0.33, 0.39, 0.5), 0.72
        )
        self.lamps_on = altitude < 4
        self.lamp = _rgb(*lamp_colour) * (0.3 * self.lamps_on)
        self.wetness = weather.wetness / 100
        self._extinction = 0.0007 + 0.00028 * weather.fog_density  # per metre
        # Like a camera's automatic exposure, this makes up for only part of the darkness.
        on_ground = float((self._ambient + self.sun * max(towards_sun[2], 0.35)).mean())
        self.exposure = 1.15 * (on_ground + 0.03) ** -0.6

    def sky(self, view: Floats) -> Floats:
        height = np.maximum(view[2], 0)
        colour = _mix(self.horizon, self._zenith, np.sqrt(np.minimum(1.8 * height, 1)))
        drift = self.weather.sun_azimuth_angle
        noise = blotches_at(view[0] / (height + 0.15) + drift, view[1] / (height + 0.15), 14)
        cover = np.clip(noise + self.weather.cloudiness / 30 - 1.2, 0, 1) * np.minimum(
            14 * height, 1
        )
        colour = _mix(colour, self._clouds * (1 - 0.1 * noise), cover)
        halo: Floats = 0.7 * np.maximum(dot(view, self.towards_sun), 0) ** 32
        return np.asarray(colour + self.sun * halo)

    def scattered(self, seen: Surfaces, openness: Floats | float, lamplight: Floats) -> Floats:
        """The light that leaves surfaces where the sun does not reach them."""
        skylight = self._ambient * ((0.82 + 0.18 * seen.normal[2]) * openness)
        bounced = self.sun * (0.07 * (1 - seen.normal[2]))
        colour: Floats = self.albedo(seen) * (skylight + bounced + self.lamp * lamplight)
        glossy = np.flatnonzero(seen.gloss)
        shiny = Surfaces._make(part.take(glossy, axis=-1) for part in seen)
        mirrored = shiny.mirrored_view
        fresnel = 0.07 + 0.6 * (1 + dot(shiny.view, shiny.normal)) ** 3
        surroundings = self.sky(mirrored) * np.where(
            mirrored[2] > 0, np.float32(1), np.float32(0.4)
        )
        colour[:, glossy] += surroundings * (shiny.gloss * fresnel)
        if self.lamps_on:
            colour[:, seen.glow == Glow.WINDOW] += _rgb(0.3, 0.21, 0.1)
            lamps = seen.glow == Glow.LAMP
            colour[:, lamps] += 2.5 * seen.albedo[:, lamps]
        return colour

    def direct(self, seen: Surfaces) -> Floats:
        """What the sun adds where nothing is in its way."""
        facing = np.maximum(dot(seen.normal, self.towards_sun), 0)
        return np.asarray(self.albedo(seen) * self.sun * facing)

    def albedo(self, seen: Surfaces) -> Floats:
        """Rain darkens whatever it can lie on."""
        darkening: Floats = 0.4 * self.wetness * np.maximum(seen.normal[2], 0)
        return np.asarray(seen.albedo * (1 - darkening))

    def clarity(self, distance: Floats) -> Floats:
        """The share of light that gets through the haze. Even the sky keeps a little."""
        return np.exp(-self._extinction * np.minimum(distance, 220))


@cache
def _grain() -> Floats:
    return np.random.default_rng(0).standard_normal(1 << 21, np.float32)


def photograph(radiance: Floats, light: Light, rng: np.random.Generator) -> NDArray[np.uint8]:
    """(3, H, W) radiance through rain, a soft lens and a noisy sensor, as (H, W, 3) RGB."""
    _, height, width = radiance.shape
    exposed = np.asarray(cv2.merge(list(radiance * np.float32(light.exposure))), np.float32)
    if light.lamps_on:
        small = cv2.resize(exposed, (100, 75), interpolation=cv2.INTER_AREA)
        glare = cv2.GaussianBlur(np.maximum(small - 0.5, 0), (0, 0), 1.3)
        exposed += cv2.resize(0.5 * glare, (width, height))
    tones = np.sqrt(exposed / (1 + 0.45 * exposed))  # a gamma of 2, with soft highlights

    if drops := int(7 * light.weather.precipitation):
        tops = rng.random((drops, 1, 2)) * (width, height)
        fall = np.array([[0, 0], [light.weather.wind_intensity / 250, 1]]) * height
        streaks = np.zeros((height, width, 3), np.uint8)
        lines = (tops + fall * rng.uniform(0.015, 0.045, (drops, 1, 1))).astype(np.int32)
        cv2.polylines(streaks, list(lines), False, (1, 1, 1))
        tones += streaks * np.float32(min(0.08, width / 9000))

    soft = np.asarray(cv2.GaussianBlur(tones, (3, 3), 0.6), np.float32).ravel()
    noise = np.float32(0.004 + 0.0035 * light.exposure)
    block = len(_grain()) // 4
    for start in range(0, len(soft), block):  # far cheaper than drawing fresh numbers
        part = soft[start : start + block]
        part += noise * _grain()[rng.integers(3 * block) :][: len(part)]
    image = cv2.convertScaleAbs(soft.reshape(height, width, 3), alpha=255)
    return np.asarray(image, np.uint8)
