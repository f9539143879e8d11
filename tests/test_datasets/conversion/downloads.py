"""A tiny download of every format, in its real layout, with what converting it must give."""

import json
from dataclasses import dataclass, field

import cv2
import numpy as np
from PIL import Image

from sa_datasets.taxonomies import class_table

HEIGHT, WIDTH = 32, 48


@dataclass
class Download:
    format: str
    table: str
    labels: dict = field(default_factory=dict)  # by key; None for an unlabelled frame
    columns: dict = field(default_factory=dict)  # of the index, for the last key
    options: dict = field(default_factory=dict)


def photo(seed=0, height=HEIGHT, width=WIDTH):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def blocks(ids, seed=0, height=HEIGHT, width=WIDTH):
    """A label of 8x8 blocks."""
    coarse = np.random.default_rng(seed).choice(list(ids), (height // 8, width // 8))
    return coarse.astype(np.uint8).repeat(8, axis=0).repeat(8, axis=1)


def save(path, pixels, palette=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if pixels.dtype == np.uint16 and pixels.ndim == 3:
        cv2.imencode(".png", pixels[..., ::-1])[1].tofile(path)
        return
    image = Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(np.asarray(palette, np.uint8).ravel())
    image.save(path, **options)


def save_video(path, frames, rate=20, codec="XVID"):
    path.parent.mkdir(parents=True, exist_ok=True)
    size = frames[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), rate, size)
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()


def in_red(label):
    return np.dstack([label, 0 * label, 0 * label])


def save_deep(path, label):
    """As SYNTHIA does: 16 bits, with instance numbers in the second channel."""
    save(path, in_red(label).astype(np.uint16) + np.array([0, 976, 0], np.uint16))


class Builder:
    def __init__(self, root, format_name, table, **options):
        self.root, self.classes = root, class_table(table)
        self.download = Download(format_name, table, options=options)

    def add(self, key, image, label=None, encoding="grey", ids=None, size=(HEIGHT, WIDTH)):
        seed = len(self.download.labels)
        save(self.root / image, photo(seed, *size))
        values = label and blocks(ids or self.classes.ids, seed, *size)
        self.download.labels[key] = values
        if label:
            path, colours = self.root / label, self.classes.colours
            path.parent.mkdir(parents=True, exist_ok=True)
            {
                "grey": lambda: save(path, values),
                "palette": lambda: save(path, values, colours),
                "colours": lambda: save(path, colours[values]),
                "red": lambda: save(path, in_red(values)),
                "deep": lambda: save_deep(path, values),
                "text": lambda: np.savetxt(path, values, "%d"),
                "npy": lambda: np.save(path, values.astype(np.int64)),
            }[encoding]()
        return values

    def done(self, **columns):
        self.download.columns = columns
        return self.download


def cityscapes(root, edition="Fine"):
    made = Builder(root, "cityscapes", "cityscapes")
    splits = ["test", "train", "train", "val"] + ["train_extra"] * (edition == "Coarse")
    for number, split in enumerate(splits):
        name = f"bad-honnef_{number:06d}_000019"
        stem = f"gt{edition}/{split}/bad-honnef/{name}_gt{edition}"
        image = f"leftImg8bit/{split}/bad-honnef/{name}_leftImg8bit.png"
        made.add(name, image, f"{stem}_labelIds.png")
        save(root / f"{stem}_color.png", photo())
        if split == "test":
            made.download.labels[name] = None
    return made.done(category=edition.lower(), official_split=split.removesuffix("_extra"))


def mapillary(root, edition="v1.2", folder=""):
    options = {"edition": edition} if folder else {}
    made = Builder(root, "mapillary", f"mapillary_{edition}", **options)
    made.add("t" * 22, f"testing/images/{'t' * 22}.jpg")
    for split, start in [("training", "_a"), ("training", "-b"), ("validation", "Cc")]:
        key = start * 11
        made.add(key, f"{split}/images/{key}.jpg", f"{split}/{folder}labels/{key}.png", "palette")
        if folder:
            save(root / f"{split}/v1.2/labels/{key}.png", blocks([1]), made.classes.colours)
    config = {"version": 1.1, "labels": [{"name": name} for name in made.classes.names]}
    (root / "config.json").write_text(json.dumps(config))
    return made.done(official_split="val")


def kitti(root, frames=3):
    made = Builder(root, "kitti", "kitti")
    made.add("testing/000000_10", "testing/image_2/000000_10.png")
    for number in range(frames):
        name, size = f"{number:06d}_10", (HEIGHT + 8 * (number % 2), WIDTH)
        files = (f"training/{folder}/{name}.png" for folder in ("image_2", "semantic"))
        made.add(f"training/{name}", *files, size=size)
        save(root / f"training/semantic_rgb/{name}.png", photo())
    return made.done(official_split="train")


def synthia_rand_cityscapes(root):
    made = Builder(root / "RAND_CITYSCAPES", "synthia", "synthia_rand_cityscapes")
    for name in ("0000000", "0000001", "0000002"):
        made.add(name, f"RGB/{name}.png", f"GT/LABELS/{name}.png", "deep")
        save(made.root / f"GT/COLOR/{name}.png", photo())
    return made.done(official_split="")


def synthia_cvpr16(root):
    made = Builder(root, "synthia", "synthia_rand_cvpr16")
    for number, label in enumerate(["GT/{}.png", "GT/{}.png", "GTTXT/{}.txt"]):
        name = f"ap_000_01-11-2015_19-20-57_00000{number}_0_Rand_2"
        made.add(name, f"RGB/{name}.png", label.format(name), ["colours", "text"][number == 2])
    return made.done()


def synthia_seqs(root):
    made = Builder(root, "synthia", "synthia_seqs")
    for package in ("SYNTHIA-SEQS-01-FOG", "SYNTHIA-SEQS-05-SPRING"):
        for view in ("Stereo_Left/Omni_F", "Stereo_Right/Omni_B"):
            files = (f"{package}/{kind}/{view}/000010.png" for kind in ("RGB", "GT/LABELS"))
            made.add(f"{package}/{view}/000010", *files, "deep")
    return made.done(sequence=package, time=2, view=view, category="spring")


def synthia_al(root):
    made = Builder(root, "synthia", "synthia_al")
    for split, name in [("train", "000101"), ("train", "000102"), ("test", "000101")]:
        drive = f"{split}/test5_10segs_weather_0_spawn_1/19-10-2018_12-47-37"
        made.add(f"{drive}/{name}", f"{drive}/RGB/{name}.png", f"{drive}/SemSeg/{name}.png", "red")
    return made.done(official_split="test", sequence=drive)


def mss_videos(root):
    download = Download("mss", "mss", columns={"category": "fixed", "time": 0.05})
    for image, label in [
        ("MSSdataset/Coche/50/calle", "MSSdataset/Coche/50/calle"),
        ("Videos/SecuenciaAutoBus", "Videos/secuenciaAutoBus"),
        ("Videos/SecuenciaVideo2", "Videos/secuenciaVideo2"),
    ]:
        labels = [blocks([1, 2, 3, 8, 9, 11], seed) for seed in range(2)]
        save_video(root / f"{image}_RGB.avi", [photo(0), photo(1)])
        save_video(root / f"{label}_Semantica.avi", class_table("mss").colours[labels])
        for number, values in enumerate(labels):
            download.labels[f"{image.partition('/')[2]}_RGB/{number:06d}"] = values
    return download


def mss_frames(root):
    made = Builder(root / "data", "mss", "mss")
    made.add(
        "Peaton/Peaton125", "images/Peaton/Peaton125.jpg", "labels/Peaton/Peaton125.jpg.npy", "npy"
    )
    for name, suffix, encoding in [("a_0", "npy", "npy"), ("a_40", "png", "colours")]:
        key = f"Helicoptero/250/{name}"
        made.add(key, f"images/{key}.jpg", f"labels/{key}.{suffix}", encoding, [1, 2, 3, 9, 12])
    return made.done(category="helicopter", sequence="Helicoptero/250/a", time=2)


def gta5(root):
    made = Builder(root, "gta5", "gta5")
    for name in ("00001", "00002", "00003"):
        made.add(name, f"images/{name}.png", f"labels/{name}.png", "palette", [0, 1, 7, 26, 34])
    return made.done()


def vkitti2(root):
    made = Builder(root, "vkitti2", "vkitti2")
    for drive, camera in [("Scene01/clone", 0), ("Scene01/clone", 1), ("Scene18/15-deg-left", 0)]:
        image = f"{drive}/frames/rgb/Camera_{camera}/rgb_00000.jpg"
        label = f"{drive}/frames/classSegmentation/Camera_{camera}/classgt_00000.png"
        made.add(f"{drive}/Camera_{camera}/rgb_00000", image, label, "colours")
    return made.done(sequence="Scene18", category="15-deg-left")


def wilddash(root):
    download = Download("wilddash", "wilddash2", columns={"official_split": "val"})
    segments = {70000: 7, 513: 26, 514: 26, 9: 38}
    annotations = []
    for seed, name in enumerate(["de0001_100000", "de0002_100000", "us0001_100000"]):
        choice = blocks(range(5), seed)
        codes = np.array([0, *segments])[choice]
        save(root / f"images/{name}.jpg", photo(seed))
        channels = [codes % 256, codes // 256 % 256, codes // 65536]
        save(root / f"panoptic/{name}.png", np.dstack(channels).astype(np.uint8))
        download.labels[name] = np.array([0, *segments.values()], np.uint8)[choice]
        info = [{"id": code, "category_id": number} for code, number in segments.items()]
        annotations.append({"file_name": f"{name}.png", "segments_info": info})
    categories = [{"id": i, "name": name} for i, name in enumerate(class_table("wilddash2").names)]
    content = {"annotations": annotations, "categories": categories[:39]}
    (root / "panoptic.json").write_text(json.dumps(content))
    (root / "random_split").mkdir()
    (root / "random_split/training.txt").write_text("de0001_100000\nde0002_100000.jpg\n")
    (root / "random_split/validation.txt").write_text("us0001_100000\n")
    return download


def semantic_drone(root):
    made = Builder(root / "training_set", "semantic-drone", "semantic_drone")
    for name in ("000", "002", "596"):
        made.add(name, f"images/{name}.jpg", f"gt/semantic/label_images/{name}.png", "colours")
        save(made.root / f"gt/bounding_box/label_images/{name}.png", photo())
    return made.done()


def camvid(root):
    made = Builder(root, "camvid", "camvid")
    for name in ("0001TP_006690", "0006R0_f00930", "Seq05VD_f00060"):
        made.add(name, f"701_StillsRaw_full/{name}.png", f"{name}_L.png", "colours")
    return made.done(sequence="Seq05VD", time=2, official_split="")


def camvid_segnet(root):
    made = Builder(root, "camvid", "camvid_segnet")
    for split, name in [
        ("train", "0001TP_006690"),
        ("test", "0001TP_008550"),
        ("val", "0016E5_07959"),
    ]:
        made.add(name, f"{split}/{name}.png", f"{split}annot/{name}.png")
    return made.done(sequence="0016E5", official_split="val")


def carla_tags(root):
    made = Builder(root, "carla", "carla_13", tags=13)
    for split, name in [("train", "9"), ("train", "10"), ("val", "9")]:
        files = (f"{split}/{folder}/{name}.png" for folder in ("CameraRGB", "CameraSeg"))
        made.add(f"{split}/{name}", *files, "red")
    return made.done(official_split="val", time=9)


def carla_palette(root):
    made = Builder(root, "carla", "carla_29")
    for name in ("00183310", "00183311", "00183312"):
        made.add(name, f"RGB/{name}.png", f"Segmentation_Images/{name}.png", "colours")
    return made.done(sequence="drive")


def folder(root):
    made = Builder(root, "folder", "camvid")
    for name in ("café 9", "café 10", "café 11"):
        made.add(name, f"images/{name}.png", f"masks/{name}.png", "colours")
    rows = [",".join(map(str, [entry.name, *entry.colour])) for entry in made.classes.classes]
    (root / "classes.csv").write_text("\n".join(["name,r,g,b", *rows]))
    made.download.table = "classes"
    return made.done(sequence="café", time=2)


def video(root):
    for name in ("day/gate.avi", "night/gate.mp4"):
        save_video(root / name, [photo()] * 7, 5, "XVID" if name.endswith("avi") else "mp4v")
    keys = [f"{time}/gate/{number:06d}" for time in ("day", "night") for number in (0, 5)]
    return Download(
        "video", "unlabelled", dict.fromkeys(keys), {"sequence": "night/gate", "time": 1}
    )


DOWNLOADS = {
    "cityscapes": cityscapes,
    "cityscapes coarse": lambda root: cityscapes(root, "Coarse"),
    "mapillary v1.2": mapillary,
    "mapillary v2.0": lambda root: mapillary(root, "v2.0", "v2.0/"),
    "kitti": kitti,
    "synthia rand-cityscapes": synthia_rand_cityscapes,
    "synthia rand-cvpr16": synthia_cvpr16,
    "synthia seqs": synthia_seqs,
    "synthia al": synthia_al,
    "mss videos": mss_videos,
    "mss frames": mss_frames,
    "gta5": gta5,
    "vkitti2": vkitti2,
    "wilddash": wilddash,
    "semantic-drone": semantic_drone,
    "camvid original": camvid,
    "camvid segnet": camvid_segnet,
    "carla tags": carla_tags,
    "carla palette": carla_palette,
    "folder": folder,
    "video": video,
}
