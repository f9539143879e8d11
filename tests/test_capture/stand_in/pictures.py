"""Pictures that say which tick they show, so that a test can tell when two are mispaired."""

import numpy as np

ROAD, CAR = 1, 14  # CARLA 0.9.16's tags
DEPTH = 12.5  # metres
INSTANCE = 0x1234
_BASE = 13  # tags that every release has


def paint(camera, world):
    """(H, W, 4) BGRA."""
    shape = int(camera.attributes["image_size_y"]), int(camera.attributes["image_size_x"])
    pixels = np.zeros((*shape, 4), np.uint8)
    if camera.kind.endswith("rgb"):
        since_change = min(world.frame - world.weather_changed, 255)
        pixels[..., :3] = since_change, *divmod(world.frame, 256)
    elif camera.kind.endswith("depth"):
        pixels[..., :3] = list(round(DEPTH / 1000 * (2**24 - 1)).to_bytes(3, "big"))
    elif camera.kind.endswith("instance_segmentation"):
        pixels[..., :3] = *divmod(INSTANCE, 256), CAR
    else:
        pixels[..., 2] = ROAD
        pixels[0, :5, 2] = [world.frame // _BASE**place % _BASE for place in range(5)]
        if vehicles := world.of_kind("vehicle"):  # a patch that changes size as they drive
            driven = sum(vehicle.driven for vehicle in vehicles)
            pixels[2:, : 4 + int(driven * 100) % 12, 2] = world.vehicle_tag
    return pixels


def tick_of_image(image):
    red, green, _ = image[0, 0].tolist()
    return 256 * green + red


def tick_of_label(label):
    return sum(digit * _BASE**place for place, digit in enumerate(label[0, :5].tolist()))


def ticks_since_weather_change(image):
    return int(image[0, 0, 2])
