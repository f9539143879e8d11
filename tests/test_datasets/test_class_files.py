"""Users' class tables and taxonomies, as spreadsheets save them."""

import csv

import pytest

from sa_datasets import SceneAdaptError
from sa_datasets.spreadsheets import read_csv, write_csv
from sa_datasets.taxonomies import (
    CLASS_TABLES,
    IGNORE,
    Taxonomy,
    class_table,
    load_taxonomy,
    lookup_table,
    read_class_colours,
    read_class_table,
    training_taxonomy,
    write_class_table,
)

CLEAN = "id,name,r,g,b,concept\n0,street,1,2,3,road\n1,café,4,5,6,\n2,traffic,7,8,9,car + bus\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "classes.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("id,name,r,g,b,concept", "ID,Class Name,Red,Green,Blue,Concept"),
        CLEAN.replace("road", "Road").replace("car + bus", '"Car, BUS"'),
        CLEAN.replace("\n", "\n,,,,,\n\n"),
        "Harbour classes,,,,,\nName,Harbour\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n2,", "\n2.0,"),
        "name,concept,colour\nstreet,road,#010203\ncafé,,4 5 6\ntraffic,car;bus,070809\n",
    ],
)
def test_spreadsheet_habits_change_nothing(saved, text):
    assert read_class_table(saved(text)) == read_class_table(saved(CLEAN))


def test_concepts_place_a_users_classes(saved):
    table = read_class_table(saved(CLEAN))
    assert table.names == ("street", "café", "traffic")
    assert table.colours.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert lookup_table(table, load_taxonomy("carla13"))[:3].tolist() == [7, IGNORE, 10]
    assert lookup_table(table, load_taxonomy("cityscapes19"))[:3].tolist() == [0, IGNORE, IGNORE]
    assert training_taxonomy([table]).names == table.names


def test_sparse_ids_are_kept_and_gaps_are_not_trained(saved):
    path = saved(
        "id,name,hex\n7,quay,#ff0000\n0,Unlabelled,\n3,ship,\n7,quay,#800000\n255,void,#ffffff"
    )
    table = read_class_table(path)
    assert table.ids == (0, 3, 7)
    assert read_class_colours(path) == {(255, 0, 0): 7, (128, 0, 0): 7, (255, 255, 255): IGNORE}
    for taxonomy in (training_taxonomy([table]), training_taxonomy([table], path)):
        assert taxonomy.names == ("ship", "quay")
        assert lookup_table(table, taxonomy)[[0, 1, 3, 7]].tolist() == [IGNORE, IGNORE, 0, 1]


def test_a_users_taxonomy_needs_only_names_and_the_narrower_class_wins(saved):
    taxonomy = load_taxonomy(saved("name\nVehicle\nBus\nroad\nlane marking\n"))
    carla = lookup_table(class_table("carla_29"), taxonomy)
    assert carla[[14, 16, 1, 24, 11]].tolist() == [0, 1, 2, 3, IGNORE]
    assert lookup_table(class_table("cityscapes"), taxonomy)[7] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("0,road\n1,car\n", "no header with a 'name' column"),
        ("id,name\n", "lists no class"),
        ("id,name\n0,a\n0,b\n", "line 3: the id 0 already belongs to 'a'"),
        ("id,name\n0,a\n1,A\n", "line 3: 'A' is listed twice"),
        ("id,name\n0,a\n,b\n", "line 3: the id is ''"),
        ("id,name\n1.5,a\n", "the id is '1.5'"),
        ("id,name\n1.000,a\n", "the id is '1.000'"),
        ("id,name\n300,a\n", "from 0 to 255"),
        ("id,name\n255,road\n", "means 'ignore'"),
        ("code,name\n1,a\n2,b\n", "'code' might hold the ids"),
        ("id,name\n0,\n", "no name"),
        ("name,r,g,b\na,1,2,\n", "the blue value is ''"),
        ("name,colour\na,red\n", "'red' is no colour"),
        ("name,concept\na,vehicel\n", "line 2: Unknown concept 'vehicel'. Did you mean 'vehicle'"),
        ("name,concept\na,car,bus\n", "more cells than the header"),
        ("name,concept,mostly\na,car,bus\n", "no part of"),
        ("name,role\na,odd\n", "Unknown role"),
        ("name,class\na,b\n", "both give the name"),
        ("name,concept\na,car+bus\nb,bus+train\n", "'a' and 'b' both hold bus"),
        pytest.param("name\n" + "a\n" * 256, "at most 255 classes", id="too many"),
        pytest.param("name\n" + "a\n" * 500_000, "is over 1,000,000 bytes", id="too large"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(saved, text, message):
    with pytest.raises(SceneAdaptError, match=f"classes.csv.*{message}"):
        load_taxonomy(saved(text))


def test_other_faults(saved):
    with pytest.raises(SceneAdaptError, match='Save it as "CSV UTF-8"'):
        read_class_table(saved(CLEAN, "cp1252"))
    with pytest.raises(SceneAdaptError, match="cannot tell them apart"):
        read_class_colours(saved("name,hex\na,#000000\nb,#000000\n"))
    with pytest.raises(SceneAdaptError, match="no file"):
        load_taxonomy("missing.csv")


@pytest.mark.parametrize("name", CLASS_TABLES)
def test_written_tables_read_back(tmp_path, name):
    write_class_table(tmp_path / "table.csv", class_table(name))
    assert read_class_table(tmp_path / "table.csv").classes == class_table(name).classes


def test_text_never_becomes_a_formula(tmp_path):
    path, names = tmp_path / "out.csv", ["=1+1", "+a", "-b", "@c", "'=d", "it's"]
    write_csv(path, ["name", "score"], [[name, -0.5] for name in names])
    with path.open(newline="") as file:
        cells = list(csv.reader(file))[1:]
    assert cells == [[text, "-0.5"] for text in ("'=1+1", "'+a", "'-b", "'@c", "''=d", "it's")]
    assert [row["name"] for row in read_csv(path, {"name": []}, "name")] == names
    write_class_table(path, Taxonomy.from_names("own", names))
    assert read_class_table(path).names == tuple(names)
