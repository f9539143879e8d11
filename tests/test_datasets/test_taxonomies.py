"""The shipped tables against published conventions, and the rules that all mappings keep."""

import csv
import json
import pickle
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from cityscapesscripts.helpers.labels import labels as cityscapes_labels
from hypothesis import given, settings
from hypothesis import strategies as st

from sa_datasets import SceneAdaptError
from sa_datasets.taxonomies import (
    CLASS_TABLES,
    IGNORE,
    TAXONOMIES,
    LabelClass,
    Role,
    Taxonomy,
    class_table,
    common_taxonomy,
    destinations,
    load_taxonomy,
    lookup_table,
    training_taxonomy,
    vocabulary,
)
from sa_datasets.taxonomies.catalogue import conventions
from sa_datasets.taxonomies.markdown import mappings_page

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def ids(table, taxonomy):
    source = class_table(table)
    return lookup_table(source, load_taxonomy(taxonomy))[: len(source)].tolist()


def by_name(source, target):
    lookup = lookup_table(source, target)
    return {
        name: None if lookup[i] == IGNORE else target.names[lookup[i]]
        for i, name in enumerate(source.names)
    }


def common(*names):
    return training_taxonomy([class_table(name) for name in names], "common")


@pytest.mark.parametrize("table", ["cityscapes", "kitti", "gta5"])
def test_cityscapes19_is_the_makers_train_ids(table):
    official = [label for label in cityscapes_labels if label.id >= 0]
    assert ids(table, "cityscapes19")[:34] == [label.trainId for label in official]
    assert class_table(table).names[:34] == tuple(label.name for label in official)
    trained = [label for label in official if label.trainId != IGNORE]
    assert load_taxonomy("cityscapes19").colours.tolist() == [list(c.color) for c in trained]


# For each of the 19 classes, the dataset's ids that go to it.
PUBLISHED = {
    "mapillary_v1.2": "13 24 41,2 15,17,6,3,45 47,48,50,30,29,27,19,20 21 22,55,61,54,58,57,52",
    "synthia_rand_cityscapes": "3,4,2,21,5,7,15,9,6,16,1,10,17,8,18,19,20,12,11",
    "mss": "1,2,3 4,,,6,7,5,8,,9,10,,11,,12,,,",
}


@pytest.mark.parametrize("taxonomy", ["cityscapes19", "synthia16", "synthia13"])
@pytest.mark.parametrize("table", PUBLISHED)
def test_published_mappings(table, taxonomy):
    kept = {own: mapped for own, mapped in enumerate(ids(table, taxonomy)) if mapped != IGNORE}
    groups = enumerate(PUBLISHED[table].split(","))
    assert kept == {int(own): mapped for mapped, group in groups for own in group.split()}


@pytest.mark.parametrize("table", [name for name in CLASS_TABLES if name != "minitown"])
def test_tables_agree_with_the_reference(samples, table):
    with (samples.parent / "reference" / "classes" / f"{table}.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["id"] != "-1"]
    assert class_table(table).names == tuple(row["name"] for row in rows)
    columns = {"cityscapes_train_id": "cityscapes19", "camvid11_id_grouped": "camvid11"}
    for column, taxonomy in columns.items():
        for row, mapped in zip(rows, ids(table, taxonomy), strict=True):
            if row.get(column):
                void = (taxonomy, row[column]) == ("camvid11", "11")
                assert mapped == (IGNORE if void else int(row[column])), row["name"]


@pytest.mark.parametrize(
    ("table", "folds"),
    [
        ("carla_13", "0 1 2 3 4 5 6 7 8 9 10 11 12"),
        ("carla_23", "0 1 2 3 4 5 6 7 8 9 10 11 12 0 0 3 3 2 12 3 3 0 9"),
        ("carla_29", "0 7 8 1 11 2 5 12 12 9 9 0 4 10 10 10 10 10 10 10 3 3 3 0 6 0 3 3 2"),
        ("minitown", "0 7 8 1 11 2 5 12 12 9 9 0 4 10 10 10 10 10 10 10 3 3 3 0 6 0 3 3 2"),
    ],
)
def test_captures_fold_to_carla13(table, folds):
    assert ids(table, "carla13") == list(map(int, folds.split()))


def test_a_class_that_spans_several_is_ignored_unless_listed():
    carla = by_name(class_table("carla_13"), load_taxonomy("cityscapes19"))
    assert (carla["vehicle"], carla["unlabeled"], carla["road line"]) == (None, None, "road")
    cityscapes = by_name(class_table("cityscapes"), load_taxonomy("carla13"))
    assert (cityscapes["road"], cityscapes["sky"]) == ("road", "unlabeled")
    assert cityscapes["ego vehicle"] is None


def test_mss12_maps_every_dataset_alike():
    mss12 = load_taxonomy("mss12")
    assert len(mss12) == 12
    assert mss12.scored == tuple(range(1, 12))
    kitti = by_name(class_table("kitti"), mss12)
    assert (kitti["truck"], kitti["traffic sign"], kitti["bicycle"]) == ("bus", "billboard", "car")
    mapillary = by_name(class_table("mapillary_v1.2"), mss12)
    assert mapillary["marking--general"] == "road"
    assert mapillary["object--vehicle--bicycle"] == "car"
    assert mapillary["void--ego-vehicle"] is None
    assert ids("mss", "mss12") == [IGNORE, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 11]


def test_scored_and_moving_classes():
    assert set(range(19)) - set(load_taxonomy("synthia16").scored) == {9, 14, 16}
    assert set(range(19)) - set(load_taxonomy("synthia13").scored) == {3, 4, 5, 9, 14, 16}
    assert load_taxonomy("carla13").scored == tuple(range(13))
    assert load_taxonomy("carla13").moving == (4, 10)
    assert load_taxonomy("cityscapes19").moving == tuple(range(11, 19))
    assert Taxonomy.from_names("own", ["Road", "Pedestrian", "crane"]).moving == (1,)


@pytest.mark.parametrize("table", CLASS_TABLES)
def test_every_class_is_placed_and_every_exception_is_needed(table):
    source = class_table(table)
    assert all(entry.placed for entry in source.classes if entry.trained)
    target = load_taxonomy("cityscapes19")
    without = by_name(replace(source, shipped=False), target)
    for name, convention in conventions(source, target).items():
        assert without[name] != by_name(source, target)[name] == (convention.goes_to or None)


@pytest.mark.parametrize(
    ("tables", "expected", "size"),
    [
        (["minitown"], "carla13", 13),
        (["carla_13", "carla_29"], "carla13", 13),
        (["kitti"], "cityscapes19", 19),
        (["gta5", "cityscapes"], "cityscapes19", 19),
        (["camvid_segnet"], "camvid_segnet", 11),
        (["mapillary_v1.2"], "mapillary_v1.2", 63),
        (["minitown", "camvid_segnet"], "common", 11),
    ],
)
def test_default_training_taxonomy(tables, expected, size):
    taxonomy = training_taxonomy([class_table(name) for name in tables])
    assert (taxonomy.name, len(taxonomy)) == (expected, size)


@pytest.mark.parametrize("table", CLASS_TABLES)
def test_native_training_keeps_every_class_but_void(table):
    source = class_table(table)
    mapped = by_name(source, training_taxonomy([source], "native"))
    assert all(mapped[c.name] == (c.name if c.trained else None) for c in source.classes)


def test_training_taxonomy_refusals():
    with pytest.raises(SceneAdaptError, match="different classes"):
        training_taxonomy([class_table("mss"), class_table("kitti")], "native")
    with pytest.raises(SceneAdaptError, match="no classes"):
        training_taxonomy([Taxonomy.from_names("video", [])])
    with pytest.raises(SceneAdaptError, match="Did you mean 'cityscapes19'"):
        training_taxonomy([class_table("mss")], "cityscapes")


def test_common_is_as_fine_as_the_sources_allow():
    cityscapes19 = load_taxonomy("cityscapes19")
    for other in ("gta5", "mapillary_v1.2", "carla_29", "vkitti2"):
        assert common("cityscapes", other).names == cityscapes19.names
    mapped = by_name(class_table("cityscapes"), common("cityscapes", "carla_13"))
    assert mapped["car"] == mapped["bus"] == mapped["rider"] == "vehicle"
    assert mapped["traffic light"] == mapped["traffic sign"] != mapped["pole"]
    assert mapped["sky"] is None  # the 13 tags hide it in "unlabeled"


def test_common_never_merges_the_main_classes():
    main = ["roadway", "footway", "facade", "tree", "sky", "adult", "passenger car"]
    for pair in combinations([name for name in CLASS_TABLES if name != "semantic_drone"], 2):
        taxonomy = common(*pair)
        assert len(set(taxonomy.names)) == len(taxonomy), pair
        assert all(len(entry.concepts.intersection(main)) <= 1 for entry in taxonomy.classes), pair


def test_unplaced_classes_map_by_name():
    first = Taxonomy.from_names("first", ["void", "Crane", "quay_side", "road"])
    second = Taxonomy.from_names("second", ["Quay side", "ship", "crane"])
    assert lookup_table(first, second)[:4].tolist() == [IGNORE, 2, 0, IGNORE]
    assert lookup_table(first, load_taxonomy("cityscapes19"))[:4].tolist() == [IGNORE] * 3 + [0]
    assert by_name(class_table("kitti"), first)["road"] == "road"
    both = training_taxonomy([first, second])
    assert len(both) == 4
    assert by_name(first, both)["Crane"] == by_name(second, both)["crane"] is not None


def test_an_unplaced_class_joins_its_namesake_in_common():
    own, camvid = Taxonomy.from_names("own", ["sidewalk", "sky"]), class_table("camvid_segnet")
    both = training_taxonomy([own, camvid])
    assert len(both) == 11
    assert by_name(own, both)["sidewalk"] == by_name(camvid, both)["Pavement"] == "sidewalk"


def test_stored_forms():
    own = Taxonomy.from_names("kitti", ["a", "b"], np.array([[1, 2, 3], [4, 5, 6]], np.uint8))
    for taxonomy in (own, common("mss", "kitti"), *map(load_taxonomy, TAXONOMIES)):
        assert Taxonomy.from_json(json.loads(json.dumps(taxonomy.to_json()))) == taxonomy
        assert pickle.loads(pickle.dumps(taxonomy)) == taxonomy


def test_a_corrected_table_reaches_stored_datasets():
    stored = class_table("kitti").to_json()
    stored["classes"][7]["concepts"] = ["sky"]
    assert Taxonomy.from_json(stored) == class_table("kitti")


def test_the_docs_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "class-mappings.md"
    assert page.read_text(encoding="utf-8") == mappings_page(), "its first lines give the command"


@st.composite
def partitions(draw):
    """A table whose classes divide some of a few concepts among them."""
    concepts = vocabulary.CONCEPTS[:10]
    owners = draw(st.lists(st.integers(0, 6), min_size=len(concepts), max_size=len(concepts)))
    sets = [
        frozenset(c for c, owner in zip(concepts, owners, strict=True) if owner == number)
        for number in sorted({*owners[:1], *filter(None, owners)})
    ]
    return Taxonomy("drawn", tuple(LabelClass(" ".join(sorted(s)), (0, 0, 0), s, s) for s in sets))


@seeded
@given(partitions(), partitions())
def test_a_class_maps_exactly_when_another_contains_it(source, target):
    lookup = lookup_table(source, target)
    for number, entry in enumerate(source.classes):
        holders = [i for i, other in enumerate(target.classes) if entry.concepts <= other.concepts]
        assert [lookup[number]] == (holders or [IGNORE])
    assert (lookup[len(source) :] == IGNORE).all()


@seeded
@given(partitions(), partitions(), partitions())
def test_two_steps_agree_with_one(first, second, third):
    stepwise = lookup_table(second, third)[lookup_table(first, second)]
    assert (lookup_table(first, third) == stepwise)[stepwise != IGNORE].all()


@seeded
@given(st.lists(partitions(), min_size=2, max_size=4))
def test_common_holds_every_class_and_cannot_be_divided(tables):
    taxonomy = common_taxonomy(tables)
    assert taxonomy == common_taxonomy(tables[::-1])
    assert all(IGNORE not in lookup_table(table, taxonomy)[: len(table)] for table in tables)
    sets = [entry.concepts for table in tables for entry in table.classes]
    for entry in taxonomy.classes:
        reached = {min(entry.concepts)}
        for _ in sets:
            reached = reached.union(*(s for s in sets if s & reached))
        assert reached == entry.concepts


@seeded
@given(st.lists(st.sampled_from(list(CLASS_TABLES)), min_size=2, max_size=4, unique=True))
def test_common_of_shipped_tables_needs_no_exception(names):
    taxonomy = common(*names)
    assert taxonomy.classes == common(*reversed(names)).classes
    for table in map(class_table, names):
        for entry, destination in zip(table.classes, destinations(table, taxonomy), strict=True):
            if entry.role is Role.REGULAR:
                assert not destination.exception
                assert not destination.reason.startswith(("spans", "only partly"))
