import cv2
import numpy as np
import pytest
from PIL import Image

from sa_datasets import IGNORE, open_dataset
from sa_datasets.adapters.mss_colours import COLOURS, recover_ids
from sa_datasets.conversion import convert
from sa_datasets.taxonomies import class_table
from tests.test_datasets.conversion.downloads import blocks, photo, save, save_video

THIN = [5, 6, 7, 10]  # signs, poles, lights, people
FROM_CITYSCAPES = {7: 1, 8: 2, 11: 3, 12: 3, 13: 3, 17: 6, 19: 7, 20: 5, 21: 8, 22: 8, 23: 9}
FROM_CITYSCAPES |= {24: 10, 25: 10, 26: 11, 27: 11, 28: 12}


def palette(shade=0):
    shades = (COLOURS.get(number, COLOURS[3]) for number in range(13))
    return np.array([colours[shade % len(colours)] for colours in shades], np.uint8)


def street(seed):
    """Ragged trees against the sky, whose blend is the colour of a bus, and thin things."""
    random = np.random.default_rng(seed)
    label = np.repeat(np.uint8([9, 3, 2, 1]), [181, 100, 38, 161])[:, None].repeat(640, axis=1)
    leaves = cv2.resize(random.random((12, 40)), (640, 192), interpolation=cv2.INTER_CUBIC) > 0.7
    label[40:232][leaves] = 8
    for left in range(11 + seed, 600, 121):
        label[121:300, left : left + 3] = 6
        label[107:121, left - 4 : left + 7] = (5, 7)[left % 2]
        label[255:302, left + 40 : left + 49] = 10
        label[340:381, left : left + 63] = 11
    return label


def save_pair(root, labels, colours, name="Coche1"):
    save_video(root / f"Secuencia{name}_RGB.avi", [photo(0, *labels[0].shape)] * len(labels))
    save_video(root / f"secuencia{name}_Semantica.avi", colours[np.array(labels)])


def assert_meets_the_goals(root, truth, shade):
    save_pair(root, truth, palette(shade))
    convert("mss", root)
    found, truth = np.array([sample.label for sample in open_dataset("mss")]), np.array(truth)
    kept = found != IGNORE
    assert (found == truth)[kept].mean() >= 0.998
    assert kept.mean() >= 0.995
    for ours, real in zip(found, truth, strict=True):
        absent = np.bincount(real.ravel(), minlength=13) == 0
        assert np.bincount(ours.ravel(), minlength=256)[:13][absent].max() <= 30
    for number in THIN:
        assert (found[truth == number] == number).mean() >= 0.9


@pytest.mark.parametrize("shade", range(6))
def test_classes_survive_xvid_in_every_shade(shade, root):
    assert_meets_the_goals(root, [street(seed) for seed in range(2)], shade)


@pytest.mark.parametrize("shade", [0, 4])
def test_real_label_maps_survive_xvid(shade, root, samples):
    ids = np.array([FROM_CITYSCAPES.get(number, 0) for number in range(256)], np.uint8)
    paths = sorted(samples.glob("kitti_semantics/training/semantic/*.png"))
    maps = (Image.open(path).resize((640, 480), Image.Resampling.NEAREST) for path in paths)
    assert_meets_the_goals(root, [ids[np.asarray(label)] for label in maps], shade)


def test_every_listed_colour_gives_its_class():
    for number, shades in COLOURS.items():
        for colour in shades:
            assert (recover_ids(np.full((8, 8, 3), colour, np.uint8)) == number).all()


def test_the_nominal_colours_are_the_class_tables():
    table = class_table("mss")
    assert all(table.classes[number].colour == shades[0] for number, shades in COLOURS.items())


@pytest.mark.parametrize("colour", [(255, 255, 255), (200, 100, 0), (0, 255, 0)])
def test_a_foreign_colour_is_ignored_at_any_frame_size(colour):
    frame = np.full((31, 45, 3), palette()[1])
    frame[:, 24:] = colour
    ids = recover_ids(frame)
    assert (ids[:, :24] == 1).all()
    assert (ids[:, 24:] == IGNORE).all()


def test_categories_and_stride(root):
    for name in ("Coche", "AutoBus2", "Helicoptero1", "Peaton1", "Video1"):
        save_pair(root / "Videos", [blocks([1, 9])] * 5, palette(), name)
    convert("mss", root, stride=2)
    counts = open_dataset("mss").index.category.value_counts().to_dict()
    assert counts == dict.fromkeys(["car", "bus", "helicopter", "pedestrian", "fixed"], 3)
    assert open_dataset("mss:category=fixed").index.time.tolist() == [0, 0.1, 0.2]


@pytest.mark.parametrize("cars", ["", "50"])
def test_folders_give_the_category(cars, root):
    for folder in ("Fija", "pedestrian"):
        save_pair(root / folder / cars, [blocks([1, 9])], palette(), "")
    assert convert("mss", root).skipped == []
    assert open_dataset("mss").index.category.tolist() == ["fixed", "pedestrian"]


@pytest.mark.parametrize(("images", "known"), [(4, True), (9, False)])
def test_videos_of_unequal_length_give_their_common_part(images, known, root):
    save_pair(root, [blocks([1, 9])] * 3, palette())
    save_video(root / "SecuenciaCoche1_RGB.avi", [photo()] * images)
    report = convert("mss", root)
    assert (report.frames, [entry.known for entry in report.skipped]) == (3, [known])


def test_extracted_labels_in_train_ids_and_in_swapped_colours(root):
    label = blocks([1, 5, 9, 10, 11]).repeat(2, axis=0).repeat(2, axis=1)
    for name in ("Coche/Coche10", "Coche/50/a_0"):
        save(root / f"images/{name}.jpg", photo(0, 64, 96))
    save(root / "images/Coche/semantics/Coche10.jpg", palette()[label][..., ::-1], quality=95)
    (root / "labels/Coche/50").mkdir(parents=True)
    train_ids = np.array([-1, 0, 1, 2, 2, 7, 5, 6, 8, 10, 11, 13, 15])
    np.savez(root / "labels/Coche/50/a_0CS.npz", train_ids[label] + 1)
    assert convert("mss", root).frames == 2
    assert all((sample.label == label).mean() > 0.98 for sample in open_dataset("mss"))
