"""What a stand-in's towns are made of: a ring road, a plaza and a few blueprints."""

import math
import struct

RADIUS = 120.0
LANE_WIDTH = 4.0
PLAZA = (50.0, 100.0, 400.0, 250.0)  # x0, y0, x1, y1; it holds the built-in scenes' junctions


def opendrive():
    """Two half circles about the origin, with a lane each way."""
    roads = ""
    for road, other, side in ((1, 2, 1), (2, 1, -1)):
        length = math.pi * RADIUS
        lanes = [
            f'<lane id="{lane}" type="driving" level="false">'
            f'<link><predecessor id="{lane}"/><successor id="{lane}"/></link>'
            f'<width sOffset="0" a="{LANE_WIDTH}" b="0" c="0" d="0"/></lane>'
            for lane in (1, -1)
        ]
        roads += f"""
        <road id="{road}" length="{length}" junction="-1">
          <link><predecessor elementType="road" elementId="{other}" contactPoint="end"/>
            <successor elementType="road" elementId="{other}" contactPoint="start"/></link>
          <planView><geometry s="0" x="{side * RADIUS}" y="0" hdg="{side * math.pi / 2}"
            length="{length}"><arc curvature="{1 / RADIUS}"/></geometry></planView>
          <lanes><laneSection s="0"><left>{lanes[0]}</left>
            <center><lane id="0" type="none" level="false"/></center>
            <right>{lanes[1]}</right></laneSection></lanes>
        </road>"""
    reference = "<geoReference>+lat_0=0 +lon_0=0</geoReference>"
    return f"<OpenDRIVE><header>{reference}</header>{roads}</OpenDRIVE>"


def spawn_points():
    """(x, y, z, pitch, yaw, roll) on both lanes. CARLA's y is minus OpenDRIVE's."""
    return [
        (radius * math.cos(angle), -radius * math.sin(angle), 0, 0, -degrees - 90 * way, 0)
        for degrees in range(4, 360, 9)
        for angle in [math.radians(degrees)]
        for way in (1, -1)
        for radius in [RADIUS + way * LANE_WIDTH / 2]
    ]


def navigation_mesh():
    """A Recast tile set of one rectangle. Its points are ordered (x, z, y)."""
    x0, y0, x1, y1 = PLAZA
    counts = (1, 4, 4, 1, 0, 2, 0, 0, 1)  # polygons, vertices, links, detail meshes, and so on
    bounds = (x0, -1, y0, x1, 1, y1)
    tile = struct.pack("<15i10f", 0x444E4156, 7, 0, 0, 0, 0, *counts, 1.8, 0.3, 0.5, *bounds, 1)
    tile += struct.pack("<12f", x0, 0, y0, x0, 0, y1, x1, 0, y1, x1, 0, y0)
    tile += struct.pack("<I6H6HHBB", 0, 0, 1, 2, 3, 0, 0, *[0] * 6, 2, 4, 1) + bytes(48)
    tile += struct.pack("<IIBBxx", 0, 0, 0, 2) + bytes([0, 1, 2, 5, 0, 2, 3, 20])
    header = struct.pack("<3i5f2i", 0x4D534554, 1, 1, x0, -1, y0, x1 - x0, y1 - y0, 1, 16)
    return header + struct.pack("<Ii", 16, len(tile)) + tile


_CAMERA = {"image_size_x": 800, "image_size_y": 600, "fov": 90.0}
_EFFECTS = {"motion_blur_intensity": 0.45, "exposure_speed_up": 3.0, "exposure_speed_down": 1.0}
BLUEPRINTS = {
    "vehicle.stand_in.saloon": {"base_type": "car", "color": (200, 0, 0)},
    "vehicle.stand_in.van": {"base_type": "van", "color": (0, 0, 200)},
    "vehicle.mitsubishi.fusorosa": {"base_type": "Bus"},
    "walker.pedestrian.0001": {},
    "walker.pedestrian.0002": {},
    "controller.ai.walker": {},
    "sensor.camera.rgb": _CAMERA | _EFFECTS,
    "sensor.camera.semantic_segmentation": _CAMERA,
    "sensor.camera.depth": _CAMERA,
    "sensor.camera.instance_segmentation": _CAMERA,
}
# The middle and half extent of bounding boxes, from the actor's origin.
BOXES = {
    "vehicle.stand_in.saloon": ((0.1, 0, 0.75), (2.3, 1.0, 0.75)),
    "vehicle.stand_in.van": ((0, 0, 1.1), (2.6, 1.0, 1.1)),
    "vehicle.mitsubishi.fusorosa": ((-0.4, 0, 2.1), (5.1, 1.9, 2.1)),
    "walker.pedestrian.0001": ((0, 0, 0), (0.2, 0.2, 0.9)),
    "walker.pedestrian.0002": ((0, 0, 0), (0.2, 0.2, 0.9)),
}


def definitions():
    def attribute(name, value):
        kind = {int: 2, float: 3, str: 4, tuple: 5}[type(value)]
        text = ",".join(map(str, value)) if kind == 5 else str(value)
        return [name, kind, text, [text], True, False]

    return [
        [uid, name, name.replace(".", ","), [attribute(*pair) for pair in attributes.items()]]
        for uid, (name, own) in enumerate(BLUEPRINTS.items(), 1)
        for attributes in [{"role_name": "", **own}]
    ]
