"""sa-convert: one worker against two, memory on large frames, and Datumaro as a peer.

    python tools/benchmarks/convert.py [--samples FOLDER] [--datumaro PYTHON]

FOLDER holds gta5/ and mapillary_v1.2/ in their own layouts; without it, frames are generated.
PYTHON is the interpreter of an environment with Datumaro. Each run is a process of its own, timed
after its imports. Needs Linux, for the peak memory.
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from itertools import cycle
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from sa_datasets.taxonomies import class_table

MEASURE = """
import re, sys, time
{imports}
start = time.perf_counter()
{work}
seconds = time.perf_counter() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
OURS = MEASURE.format(
    imports="import h5py, sa_datasets.conversion.converter\nfrom sa_tools.convert import main",
    work="main(sys.argv[1:], standalone_mode=False)",
)
DATUMARO = MEASURE.format(
    imports="import datumaro",
    work="datumaro.Dataset.import_from(sys.argv[1], 'cityscapes')"
    ".export(sys.argv[2], 'voc', save_media=True)",
)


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


def measure(python: str, script: str, *arguments: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    command = [python, "-c", script, *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(command, text=True).split()[-2:]
    return float(seconds), int(kilobytes) / 1024


@click.command(help=__doc__)
@click.option("--samples", type=click.Path(exists=True, path_type=Path))
@click.option("--datumaro", metavar="PYTHON")
@click.option("--frames", "count", default=48, help="Frames of each conversion.")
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
        print(f"Frames: {'real' if samples else 'generated'}.\n")
        print("| Source | Frames | 1 worker, ms a frame | 2 workers | Gain | Peak MB, 1 worker |")
        print("|---|---|---|---|---|---|")
        fastest = {}
        for title, format_name, source, number in cases:
            arguments = [format_name, root / source, "--out", root / "out", "--workers"]
            runs = []
            for workers in (1, 2):
                runs.append(measure(sys.executable, OURS, *arguments, workers))
                shutil.rmtree(root / "out")
            (one, memory), (two, _) = runs
            fastest[source] = two
            times = f"{1000 * one / number:.0f} | {1000 * two / number:.0f} | {one / two:.2f}x"
            print(f"| {title} | {number} | {times} | {memory:.0f} |")
        if datumaro:
            seconds, memory = measure(datumaro, DATUMARO, root / "city", root / "voc")
            print(
                f"| Datumaro, Cityscapes to VOC | {count} | {1000 * seconds / count:.0f} ", end=""
            )
            print(f"| | | {memory:.0f} |\n")
            print(
                f"On two cores sa-convert is {seconds / fastest['city']:.1f}x as fast as Datumaro."
            )


if __name__ == "__main__":
    main()
