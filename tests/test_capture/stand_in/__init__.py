"""A server on loopback that speaks CARLA 0.9.16's wire protocol to the real client.

It shows what the client does, not what Unreal would: its towns are one ring road, and its
pictures are patterns that say which tick they belong to.
"""

from tests.test_capture.stand_in.server import StandIn

__all__ = ["StandIn"]
