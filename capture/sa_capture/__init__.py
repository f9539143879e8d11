"""Records labelled frames from a simulator into shards."""

from typing import TYPE_CHECKING

from sa_datasets.lazy import lazy_exports

if TYPE_CHECKING:
    from sa_capture.previews import preview
    from sa_capture.recorder import capture
    from sa_capture.scene_files import load_scene
    from sa_capture.scenes import Scene
    from sa_capture.servers import Server

__all__ = ["Scene", "Server", "capture", "load_scene", "preview"]

__getattr__ = lazy_exports(
    __name__,
    previews=["preview"],
    recorder=["capture"],
    scene_files=["load_scene"],
    scenes=["Scene"],
    servers=["Server"],
)
