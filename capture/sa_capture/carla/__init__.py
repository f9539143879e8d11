"""The CARLA back end. Nothing outside this package imports the client library."""

import sys
from importlib.util import find_spec

from sa_datasets.errors import SceneAdaptError

if find_spec("carla") is None:
    raise SceneAdaptError(
        "The CARLA client is not installed. It is published for Python up to 3.12 on x86-64 "
        f"Linux and Windows; this is Python {sys.version.split()[0]} on {sys.platform}. Run "
        "`make carla` in the checkout and use .venv-carla/bin/sa-capture, or use the built-in "
        "simulator with --sim minitown."
    )

from sa_capture.carla.simulation import Carla

__all__ = ["Carla"]
