"""A scene: one junction, its traffic and weather, and the rig of cameras that watches it."""

from dataclasses import dataclass, field

from sa_capture.rigs import View
from sa_capture.weather import Climate

MINITOWNS = ("downtown", "suburb", "industrial")
CHANNELS = ("depth", "instances")


@dataclass(frozen=True)
class Traffic:
    """How many move about the town. A rig's carriers come on top."""

    vehicles: int = 60
    pedestrians: int = 100


@dataclass(frozen=True)
class Scene:
    name: str
    centre: tuple[float, float]  # the junction's x and y; minitown builds its own junction here
    views: tuple[View, ...]
    town: str = "Town01"  # CARLA's map
    minitown: str = "downtown"
    rate: float = 1.0  # frames a simulated second
    channels: tuple[str, ...] = ()  # what is recorded besides RGB and labels
    traffic: Traffic = Traffic()
    climate: Climate = field(default_factory=Climate)

    def seconds(self, frame: int) -> float:
        return frame / self.rate

    def dataset_name(self, view: View) -> str:
        """A1 for a numbered scene, as in the SceneAdapt paper; else like market-north."""
        return f"{view.name}{self.name}" if self.name.isdigit() else f"{self.name}-{view.name}"
