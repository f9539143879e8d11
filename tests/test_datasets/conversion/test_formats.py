"""What is particular to one public dataset."""

import json

import numpy as np
import pytest
from PIL import Image

from sa_datasets import IGNORE, SceneAdaptError, open_dataset
from sa_datasets.conversion import convert
from sa_datasets.taxonomies import class_table
from tests.test_datasets.conversion import downloads
from tests.test_datasets.conversion.downloads import blocks, in_red, photo, save
from tests.test_datasets.conversion.test_adapters import assert_holds


@pytest.mark.parametrize(
    ("edition", "categories"),
    [
        (None, {"": 1, "fine": 3, "coarse": 1}),
        ("fine", {"": 1, "fine": 3}),
        ("coarse", {"": 1, "coarse": 4}),
    ],
)
def test_cityscapes_stores_each_frame_once(edition, categories, root):
    downloads.cityscapes(root)
    downloads.cityscapes(root, "Coarse")
    assert convert("cityscapes", root, edition=edition).skipped == []
    assert open_dataset("cityscapes").index.category.value_counts().to_dict() == categories


def test_cityscapes_extra_images_are_optional(root):
    downloads.cityscapes(root, "Coarse")
    next(root.glob("leftImg8bit/train_extra/*/*")).unlink()
    assert convert("cityscapes", root).skipped == []


def test_mapillary_keeps_jpeg_bytes_and_prefers_v1(root):
    downloads.mapillary(root, "v2.0", "v2.0/")
    convert("mapillary", root)
    dataset = open_dataset("mapillary")
    assert dataset.info.classes.name == "mapillary_v1.2"
    assert dataset[0].jpeg == next(root.rglob(f"{dataset[0].key}.jpg")).read_bytes()


def test_mapillary_tells_its_edition_by_the_config(root):
    downloads.mapillary(root, "v2.0")
    convert("mapillary", root)
    assert open_dataset("mapillary").info.classes.name == "mapillary_v2.0"


def test_two_synthia_sets_need_a_choice(root):
    labels = downloads.synthia_rand_cityscapes(root).labels
    downloads.synthia_al(root)
    downloads.synthia_seqs(root)
    with pytest.raises(SceneAdaptError, match=r"rand-cityscapes and seqs and al.*--edition"):
        convert("synthia", root)
    assert convert("synthia", root, edition="rand-cityscapes").skipped == []
    assert_holds(open_dataset("synthia"), labels)


def test_cvpr16_ignores_and_counts_ids_outside_its_table(root):
    downloads.synthia_cvpr16(root)
    np.savetxt(next(root.glob("GTTXT/*")), np.tile([3, -1, 77], (32, 16)), "%d")
    assert convert("synthia", root).ignored_share == pytest.approx(2 / 9)
    assert open_dataset("synthia")[2].label[0, :3].tolist() == [3, IGNORE, IGNORE]


def test_both_camvid_editions_are_twins(root):
    downloads.camvid(root)
    downloads.camvid_segnet(root)
    for edition in ("original", "segnet"):
        assert convert("camvid", root, edition=edition, out=edition).skipped == []
    assert open_dataset("original").index.moment[0] == open_dataset("segnet").index.moment[0]


def test_wilddash_goes_by_the_categories_in_its_file(root):
    labels = downloads.wilddash(root).labels
    content = json.loads((root / "panoptic.json").read_text())
    content["categories"][26]["name"] = "Auto Rickshaw"
    (root / "panoptic.json").write_text(json.dumps(content))
    save(root / "wd_both_02/images/fr0001.jpg", photo())
    assert convert("wilddash", root).skipped == []
    labels = {key: np.where(label == 26, 58, label) for key, label in labels.items()}
    assert_holds(open_dataset("wilddash"), {**labels, "fr0001": None})


def test_wilddash_needs_its_json(root):
    downloads.wilddash(root)
    (root / "panoptic.json").unlink()
    with pytest.raises(SceneAdaptError, match=r"no panoptic\.json"):
        convert("wilddash", root)


def save_drive(root, labels):
    for number, label in enumerate(labels):
        save(root / f"CameraRGB/{number}.png", photo(number))
        save(root / f"CameraSeg/{number}.png", label)


@pytest.mark.parametrize(("highest", "choices"), [(12, 3), (22, 2)])
def test_carla_asks_for_a_tag_scheme_that_it_cannot_tell(highest, choices, root):
    save_drive(root, [in_red(blocks([7, highest]))])
    with pytest.raises(SceneAdaptError) as raised:
        convert("carla", root)
    assert str(raised.value).count("--tags") == choices


@pytest.mark.parametrize(
    ("label", "table", "ids"),
    [
        (in_red(blocks([1, 24])), "carla_29", [1, 24]),
        (np.array([(0, 0, 255), (128, 64, 128)], "u1")[blocks([0, 1])], "carla_13", [7, 10]),
        (class_table("carla_23").colours[blocks([2, 13])], "carla_23", [2, 13]),
    ],
)
def test_carla_tells_a_tag_scheme_where_only_one_fits(label, table, ids, root):
    save_drive(root, [label])
    convert("carla", root, keep_bonnet=True)
    dataset = open_dataset("carla")
    assert (dataset.info.classes.name, np.unique(dataset[0].label).tolist()) == (table, ids)


@pytest.mark.parametrize(
    ("columns", "keep", "masked"), [(48, False, 1), (48, True, 0), (12, False, 0)]
)
def test_carla_ignores_the_bonnet_but_no_other_vehicle(columns, keep, masked, root):
    labels = np.full((4, 32, 48), 7, np.uint8)
    labels[:, 26:, :columns] = 10  # a bonnet, or a car that is parked in a corner
    labels[2, 16:26, 20:30] = 10  # a car just ahead
    save_drive(root, map(in_red, labels))
    convert("carla", root, tags=13, keep_bonnet=keep)
    if masked:
        labels[:, 26:] = IGNORE
    assert_holds(open_dataset("carla"), {str(number): x for number, x in enumerate(labels)})


@pytest.mark.parametrize(
    ("format_name", "folder", "frames", "labels"),
    [
        ("kitti", "kitti_semantics", 14, "training/semantic"),
        ("gta5", "gta5", 3, "labels"),
        ("mapillary", "mapillary_v2.0_crop", 1, "training/v1.2/labels"),
        ("camvid", "camvid_segnet", 11, "*annot"),
    ],
)
def test_real_ids_come_back_as_they_are(format_name, folder, frames, labels, samples):
    report = convert(format_name, samples / folder)
    assert (report.frames, report.failures) == (frames, [])
    dataset = open_dataset(format_name)
    for sample in map(dataset.read, np.flatnonzero(dataset.index.labelled)):
        [path] = (samples / folder).glob(f"{labels}/{sample.key.rpartition('/')[2]}.png")
        np.testing.assert_array_equal(sample.label, Image.open(path))


@pytest.mark.parametrize(("folder", "tags"), [("carla_tags", 13), ("carla_palette", None)])
def test_real_bonnets_are_ignored(folder, tags, samples):
    assert convert("carla", samples / folder, tags=tags).skipped == []
    label = open_dataset("carla")[0].label
    assert (label[-70:] == IGNORE).all()
    assert (label[:300] != IGNORE).all()
