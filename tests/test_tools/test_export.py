"""sa-export for datasets, read back by the tools that it is meant for."""

import csv
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sa_datasets import DatasetInfo, open_dataset, write_dataset
from sa_datasets.export.png import file_names
from sa_datasets.manifest import shard_path
from sa_datasets.taxonomies import CLASS_TABLES, Taxonomy, class_table, read_class_table
from sa_tools import export
from tests.generated import CAR, ROAD, info, street, streets
from tests.test_tools import test_inspect
from tests.test_tools.test_inspect import painted

run = partial(test_inspect.run, command=export)
OUT = Path("out")


def png(name, *options, status=0):
    return run(name, "--format", "png", "--out", OUT, *options, status=status)


def cityscapes(name, *options):
    return run(name, "--format", "cityscapes", "--out", OUT, *options)


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def listed():
    with (OUT / "samples.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def files(folder=OUT):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_png_folders_hold_what_training_would_read(data_root):
    streets(data_root / "town", 10)
    assert "6 train, 2 val, 2 test" in png("town", "--taxonomy", "carla13").stdout
    for part in ("train", "val", "test"):
        dataset = open_dataset("town", part, "carla13")
        assert len(list((OUT / "images" / part).iterdir())) == len(dataset)
        for sample in dataset:
            name = f"{part}/{sample.key}.png"
            np.testing.assert_array_equal(pixels(OUT / "images" / name), sample.image)
            np.testing.assert_array_equal(pixels(OUT / "labels" / name), sample.label)
    assert read_class_table(OUT / "classes.csv").classes == dataset.taxonomy.classes
    assert json.loads((OUT / "metainfo.json").read_text())["classes"] == dataset.classes


def test_one_part_and_selectors(data_root):
    streets(data_root / "town", 10)
    png("town:count=3", "--split", "train")
    expected = open_dataset("town:count=3", "train").index["key"]
    assert [(row["key"], row["part"]) for row in listed()] == [(key, "train") for key in expected]


def test_unlabelled_images_stand_apart_from_labelled_ones(data_root):
    write_dataset(data_root / "town", info(), [street(0), replace(street(1), label=None)])
    png("town", "--split", "all")
    names = [row["image"] for row in listed()]
    assert names == ["images/all/000000.png", "images/all_unlabelled/000001.png"]
    assert len(files(OUT / "labels")) == 1


@pytest.mark.parametrize("layout", [png, cityscapes])
def test_odd_keys_stay_inside_and_apart(data_root, tmp_path, layout):
    keys = ["../../up", "/a/b", "a/b", "a_b", "A_B", "a\\b", "..", "nul", "é" * 300, "c:d e*"]
    write_dataset(data_root / "odd", info(), [street(n, key=key) for n, key in enumerate(keys)])
    layout("odd", "--split", "all")
    assert {path.name for path in tmp_path.iterdir()} == {"data", "out"}
    assert len({row["image"].casefold() for row in listed()}) == len(keys)
    for number, row in enumerate(listed()):
        assert row["key"] == keys[number]
        np.testing.assert_array_equal(pixels(OUT / row["image"]), street(number).image)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("aA./\\_~é:e\u0301 ", max_size=3) | st.text(), unique=True))
def test_file_names_are_safe_and_distinct(keys):
    names = file_names(keys)
    assert len({name.casefold() for name in names}) == len(keys)
    for name in names:
        assert 0 < len(name.encode()) < 200
        assert not name.startswith(".")
        assert set(name).isdisjoint('/\\:*?"<>|\0')


def test_only_an_export_is_replaced_and_only_when_asked(data_root):
    streets(data_root / "town", 5)
    png("town")
    (OUT / "notes.txt").write_text("mine")
    before = files()
    assert "--overwrite" in png("town", status=1).stderr
    assert files() == before
    cityscapes("town", "--overwrite")
    assert not (OUT / "images").exists()
    assert (OUT / "notes.txt").read_text() == "mine"

    before = files(data_root)
    refused = run("town", "--format", "png", "--out", data_root / "town", "--overwrite", status=1)
    assert "not an earlier export" in refused.stderr
    assert files(data_root) == before


def test_a_failed_export_leaves_things_as_they_were(data_root):
    folder = streets(data_root / "town", 8)
    png("town")
    before = files()
    with h5py.File(shard_path(folder, 1)) as shard:
        _, tile = shard["images"].id.read_direct_chunk((0, 0, 0, 0))
    data = bytearray(shard_path(folder, 1).read_bytes())
    data[data.index(tile) + len(tile) // 2] ^= 1
    shard_path(folder, 1).write_bytes(data)
    assert "damaged" in png("town", "--overwrite", status=1).stderr
    assert files() == before
    run("town", "--format", "png", "--out", "new", status=1)
    assert not Path("new").exists()


@pytest.mark.parametrize("layout", [png, cityscapes])
def test_a_dataset_without_classes(data_root, layout):
    video = DatasetInfo("video", Taxonomy.from_names("video", []), "video")
    write_dataset(data_root / "video", video, [replace(street(0), label=None)])
    layout("video")
    np.testing.assert_array_equal(pixels(OUT / listed()[0]["image"]), street(0).image)


def test_labels_that_would_all_be_empty_are_refused(data_root):
    own = DatasetInfo("folder", Taxonomy.from_names("own", ["crane"]), "own")
    write_dataset(data_root / "own", own, [painted(0, [0] * 10)])
    assert "'concept' column" in png("own", "--taxonomy", "carla13", status=1).stderr


@pytest.mark.parametrize("table", CLASS_TABLES)
def test_cityscapes_ids_score_as_the_dataset_does(data_root, table):
    from cityscapesscripts.helpers.labels import id2label

    values = np.array([[*class_table(table).ids, 255]], np.uint8)
    sample = replace(street(0, *values.shape), label=values)
    write_dataset(data_root / "town", info(table), [sample])
    cityscapes("town", "--split", "all")
    stem = OUT / "gtFine/all/town/town_000000_000000_gtFine"
    ids, expected = pixels(f"{stem}_labelIds.png"), open_dataset("town", None, "cityscapes19")[0]
    assert [id2label[value].trainId for value in ids[0]] == expected.label[0].tolist()
    np.testing.assert_array_equal(pixels(f"{stem}_labelTrainIds.png"), expected.label)
    if table in ("cityscapes", "kitti", "gta5"):
        assert ids[0, :34].tolist() == list(range(34))


def test_torchvision_reads_the_cityscapes_layout(data_root):
    from torchvision.datasets import Cityscapes

    instances = np.repeat(np.array([5, 0, 70000, 9] + [0] * 6, np.uint32)[:, None], 10, axis=1)
    val = painted(0, [CAR] * 3 + [ROAD] * 7, instances=instances, official_split="val")
    samples = [
        replace(val, key="val/ulm/ulm_000003_000019"),
        replace(street(1, key="bonn_000001_000019", official_split="test"), label=None),
    ]
    write_dataset(data_root / "town", info(), samples)
    cityscapes("town")
    dataset = Cityscapes(OUT, "val", target_type=["semantic", "instance", "color"])
    image, (semantic, instance, colour) = dataset[0]
    assert Path(dataset.images[0]).name == "ulm_000003_000019_leftImg8bit.png"
    np.testing.assert_array_equal(image, val.image)
    np.testing.assert_array_equal(semantic, val.label)
    assert np.array(instance)[:4, 0].tolist() == [26000, 26, 26001, ROAD]
    assert colour.getpixel((0, 0)) == (0, 0, 142)
    assert not np.any(Cityscapes(OUT, "test", target_type="semantic")[0][1])


def test_cityscapesscripts_scores_the_cityscapes_layout(data_root, monkeypatch):
    from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as scripts

    # CARLA's road, road line and car, under keys that the scripts could not parse.
    frames = [painted(n, [1] * 4 + [24] * 2 + [14] * 4, key=f"a_b/{n}") for n in range(10)]
    write_dataset(data_root / "A_1", info("carla_29"), frames)
    cityscapes("A_1")
    truths = sorted(map(str, OUT.glob("gtFine/val/*/*_gtFine_labelIds.png")))
    (OUT / "results").mkdir()
    for truth in truths:
        prediction = painted(0, [ROAD] * 8 + [CAR] * 2).label
        Image.fromarray(prediction).save(OUT / "results" / Path(truth).name)
    monkeypatch.setattr(np, "in1d", np.isin, raising=False)  # the scripts predate its removal
    options = {"predictionPath": "out/results", "predictionWalk": None, "quiet": True}
    for name, value in {**options, "exportFile": "out/scores.json"}.items():
        monkeypatch.setattr(scripts.args, name, value)
    predictions = [scripts.getPrediction(scripts.args, truth) for truth in truths]
    scores = scripts.evaluateImgLists(predictions, truths, scripts.args)["classScores"]
    assert (len(truths), scores["road"], scores["car"]) == (2, 0.75, 0.5)


def test_onnx_refuses_dataset_options_and_existing_files():
    onnx = ["run", "--format", "onnx", "--out", "model.onnx"]
    assert "for datasets" in run(*onnx, "--split", "val", status=2).stderr
    Path("model.onnx").write_text("mine")
    assert "--overwrite" in run(*onnx, status=1).stderr
