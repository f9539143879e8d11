"""Ways in which a download arrives. Each takes the clean folder and returns the sources."""

import re
import shutil
import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.test_datasets.conversion.downloads import blocks, save

_LABEL = re.compile(r"gt|label|seg|semantic|annot|mask|panoptic|_L\.", re.IGNORECASE)


def files_in(root):
    return sorted(path for path in root.rglob("*") if path.is_file())


def is_label(path, root):
    return bool(_LABEL.search(path.relative_to(root).as_posix().replace("10segs", "")))


def photos_in(root):
    pictures = (path for path in files_in(root) if path.suffix in (".png", ".jpg"))
    return [path for path in pictures if not is_label(path, root)]


def labels_in(root):
    return [path for path in files_in(root) if is_label(path, root)]


def pack(archive, root, paths, prefix=""):
    archive.parent.mkdir(exist_ok=True)
    if ".tar" in archive.name:
        with tarfile.open(archive, "w:gz" if archive.suffix == ".gz" else "w") as tar:
            for path in paths:
                tar.add(path, prefix + path.relative_to(root).as_posix())
    else:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
            for path in paths:
                opened.write(path, prefix + path.relative_to(root).as_posix())
    return archive


def halves(root):
    labels = labels_in(root)
    return {"first": [path for path in files_in(root) if path not in labels], "second": labels}


def clean(root):
    return [root]


def zip_with_a_random_name(root):
    return [pack(root.with_name("An_o5cmHOsS1"), root, files_in(root))]


def zips_in_a_folder(root):
    for name, paths in halves(root).items():
        pack(root.with_name("zips") / f"{name}.ZIP", root, paths)
    return [root.with_name("zips")]


def tar_and_compressed_tar(root):
    names = {"first": "first.tar", "second": "second.tar.gz"}
    return [pack(root.with_name(names[n]), root, paths, "./") for n, paths in halves(root).items()]


def unpacked_beside_its_archive(root):
    pack(root / "download.zip", root, files_in(root))
    return [root]


def each_archive_in_its_own_folder(root):
    for name, paths in halves(root).items():
        for path in paths:
            target = root / name / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
    return [root]


def deeper_with_spaces_and_accents(root):
    top = root.with_name("Mis descargas (año 2)")
    shutil.move(root, top / "versión 1" / "versión 1")
    for path in files_in(top):  # as macOS spells accents
        path.rename(path.with_name(unicodedata.normalize("NFD", path.name)))
    return [top]


def linked_with_a_loop(root):
    top = root.with_name("links")
    top.mkdir()
    try:
        for path in root.iterdir():
            (top / path.name).symlink_to(path)
        (top / "loop").symlink_to(top)
    except OSError:
        pytest.skip("this account may not make links")
    return [top]


def cluttered(root):
    for path in files_in(root):
        for clutter in (path, root / "__MACOSX" / path.relative_to(root)):
            clutter.parent.mkdir(parents=True, exist_ok=True)
            clutter.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
        path.with_name("Thumbs.db").write_bytes(b"thumbs")
        if is_label(path, root) and path.suffix == ".png":
            stem = path.stem.removesuffix("_labelIds")
            save(path.with_name(f"{stem}_labelTrainIds.png"), blocks([0, 1, 255]))
    return [root]


def cluttered_zip(root):
    return zip_with_a_random_name(*cluttered(root))


def upper_case_suffixes(root):
    for path in files_in(root):
        path.rename(path.with_suffix(path.suffix.upper()))
    return [root]


def jpeg_copies(root):
    for number, path in enumerate(p for p in photos_in(root) if p.suffix == ".png"):
        Image.open(path).save(path.with_suffix(".jpg"))
        if number % 2:
            path.unlink()
    return [root]


def grey_and_rgba(root):
    for number, path in enumerate(photos_in(root)):
        mode = "RGBA" if number % 2 and path.suffix == ".png" else "L"
        Image.fromarray(np.asarray(Image.open(path).convert(mode))).save(path)
    return [root]


MESSES = [
    clean,
    zip_with_a_random_name,
    zips_in_a_folder,
    tar_and_compressed_tar,
    unpacked_beside_its_archive,
    each_archive_in_its_own_folder,
    deeper_with_spaces_and_accents,
    linked_with_a_loop,
    cluttered,
    cluttered_zip,
    upper_case_suffixes,
    jpeg_copies,
    grey_and_rgba,
]
