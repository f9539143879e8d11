"""One module for each format, as docs/adapters.md describes."""

# Modules by name, so that listing the formats does not import their decoders.
ADAPTERS = {
    "cityscapes": "sa_datasets.adapters.cityscapes",
    "mapillary": "sa_datasets.adapters.mapillary",
    "kitti": "sa_datasets.adapters.kitti",
    "synthia": "sa_datasets.adapters.synthia",
    "mss": "sa_datasets.adapters.mss",
    "gta5": "sa_datasets.adapters.gta5",
    "vkitti2": "sa_datasets.adapters.vkitti2",
    "wilddash": "sa_datasets.adapters.wilddash",
    "semantic-drone": "sa_datasets.adapters.semantic_drone",
    "camvid": "sa_datasets.adapters.camvid",
    "carla": "sa_datasets.adapters.carla",
    "folder": "sa_datasets.adapters.folder",
    "video": "sa_datasets.adapters.video",
}

# These take their dataset's name from the source.
OWN_DATA = ("folder", "video")
