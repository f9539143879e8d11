"""Draws docs/images/minitown.jpg: the six views of CARLA-SA in several weathers, with labels."""

from pathlib import Path

from PIL import Image

from sa_capture import load_scene
from sa_capture.minitown import Minitown
from sa_capture.weather import Weather
from sa_datasets.colours import colourise, contact_sheet, shrink
from sa_datasets.taxonomies import class_table, load_taxonomy, lookup_table

SHEET = Path(__file__).resolve().parents[1] / "docs" / "images" / "minitown.jpg"
WIDTH = 300  # pixels of each picture
WET = Weather(precipitation_deposits=70, wetness=80)
WEATHERS = {
    "clear": Weather(sun_altitude_angle=55, sun_azimuth_angle=85, cloudiness=15),
    "dusk": Weather(sun_altitude_angle=11, sun_azimuth_angle=270, cloudiness=25),
    "rain": WET._replace(cloudiness=85, precipitation=80, wind_intensity=60, fog_density=4),
    "fog": Weather(cloudiness=60, fog_density=40),
    "night": WET._replace(sun_altitude_angle=-30),
}


def main() -> None:
    taxonomy = load_taxonomy("carla13")
    fold = lookup_table(class_table("minitown"), taxonomy)
    rows = []
    for number in (1, 2, 3):
        town = Minitown(load_scene(number, ["A", "B"]), seed=0)
        moments = [town.shoot(14 * n, weather) for n, weather in enumerate(WEATHERS.values())]
        for shots in zip(*moments, strict=True):
            pictures = [colourise(fold[shots[0].label], taxonomy), *(shot.image for shot in shots)]
            rows.append([shrink(picture, WIDTH) for picture in pictures])
    SHEET.parent.mkdir(parents=True, exist_ok=True)
    sheet = contact_sheet(rows, ["labels", *WEATHERS])
    Image.fromarray(sheet).save(SHEET, quality=70, optimize=True, progressive=True)


if __name__ == "__main__":
    main()
