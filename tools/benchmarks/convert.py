"""sa-convert: one worker against two, memory on large frames, and Datumaro as a peer.

    python tools/benchmarks/convert.py [--samples FOLDER] [--datumaro PYTHON]

FOLDER holds gta5/ and mapillary_v1.2/ in their own layouts; without it, frames are generated.
PYTHON is the interpreter of an environment with Datumaro. Each run is a process of its own, timed
after its imports.
"""

import shutil
import tempfile
import zipfile
from itertools import cycle
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image
from timing import Cost, command, in_fresh_process, ms, print_table

from sa_datasets.taxonomies import class_table

IMPORTS = "import h5py, sa_datasets.conversion.converter"
DATUMARO = (
    "datumaro.Dataset.import_from(sys.argv[1], 'cityscapes')"
    ".export(sys.argv[2], 'voc', save_media=True)"
)
ROUNDS = 3


def generated(seed: int, width: int, height: int) -> tuple[Image.Image, Image.Image]:
    random = np.random.default_rng(seed)
    shapes = cv2.resize(random.random((12, 24, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
    image = (shapes * 200 + random.normal(20, 1.5, shapes.shape)).clip(0, 255).astype(np.uint8)
    label = (shapes[..., 0].clip(0, 1) * 3).astype(np.uint8) + 7
    return Image.fromarray(image), Image.fromarray(label)


def street_frames(samples: Path | None) -> list[tuple[Image.Image, np.ndarray]]:
    """At Cityscapes' size, and in its ids."""
    if samples:
        files = sorted(samples.glob("gta5/images/*.png"))
        pairs = [(Image.open(f), Image.open(samples / "gta5/labels" / f.name)) for f in files]
    else:
        pairs = [generated(seed, 2048, 1024) for seed in range(3)]
    size, nearest = (2048, 1024), Image.Resampling.NEAREST
    return [(a.resize(size), np.asarray(b.resize(size, nearest)).clip(max=33)) for a, b in pairs]


def lay_out_cityscapes(root: Path, frames: list, count: int) -> None:
    """With instance ids too, which Datumaro reads in place of the labels."""
    images, labels = root / "leftImg8bit/train/city", root / "gtFine/train/city"
    images.mkdir(parents=True)
    labels.mkdir(parents=True)

    def paths(number: int) -> list[Path]:
        name = f"city_{number:06d}_000019"
        kinds = (labels / f"{name}_gtFine_{kind}Ids.png" for kind in ("label", "instance"))
        return [images / f"{name}_leftImg8bit.png", *kinds]

    for number, (image, label) in enumerate(frames):
        pictures = image, Image.fromarray(label), Image.fromarray(label.astype(np.uint16))
        for picture, path in zip(pictures, paths(number), strict=True):
            picture.save(path)
    for number in range(len(frames), count):
        for copy, original in zip(paths(number), paths(number % len(frames)), strict=True):
            copy.hardlink_to(original)


def lay_out_mapillary(root: Path, samples: Path | None, count: int) -> None:
    if samples:
        images = sorted(samples.glob("mapillary_v1.2/*/images/*.jpg"))
        pairs = [(path, path.parents[1] / "labels" / f"{path.stem}.png") for path in images]
    else:
        pairs = [(root.with_suffix(".jpg"), root.with_suffix(".png"))]
        for picture, path in zip(generated(0, 1152, 864), pairs[0], strict=True):
            picture.resize((4608, 3456), Image.Resampling.NEAREST).save(path)
    for number, pair in zip(range(count), cycle(pairs)):
        for folder, path in zip(("images", "labels"), pair, strict=True):
            (root / "training" / folder).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, root / "training" / folder / f"{number:022d}{path.suffix}")


def record_mss(root: Path, frames: list, count: int) -> None:
    root.mkdir()
    colours = class_table("mss").colours
    for side, name in enumerate(["RGB", "Semantica"]):
        path = root / f"SecuenciaCoche_{name}.avi"
        video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"XVID"), 20, (640, 480))
        image, label = frames[0]
        whole = (colours[label % len(colours)] if side else np.asarray(image))[::2, ::2, ::-1]
        for number in range(count):
            video.write(np.ascontiguousarray(whole[-480:, number % 384 :][:, :640]))
        video.release()


def best_costs(format_name: str, source: Path) -> list[Cost]:
    """With one worker and with two, which take turns."""
    out = source.with_name("out")

    def cost(workers: int) -> Cost:
        shutil.rmtree(out, ignore_errors=True)
        arguments = format_name, source, "--out", out, "--workers", workers
        return command("convert", *arguments, setup=IMPORTS)

    return list(map(min, zip(*((cost(1), cost(2)) for _ in range(ROUNDS)), strict=True)))


@click.command(help=__doc__)
@click.option("--samples", type=click.Path(exists=True, path_type=Path))
@click.option("--datumaro", metavar="PYTHON")
@click.option("--frames", "count", default=144, help="Frames of each conversion.")
def main(samples: Path | None, datumaro: str | None, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root, frames = Path(scratch), street_frames(samples)
        lay_out_cityscapes(root / "city", frames, count)
        with zipfile.ZipFile(root / "city.zip", "w") as archive:
            for path in (root / "city").rglob("*.png"):
                archive.write(path, path.relative_to(root))
        lay_out_mapillary(root / "vistas", samples, count // 4)
        record_mss(root / "mss", frames, count)
        cases = [
            ("Cityscapes layout, 2048x1024", "cityscapes", "city", count),
            ("The same from a zip file", "cityscapes", "city.zip", count),
            ("Mapillary, up to 16 megapixels", "mapillary", "vistas", count // 4),
            ("MSS videos, 640x480", "mss", "mss", count),
        ]
        rows, fastest = [], {}
        for title, format_name, source, number in cases:
            one, two = best_costs(format_name, root / source)
            fastest[source] = two.work
            times = ms(one.work / number), ms(two.work / number), f"{one.work / two.work:.2f}x"
            rows.append((title, number, *times, f"{one.megabytes:.0f} MB"))
        print_table(
            f"sa-convert on {'real' if samples else 'generated'} frames: time for each frame.",
            ["Source", "Frames", "1 worker", "2 workers", "Gain", "Peak memory, 1 worker"],
            rows,
        )
        if datumaro:
            arguments = "import datumaro", DATUMARO, root / "city"
            peer = min(
                in_fresh_process(*arguments, root / f"voc{number}", python=datumaro)
                for number in range(ROUNDS)
            )
            print(
                f"\nDatumaro, Cityscapes to VOC, takes {ms(peer.work / count)} a frame. "
                f"On two cores sa-convert is {peer.work / fastest['city']:.1f}x as fast."
            )


if __name__ == "__main__":
    main()
