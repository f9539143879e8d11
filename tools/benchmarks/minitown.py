"""Times minitown through the recorder, and its renderer beside casting every frame afresh."""

import argparse
import tempfile
import time

from timing import ms, print_table

from sa_capture import Scene, capture, load_scene
from sa_capture.minitown import Minitown
from sa_capture.simulator import Shot
from sa_capture.weather import Weather


class Recasting(Minitown):
    """The baseline: the same pixels, with nothing kept from frame to frame."""

    def shoot(self, frame: int, weather: Weather) -> list[Shot]:
        self._latest.clear()
        return super().shoot(frame, weather)


def rendering(kind: type[Minitown], scene: Scene, frames: range) -> float:
    """CPU seconds for each labelled frame, once the town is built and each view has begun."""
    town = kind(scene, 0)
    town.shoot(frames.stop, Weather())
    start = time.process_time()
    for frame in frames:
        town.shoot(frame, scene.climate.weather(0, frame))
    return (time.process_time() - start) / (len(frames) * len(scene.views))


def recording(scene: Scene, frames: int, workers: int) -> float:
    """Labelled frames a second, with start-up and storage."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        capture(
            scene,
            folder,
            simulator="minitown",
            frames=frames,
            frames_per_shard=min(100, max(1, frames // workers)),
            workers=workers,
        )
        return frames * len(scene.views) / (time.perf_counter() - start)


def row(number: int, frames: int, workers: int) -> tuple[str, ...]:
    scene = load_scene(number, ["A", "B"])
    rate = recording(scene, frames, workers)
    kept = rendering(Minitown, scene, range(20))
    afresh = rendering(Recasting, scene, range(0, 20, 5))  # the same four weathers
    return str(number), f"{rate:.1f}", ms(kept), f"{ms(afresh)} ({afresh / kept:.1f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--frames", type=int, default=80, help="to record of each view")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    print_table(
        f"minitown's views A and B at 800x600, with {options.workers} workers.",
        [
            "Scene",
            "Recorded frames a second",
            "CPU to render a frame",
            "Casting every frame afresh",
        ],
        (row(number, options.frames, options.workers) for number in options.scenes),
    )


if __name__ == "__main__":
    main()
