"""Frames a second that sa-capture stores, beside clients that call `save_to_disk`.

    python tools/benchmarks/capture.py            speed
    python tools/benchmarks/capture.py --memory   peak memory at 500 and 5,000 frames (5 GB of disk)

All clients use the real `carla` module. The server is the tests' stand-in, on the same cores,
replaying 800x600 minitown frames: it renders nothing, so this measures the client alone. A frame
is one view's image and label. Times leave out loading the town. It runs on Linux.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from queue import SimpleQueue

from timing import counter, print_table

from sa_capture import Server, capture, load_scene
from sa_capture.scenes import Traffic
from sa_capture.weather import Climate

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

TICKS_A_SECOND = 10


def realistic_painter():
    import numpy as np

    from sa_capture.minitown import Minitown

    scene = load_scene(1, ["A"])
    town = Minitown(scene, 0)
    images, labels = [], []
    for frame in range(0, 35, 5):
        (shot,) = town.shoot(frame, scene.climate.weather(0, frame))
        blank = np.zeros_like(shot.label)
        images.append(np.dstack([shot.image[..., ::-1], blank]))
        labels.append(np.dstack([blank, blank, shot.label, blank]))

    def paint(camera, world):
        return (images if camera.kind.endswith("rgb") else labels)[world.frame % len(images)]

    return paint


def with_sa_capture(port, out, frames, rate, views=("A", "B")):
    """Frames a second. Traffic and changes of weather are left out, as the baselines have none."""
    scene = load_scene(1, views)
    scene = replace(scene, rate=rate, traffic=Traffic(0, 0), climate=Climate(spell=frames))
    arrivals = {}

    def clock(task, done, total):
        arrivals[min(done, 2)] = time.perf_counter()

    capture(scene, out, frames=frames, servers=[Server("127.0.0.1", port)], progress=clock)
    return len(views) * (frames - 1) / (time.perf_counter() - arrivals[1])


def with_save_to_disk(port, out, frames, rate, in_callbacks):
    """As CARLA's examples do: in each sensor's callback, or in the loop that ticks."""
    import carla

    client = carla.Client("127.0.0.1", port)
    client.set_timeout(60)
    world = client.get_world()
    world.apply_settings(carla.WorldSettings(True, False, 1 / TICKS_A_SECOND))
    stride, kept = TICKS_A_SECOND // rate, SimpleQueue()

    def save(camera, image):
        image.save_to_disk(f"{out}/{camera}/{image.frame}.png")

    def receive(camera, image):
        if image.frame % stride == 0:
            if in_callbacks:
                save(camera, image)
            kept.put((camera, image))

    library = world.get_blueprint_library()
    kinds = ["sensor.camera.rgb", "sensor.camera.semantic_segmentation"] * 2
    cameras = [world.spawn_actor(library.find(kind), carla.Transform()) for kind in kinds]
    for camera in cameras:
        camera.listen(partial(receive, camera.id))
    time.sleep(0.5)  # listen() returns before the subscription exists

    started = time.perf_counter()
    for _ in range(frames * stride):
        if world.tick() % stride == 0:
            for _ in cameras:
                arrived = kept.get(timeout=60)
                if not in_callbacks:
                    save(*arrived)
    speed = 2 * frames / (time.perf_counter() - started)
    for camera in cameras:
        camera.stop()
        camera.destroy()
    time.sleep(0.5)  # the client can abort if it exits at once
    return speed


def peak_megabytes(port, out, frames):
    """Of the recorder, and of its worker."""
    with_sa_capture(port, out, frames, TICKS_A_SECOND, views=["A"])
    own = counter("self/status", "VmHWM")  # getrusage would count our parent's peak
    return own / 1024, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def run(paint, client, *arguments):
    """A client's result, from a fresh process and server, and the megabytes that it wrote."""
    from tests.test_capture.stand_in import StandIn

    with StandIn() as server, tempfile.TemporaryDirectory() as folder:
        server.paint = paint
        os.environ["CARLA_CACHE_DIR"] = f"{folder}/cache"
        out = Path(folder, "out")
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            result = process.submit(client, server.port, out, *arguments).result()
        return result, sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / 1e6


def speed_rows(paint):
    for rate, stored in ((TICKS_A_SECOND, "every one"), (1, "one in ten (the default)")):
        rows = {
            "sa-capture": (with_sa_capture, 60, rate),
            "save_to_disk in the loop": (with_save_to_disk, 8, rate, False),
            "save_to_disk in callbacks": (with_save_to_disk, 8, rate, True),
        }
        speeds = {}
        for name, (client, frames, *arguments) in rows.items():
            speeds[name], megabytes = run(paint, client, frames, *arguments)
            gain = "" if name == "sa-capture" else f"{speeds['sa-capture'] / speeds[name]:.1f}x"
            yield stored, name, f"{speeds[name]:.1f}", gain, f"{megabytes / frames / 2:.2f}"


def memory_rows(paint):
    for frames in (500, 5000):
        (recorder, worker), _ = run(paint, peak_megabytes, frames)
        yield frames, f"{recorder:.0f}", f"{worker:.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memory", action="store_true", help="measure memory instead of speed")
    if parser.parse_args().memory:
        header = ["Frames", "Recorder's peak, MB", "Worker's peak, MB"]
        print_table("Memory of a capture.", header, memory_rows(realistic_painter()))
    else:
        header = ["Ticks stored", "Client", "Frames/s", "sa-capture's gain", "MB a frame"]
        title = "Storing 800x600 frames from the stand-in CARLA server."
        print_table(title, header, speed_rows(realistic_painter()))
