"""The class tables, taxonomies and listed exceptions that ship with the package."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sa_datasets.errors import unknown_name
from sa_datasets.spreadsheets import read_csv
from sa_datasets.taxonomies.class_files import read_class_table, read_taxonomy
from sa_datasets.taxonomies.taxonomy import Role, Taxonomy

_FOLDER = Path(__file__).parent

# Each dataset's table, and the taxonomy in which it trains by default (None: its own classes).
CLASS_TABLES = {
    "cityscapes": "cityscapes19",
    "kitti": "cityscapes19",
    "gta5": "cityscapes19",
    "wilddash2": "cityscapes19",
    "mapillary_v1.2": None,
    "mapillary_v2.0": None,
    "synthia_rand_cityscapes": "cityscapes19",
    "synthia_rand_cvpr16": None,
    "synthia_seqs": None,
    "synthia_al": None,
    "mss": None,
    "vkitti2": None,
    "semantic_drone": None,
    "camvid": None,
    "camvid_segnet": None,
    "carla_13": "carla13",
    "carla_23": "carla13",
    "carla_29": "carla13",
    "minitown": "carla13",
}
SAME_TABLE_AS = {"kitti": "cityscapes", "minitown": "carla_29"}

TAXONOMIES = ("cityscapes19", "carla13", "mss12", "synthia16", "synthia13", "camvid11")
# These are cityscapes19, with some classes left out of the mean.
SCORED_SUBSETS = {
    "synthia16": ("terrain", "truck", "train"),
    "synthia13": ("terrain", "truck", "train", "wall", "fence", "pole"),
}


class Convention(NamedTuple):
    """Where published work sends a class, against what its concepts say."""

    goes_to: str  # empty: ignored
    reason: str


@cache
def class_table(name: str) -> Taxonomy:
    """A public dataset's or a simulator's classes, by the ids in its label files."""
    if name not in CLASS_TABLES:
        raise unknown_name("class table", name, CLASS_TABLES)
    table = read_class_table(_FOLDER / "tables" / f"{SAME_TABLE_AS.get(name, name)}.csv")
    return replace(table, name=name, shipped=True)


def load_taxonomy(name_or_path: str | Path) -> Taxonomy:
    """A shipped taxonomy by name, or a user's CSV file."""
    path = Path(name_or_path)
    if name_or_path in TAXONOMIES:
        return _shipped_taxonomy(str(name_or_path))
    if path.suffix or path.is_file():
        return read_taxonomy(path)
    choices = ["native", "common", *TAXONOMIES, "or the path of a CSV file"]
    raise unknown_name("taxonomy", str(name_or_path), choices)


def conventions(source: Taxonomy, target: Taxonomy) -> dict[str, Convention]:
    """The listed exceptions of one mapping, by the name of the source's class."""
    if not (source.shipped and target.shipped):
        return {}
    taxonomy = "cityscapes19" if target.name in SCORED_SUBSETS else target.name
    return _conventions().get((SAME_TABLE_AS.get(source.name, source.name), taxonomy), {})


@cache
def _shipped_taxonomy(name: str) -> Taxonomy:
    unscored = SCORED_SUBSETS.get(name, ())
    taxonomy = read_taxonomy(_FOLDER / "shipped" / f"{'cityscapes19' if unscored else name}.csv")
    classes = (
        replace(c, role=Role.UNSCORED) if c.name in unscored else c for c in taxonomy.classes
    )
    return Taxonomy(name, tuple(classes), shipped=True)


@cache
def _conventions() -> dict[tuple[str, str], dict[str, Convention]]:
    columns = dict.fromkeys(["table", "class", "taxonomy", "goes to", "reason"], ())
    listed: dict[tuple[str, str], dict[str, Convention]] = {}
    for row in read_csv(_FOLDER / "exceptions.csv", columns, required="table"):
        mapping = listed.setdefault((row["table"], row["taxonomy"]), {})
        mapping[row["class"]] = Convention(row["goes to"], row["reason"])
    return listed
