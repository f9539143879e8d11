import json

import numpy as np
import pytest

from sa_datasets import IGNORE, SceneAdaptError, open_dataset
from sa_datasets.conversion import convert
from tests.test_datasets.conversion import downloads
from tests.test_datasets.conversion.downloads import blocks, photo, save
from tests.test_datasets.conversion.messes import pack
from tests.test_datasets.conversion.test_adapters import assert_holds

TABLE = "id,name,r,g,b\n0,road,128,64,128\n1,car,0,0,142\n5,sky,70,130,180\n"
COLOURS = np.array([(128, 64, 128), (0, 0, 142), *[(9, 9, 9)] * 3, (70, 130, 180)], np.uint8)
LABELS = {name: blocks([0, 1, 5], seed) for seed, name in enumerate(["a", "b"])}
SHUFFLED = np.array([2, 0, 0, 0, 0, 1], np.uint8)

ENCODINGS = {
    "ids": save,
    "16 bits": lambda path, label: save(path, label.astype(np.uint16)),
    "grey as RGB": lambda path, label: save(path, np.dstack([label] * 3)),
    "colours": lambda path, label: save(path, COLOURS[label]),
    "RGBA": lambda path, label: save(path, np.dstack([COLOURS[label], 0 * label + 255])),
    "palette of ids": lambda path, label: save(path, label, photo()[0, :6]),
    "palette left black": lambda path, label: save(path, label, np.zeros((6, 3))),
    "palette of colours": lambda path, label: save(path, SHUFFLED[label], COLOURS[[1, 5, 0]]),
}


def lay_out(root, image="images/{}.png", mask="masks/{}.png", encode=save, table=TABLE):
    for seed, (name, label) in enumerate(LABELS.items()):
        save(root / image.format(name), photo(seed))
        encode(root / mask.format(name), label)
    (root / "classes.csv").write_bytes(table.encode())


def converted(root, **options):
    report = convert("folder", root, **options)
    assert report.failures == []
    return open_dataset(report.folder)


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_masks_in_any_encoding(encode, root):
    lay_out(root, encode=encode)
    assert_holds(converted(root), LABELS)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("{}.jpg", "labels/{}.png"),
        ("{}.jpg", "{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("fotos/{}.jpg", "Labels/{}_L.bmp"),
        ("images/{}.jpg", "masks/{}.jpg.png"),
        ("fotos/{}.jpg", "máscaras/{}.png"),
    ],
)
def test_masks_in_any_usual_place(image, mask, root):
    lay_out(root, image, mask)
    assert_holds(converted(root), LABELS)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}/x.png", "labels/{}/x.png"),
        ("{}/img/x.png", "{}/gt/x.png"),
        ("{}/x.png", "{}_labels/x.png"),
    ],
)
def test_folders_name_the_official_splits(image, mask, root):
    for split, name in [("train", "a"), ("val", "b")]:
        lay_out(
            root, image.format(split), mask.format(split), lambda p, _, n=name: save(p, LABELS[n])
        )
    save(root / image.format("test"), photo())
    dataset = converted(root)
    assert_holds(dataset, {"train/x": LABELS["a"], "val/x": LABELS["b"], "test/x": None})
    assert dataset.index.official_split.tolist() == ["test", "train", "val"]


@pytest.mark.parametrize("inside", [True, False])
def test_the_user_can_name_the_masks_folder(inside, root):
    lay_out(root, mask="second pass/{}.png" if inside else "../second pass/{}.png")
    save(root / "masks/a.png", blocks([1]))
    labels = "second pass" if inside else str(root.with_name("second pass"))
    assert_holds(converted(root, labels=labels), LABELS)


def test_the_masks_folder_may_have_the_name_of_the_images_folder(root):
    lay_out(root, "rgb/train/{}.png", "truth/train/{}.png")
    options = {"labels": str(root / "truth/train"), "classes": root / "classes.csv"}
    assert_holds(converted(root / "rgb/train", **options), LABELS)


def test_uncompressed_files_are_not_copies_for_their_size(root):
    for seed, day in enumerate(["monday", "tuesday"]):
        for name in "ab":
            save(root / day / f"frames/{name}.bmp", photo(seed * (name == "a")))
    report = convert("folder", root / "monday/frames", root / "tuesday/frames")
    assert report.frames == 1
    assert ["names the same frame" in entry.cause for entry in report.failures] == [True]

    for day in ("monday", "tuesday"):  # only the first is the copy of a folder beside it
        pack(root / f"monday/{day}.zip", root / day, [root / day / "frames/a.bmp"])
    keys = converted(root / "monday").index.key.tolist()
    assert [key.rpartition("/")[2] for key in keys] == ["a", "b", "a"]
    assert keys[2].startswith("tuesday")


def test_images_alone_need_no_class_table(root):
    save(root / "a.png", photo())
    (root / "classes.csv").write_text("id,name\n")  # as an unlabelled dataset's export has it
    assert_holds(converted(root), {"a": None})


def test_depth_maps_are_no_images(root):
    lay_out(root)
    save(root / "depth/a.png", photo())
    assert_holds(converted(root), LABELS)


@pytest.mark.parametrize(("white", "palette"), [(255, None), (1, [[0] * 3, [255] * 3])])
def test_white_is_a_class_only_if_the_table_says_so(white, palette, root):
    lay_out(root, encode=lambda path, label: save(path, label.clip(max=1) * white, palette))
    with pytest.raises(SceneAdaptError, match="only 0 and 255"):
        convert("folder", root)
    (root / "classes.csv").write_text("name,colour\nroad,#000000\ncar,#ffffff")
    assert_holds(converted(root), {name: label.clip(max=1) for name, label in LABELS.items()})


def test_a_table_from_a_spreadsheet(root):
    table = "\ufeffClasses;;;;\r\n\r\n" + TABLE.upper().replace(",", ";").replace(
        "\n", "\r\n;;;;\r\n"
    )
    lay_out(root, encode=ENCODINGS["colours"], table=table)
    assert_holds(converted(root), LABELS)


def test_a_shipped_taxonomy_serves_as_the_table(root):
    lay_out(root)
    assert converted(root, classes="cityscapes19").classes[5] == "pole"


def test_255_is_ignored_but_a_gap_in_the_table_is_unknown(root):
    lay_out(root)
    save(root / "masks/a.png", blocks([0, IGNORE]))
    save(root / "masks/b.png", blocks([0, 3]))
    report = convert("folder", root)
    assert "unknown label value 3" in report.failures[0].cause
    assert_holds(open_dataset(report.folder), {"a": blocks([0, IGNORE])})


def test_an_image_without_its_mask_is_kept_only_on_request(root):
    lay_out(root)
    save(root / "images/c.png", photo())
    assert "without its label" in convert("folder", root, out="strict").failures[0].cause
    assert_holds(converted(root, keep_unlabelled=True), {**LABELS, "c": None})


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"mask": "masks/{}.jpg"}, "Save masks as PNG"),
        ({"image": "{}.jpg", "mask": "{}_mask.jpg"}, "Save masks as PNG"),
        ({"mask": "masks/other {}.png"}, "Name them alike"),
        (
            {"encode": ENCODINGS["colours"], "table": "name\nroad\ncar"},
            "Add the columns r, g and b",
        ),
    ],
)
def test_unreadable_masks_are_explained(layout, message, root):
    lay_out(root, **layout)
    with pytest.raises(SceneAdaptError, match=message):
        convert("folder", root)


def test_masks_are_never_taken_for_images(root):
    downloads.carla_palette(root)
    with pytest.raises(SceneAdaptError, match=r"--classes(.|\n)*looks like carla"):
        convert("folder", root)


@pytest.mark.parametrize(
    ("names", "options", "times"),
    [
        (["f9", "f10", "f11"], {}, [0, 1, 2]),
        (["2024-05-01 23.59", "2024-05-02 00.01", "2024-05-02 00.02"], {}, [0, 1, 2]),
        (["f9", "f10", "f11"], {"sequence": False}, []),
        (["ash", "birch", "cedar"], {}, []),
        (["ash", "birch", "cedar"], {"sequence": True}, [0, 1, 2]),
        (["ash", "birch", "cedar"], {"fixed_camera": True}, [0, 1, 2]),
    ],
)
def test_numbered_frames_follow_in_time(names, options, times, root):
    for seed, name in enumerate(names):
        save(root / f"{name}.jpg", photo(seed))
    index = converted(root, **options).index
    assert (index.key.tolist(), index.time.dropna().tolist()) == (names, times)


def save_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def save_labelme(root, name, *shapes):
    save(root / f"{name}.jpg", photo())
    shapes = [
        {"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes
    ]
    save_json(root / f"{name}.json", {"shapes": shapes, "imageHeight": 32, "imageWidth": 48})


def test_labelme_shapes_cover_the_pixels_whose_centres_they_hold(root):
    save_labelme(
        root,
        "a",
        ("road", "polygon", [[-5, -5], [45.2, -5], [-5, 45.2]]),
        ("Car", "rectangle", [[20, 12], [10, 2]]),
        ("__ignore__", "circle", [[5, 20], [8, 20]]),
        ("kerb", "line", [[0, 0], [9, 9]]),
    )
    rows, columns = np.mgrid[:32, :48] + 0.5
    label = np.where(rows + columns < 40.2, 1, IGNORE)
    label[2:12, 10:20] = 0
    label[np.hypot(columns - 5, rows - 20) < 3] = IGNORE
    assert_holds(dataset := converted(root), {"a": label})
    assert tuple(dataset.classes) == ("Car", "road")


@pytest.mark.parametrize("apart", [False, True])
def test_labelme_files_find_their_images_among_namesakes(apart, root):
    keys = ["cam_1/img_1", "cam_1/img_2", "cam_2/img_1", "cam_2/img_2"]
    for rows, key in enumerate(keys, 1):
        save_labelme(root, key, ("car", "rectangle", [[0, 0], [48, rows]]))
        if apart:
            (root / "labels" / key).parent.mkdir(parents=True, exist_ok=True)
            (root / f"{key}.json").rename(root / f"labels/{key}.json")
    dataset = converted(root)
    assert dataset.index.key.tolist() == keys
    assert dataset.class_counts[:, 0].tolist() == [48, 96, 144, 192]


def test_a_labelme_file_never_labels_a_namesake_of_its_lost_image(root):
    for key in ("day/a", "day/b"):
        save_labelme(root, key, ("car", "rectangle", [[0, 0], [48, 8]]))
    (root / "day/b.jpg").unlink()
    save(root / "night/b.jpg", photo(1))
    report = convert("folder", root)
    assert (report.frames, report.labelled) == (2, 1)
    assert [entry.cause for entry in report.failures] == ["is a label without its image"]


def test_a_table_gives_polygons_their_ids_and_a_background(root):
    save_labelme(root, "a", ("Car", "rectangle", [[0, 0], [48, 8]]))
    save_labelme(root, "b", ("cat", "rectangle", [[0, 0], [48, 8]]))
    save_labelme(root, "c")
    (root / "c.json").write_text('{"shapes": [')
    (root / "classes.csv").write_text("id,name\n0,background\n7,car")
    report = convert("folder", root)
    assert [entry.cause[:19] for entry in report.failures] == [
        "has the unknown cla",
        "is not valid JSON (",
    ]
    assert_holds(
        open_dataset(report.folder), {"a": np.repeat([7, 0], [8 * 48, 24 * 48]).reshape(32, 48)}
    )


@pytest.mark.parametrize("counts", [[66, 4, 28, 4, 1434], "R24l00n[1"])
def test_coco_polygons_and_run_lengths(counts, root):
    for split in ("train", "val"):
        save(root / f"{split}2017/a.jpg", photo())
        shapes = [(3, {"counts": counts}), (1, [[0, 0, 48, 0, 48, 16, 0, 16]])][split == "val" :]
        content = {
            "images": [{"id": 4, "file_name": "a.jpg", "height": 32, "width": 48}],
            "categories": [{"id": 1, "name": "sky"}, {"id": 3, "name": "bird"}],
            "annotations": [
                {"image_id": 4, "category_id": c, "segmentation": s} for c, s in shapes
            ],
        }
        save_json(root / f"annotations/instances_{split}2017.json", content)
    sky = np.full((32, 48), IGNORE)
    sky[:16] = 1
    with_bird = sky.copy()
    with_bird[2:6, 2:4] = 3
    assert_holds(dataset := converted(root), {"train2017/a": with_bird, "val2017/a": sky})
    assert (dataset.info.classes.ids, dataset.classes[3]) == ((1, 3), "bird")
