"""What is to be recorded, and how the samples and datasets describe it."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from sa_capture.rigs import FIXED, View
from sa_capture.scenes import Scene
from sa_capture.simulator import SIMULATORS, Shot
from sa_capture.weather import Weather
from sa_datasets.sample import DatasetInfo, Sample
from sa_datasets.taxonomies import class_table

KEY_DIGITS = 8  # keys sort as their frames do


@dataclass(frozen=True)
class Plan:
    """One scene's capture: everything that shapes its data, and nothing else."""

    simulator: str
    scene: Scene
    seed: int
    frames: range
    frames_per_shard: int

    @property
    def remote(self) -> bool:
        return SIMULATORS[self.simulator].remote

    @property
    def town(self) -> str:
        return self.scene.town if self.remote else self.scene.minitown

    @property
    def recording(self) -> str:
        """Equal for all captures of the same events, whatever their cameras and weather."""
        traffic = self.scene.traffic
        # minitown is the same town wherever its centre is put.
        place = (
            "{} at {:g},{:g}".format(self.town, *self.scene.centre) if self.remote else self.town
        )
        return (
            f"{self.simulator} {place}, seed {self.seed}, "
            f"{traffic.vehicles} vehicles, {traffic.pedestrians} pedestrians"
        )

    def options(self, view: View) -> dict[str, Any]:
        """As JSON returns them, so that they compare equal to stored ones."""
        scene = self.scene
        options = {
            "simulator": self.simulator,
            "seed": self.seed,
            "frames": len(self.frames),
            "start": self.frames.start,
            "town": self.town,
            "centre": scene.centre,
            "view": view.name,
            "category": view.category,
            "pose": view.pose._asdict(),
            "size": f"{view.width}x{view.height}",
            "fov": view.fov,
            "rate": scene.rate,
            "channels": scene.channels,
            "traffic": asdict(scene.traffic),
            "weather": asdict(scene.climate),
            "frames_per_shard": self.frames_per_shard,
        }
        stored: dict[str, Any] = json.loads(json.dumps(options))
        return stored

    def info(self, view: View, table: str) -> DatasetInfo:
        return DatasetInfo(
            self.simulator,
            class_table(table),
            self.recording,
            fixed_camera=view.category == FIXED,
            options=self.options(view),
        )

    def sample(self, frame: int, weather: Weather, view: View, shot: Shot) -> Sample:
        return Sample(
            key=f"{frame:0{KEY_DIGITS}d}",
            image=shot.image,
            label=shot.label,
            depth=shot.depth,
            instances=shot.instances,
            sequence=self.town,
            time=self.scene.seconds(frame),
            view=view.name,
            category=view.category,
            camera=shot.camera,
            weather=weather._asdict(),
        )
