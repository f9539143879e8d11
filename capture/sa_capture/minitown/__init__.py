"""minitown: a small procedural town that needs no GPU and no download."""

from sa_capture.minitown.simulator import Minitown

__all__ = ["Minitown"]
