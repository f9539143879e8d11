import io
import json
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.conversion import convert
from tests.test_datasets.conversion import downloads
from tests.test_datasets.conversion.downloads import blocks, photo, save
from tests.test_datasets.conversion.messes import files_in, pack
from tests.test_datasets.conversion.test_adapters import assert_holds

IMAGE, LABEL = "training/image_2/000000_10.png", "training/semantic/000000_10.png"


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x10
    path.write_bytes(data)


def claim_size(path, side):
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif, "format": "JPEG", "quality": 98, "subsampling": 0}


def jpeg_with_a_hole(path):
    save(path, photo(), format="JPEG", quality=100)
    data = path.read_bytes()
    path.write_bytes(data[:-500] + data[-2:])


def dead_link(path):
    path.unlink()
    path.symlink_to("nowhere")


FAULTS = {  # the file that is spoilt, how, the file that is named, and the cause
    "empty": (IMAGE, lambda p: p.write_bytes(b""), IMAGE, "is empty"),
    "web page": (IMAGE, lambda p: p.write_text("<html>"), IMAGE, "cannot be decoded"),
    "flipped image": (IMAGE, flip_a_byte, IMAGE, "corrupt"),
    "flipped label": (LABEL, flip_a_byte, LABEL, "corrupt"),
    "jpeg with a hole": (IMAGE, jpeg_with_a_hole, IMAGE, "corrupt"),
    "cut EXIF": (IMAGE, lambda p: save(p, photo(), exif=b"Exif\0\0II*\0"), IMAGE, "corrupt"),
    "dead link": (IMAGE, dead_link, IMAGE, "cannot be read"),
    "no image": (IMAGE, lambda p: p.unlink(), LABEL, "label without its image"),
    "no label": (LABEL, lambda p: p.unlink(), IMAGE, "image without its label"),
    "sizes": (LABEL, lambda p: save(p, blocks([7], width=40)), LABEL, "40x32, not 48x32"),
    "unknown": (LABEL, lambda p: save(p, blocks([7, 99])), LABEL, "unknown label value 99"),
    "train ids": (LABEL, lambda p: save(p, blocks([0, 255])), LABEL, "unknown label value 255"),
    "wraps": (LABEL, lambda p: save(p, blocks([7]).astype("u2") + 256), LABEL, "value 263"),
    "colours": (LABEL, lambda p: save(p, photo()), LABEL, "holds colours"),
    "lossy": (LABEL, lambda p: save(p, blocks([7]), format="JPEG"), LABEL, "JPEG"),
    "sideways": (IMAGE, lambda p: save(p, photo(), **turned(6)), IMAGE, "EXIF rotation"),
    "upside down": (IMAGE, lambda p: save(p, photo(), **turned(3)), IMAGE, "EXIF rotation"),
    "large": (IMAGE, lambda p: claim_size(p, 10_001), IMAGE, "100 megapixels"),
    "huge": (LABEL, lambda p: claim_size(p, 60_000), LABEL, "100 megapixels"),
}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(("spoilt", "spoil", "named", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_bad_file_is_named_and_the_rest_converted(spoilt, spoil, named, cause, root):
    labels = downloads.kitti(root).labels
    spoil(root / spoilt)
    report = convert("kitti", root)
    del labels["training/000000_10"]
    assert_holds(open_dataset("kitti"), labels)
    [kept] = json.loads((report.folder / "notes" / "skipped.json").read_text())
    assert (kept["path"], kept["known"]) == (str(root / named), False)
    assert cause in kept["cause"]


def test_a_turned_photo_is_stored_upright_if_its_label_is(root):
    labels = downloads.kitti(root).labels
    save(root / IMAGE, np.rot90(photo()), **turned(6))
    assert convert("kitti", root).skipped == []
    assert_holds(dataset := open_dataset("kitti"), labels)
    assert np.abs(dataset[1].image.astype(int) - photo()).mean() < 3


def test_a_jpeg_with_a_few_padding_bytes_is_whole(root):
    downloads.kitti(root)
    save(root / IMAGE, photo(), format="JPEG")
    (root / IMAGE).write_bytes((root / IMAGE).read_bytes()[:-2] + bytes(20) + b"\xff\xd9")
    assert convert("kitti", root).skipped == []


def test_grey_ids_survive_a_png_optimiser(root):
    labels = downloads.kitti(root).labels
    greys, indices = np.unique(labels["training/000000_10"], return_inverse=True)
    save(root / LABEL, indices.reshape(32, 48).astype(np.uint8), greys.repeat(3))
    convert("kitti", root)
    assert_holds(open_dataset("kitti"), labels)


def test_a_stray_colour_is_never_a_class(root):
    downloads.camvid(root)
    save(root / "0001TP_006690_L.png", np.full((32, 48, 3), (128, 64, 129), np.uint8))
    [failure] = convert("camvid", root).failures
    assert "colour (128, 64, 129) in 1,536 pixels" in failure.cause


def test_two_files_for_one_frame_are_not_guessed_between(root):
    downloads.kitti(root)
    save(root / "other" / IMAGE, photo(9, width=96))
    [failure] = convert("kitti", root).failures
    assert "names the same frame" in failure.cause


@pytest.mark.parametrize(
    ("build", "files"),
    [
        (downloads.gta5, ["images/20801.png", "labels/20801.png"]),
        (downloads.camvid, ["Seq05VD_f02610.png", "Seq05VD_f02610_L.png"]),
        (downloads.camvid_segnet, ["test/Seq05VD_f02610.png", "testannot/Seq05VD_f02610.png"]),
        (
            downloads.cityscapes,
            ["leftImg8bit/train_extra/troisdorf/troisdorf_000000_000073_leftImg8bit.png"],
        ),
    ],
)
def test_known_faults_are_noted_and_no_failure(build, files, root):
    download = build(root)
    for name in files:
        save(root / name, blocks([1]))
    report = convert(download.format, root)
    assert [entry.known for entry in report.skipped] == [True]
    assert report.frames == len(download.labels)


def test_labels_that_are_all_void_are_an_error(root, data_root):
    downloads.synthia_rand_cityscapes(root)
    for path in root.rglob("LABELS/*.png"):
        Image.open(path).save(path)  # keeps the high bytes only
    with pytest.raises(SceneAdaptError, match="All 3 labels come out as void"):
        convert("synthia", root)
    assert not (data_root / "synthia").exists()


def test_no_usable_label_is_an_error_that_says_why(root, data_root):
    downloads.kitti(root)
    for path in root.rglob("semantic/*.png"):
        path.write_bytes(b"")
    with pytest.raises(SceneAdaptError, match=r"No labelled frame(.|\n)*_10.png is empty"):
        convert("kitti", root)
    assert not (data_root / "kitti").exists()


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
@pytest.mark.parametrize("kept_bytes", [1536, 3000])
def test_an_incomplete_archive_is_refused(name, kept_bytes, root, data_root):
    downloads.kitti(root)
    archive = pack(root.with_name(name), root, files_in(root))
    archive.write_bytes(archive.read_bytes()[:kept_bytes])
    with pytest.raises(SceneAdaptError, match=f"{name} is damaged or incomplete"):
        convert("kitti", archive)
    assert not (data_root / "kitti").exists()


def test_a_damaged_member_is_named_inside_its_archive(root):
    downloads.kitti(root)
    archive = pack(root.with_name("a.zip"), root, [root / IMAGE])
    flip_a_byte(archive)
    (root / IMAGE).unlink()
    [failure] = convert("kitti", root, archive).failures
    assert failure.path == f"{archive}/{IMAGE}"


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_members_are_never_written_out(name, root, tmp_path, data_root):
    downloads.kitti(root)
    archive = tmp_path / name
    members = {f"../../{path.relative_to(root).as_posix()}": path for path in files_in(root)}
    members[str(tmp_path / "escaped.png")] = root / IMAGE
    with (
        zipfile.ZipFile(archive, "w") if ".zip" in name else tarfile.open(archive, "w:gz") as opened
    ):
        for member, path in members.items():
            if ".zip" in name:
                opened.writestr(member, path.read_bytes())
            else:
                entry = tarfile.TarInfo(member)
                entry.size = path.stat().st_size
                opened.addfile(entry, io.BytesIO(path.read_bytes()))
    before = set(tmp_path.rglob("*"))
    report = convert("kitti", archive, out=data_root / "a" / "b")
    assert report.frames == 4
    created = (path for path in set(tmp_path.rglob("*")) - before if path.is_file())
    assert {path.parent for path in created} == {report.folder, report.folder / "notes"}


@pytest.mark.parametrize("inside_folder", [False, True])
def test_rar_comes_with_how_to_unpack_it(inside_folder, root):
    root.mkdir()
    (root / "SYNTHIA_RAND_CITYSCAPES.rar").write_bytes(b"Rar!\x1a\x07\x00")
    with pytest.raises(SceneAdaptError, match=r"unrar x .*SYNTHIA_RAND_CITYSCAPES\.rar"):
        convert("synthia", root if inside_folder else root / "SYNTHIA_RAND_CITYSCAPES.rar")
