import re
from dataclasses import replace
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  (registers the filters)
import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sa_datasets import Camera, DamagedShardError, Pose, Sample, SceneAdaptError
from sa_datasets.histograms import count_values
from sa_datasets.sample import Window
from sa_datasets.shards import Shard, ShardWriter, layout
from tests.generated import info, street, streets

FIELDS = ("image", "label", "depth", "instances")


def write(path, samples):
    with ShardWriter(path, info()) as writer:
        for sample in samples:
            writer.append(sample)
    return Shard(path)


def full_sample(height, width, texture="smooth", key="frame"):
    random = np.random.default_rng([height, width])
    image = {
        "smooth": random.integers(0, 3, (height, width, 3)).cumsum(axis=1),
        "noise": random.integers(0, 256, (height, width, 3)),  # does not compress
        "black": np.zeros((height, width, 3)),  # has no inner chunk
        "flat": np.full((height, width, 3), 7),
    }[texture].astype(np.uint8)
    label = random.choice(np.array([0, 7, 33, 255], np.uint8), (height, width))
    depth = image[..., 0] * np.float32(1.37)
    return Sample(key, image, label, depth, image[..., 1] * np.uint32(70_001))


def as_jpeg(sample):
    jpeg = bytes(imagecodecs.jpeg8_encode(sample.image))
    return replace(sample, image=imagecodecs.jpeg8_decode(jpeg), jpeg=jpeg)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data(), texture=st.sampled_from(["smooth", "noise", "black", "flat"]))
def test_any_window_of_any_size_comes_back_exact(tmp_path_factory, data, texture):
    sides = st.sampled_from([1, 2, 127, 128, 129, 256, 257]) | st.integers(1, 600)
    height, width = data.draw(sides), data.draw(sides)
    sample = full_sample(height, width, texture)
    shard = write(tmp_path_factory.mktemp("shard") / "shard.h5", [street(0), sample])
    top, left = data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))
    rows, columns = data.draw(st.integers(1, height - top)), data.draw(st.integers(1, width - left))
    whole, part = shard.read(1), shard.read(1, Window(top, left, rows, columns))
    for field in FIELDS:
        written = getattr(sample, field)
        np.testing.assert_array_equal(getattr(whole, field), written, strict=True)
        expected = written[top : top + rows, left : left + columns]
        np.testing.assert_array_equal(getattr(part, field), expected, strict=True)


def test_metadata_comes_back(tmp_path):
    camera = Camera.from_fov(64, 48, 90, Pose(1, 2, 3, -20, 40, 0))
    fields = {
        "key": "straße/ñ 1",
        "official_split": "val",
        "sequence": "drive",
        "time": 1.5,
        "view": "A",
        "category": "fixed",
        "camera": camera,
        "weather": {"fog_density": 12.5},
    }
    shard = write(tmp_path / "shard.h5", [street(0, **fields), street(1, label=None)])
    first, second = shard.read(0), shard.read(1)
    assert {name: getattr(first, name) for name in fields} == fields
    assert (second.label, second.time, second.camera, second.weather) == (None, None, None, {})
    assert shard.read(0, Window(8, 4, 16, 16)).camera.cx == 32 - 4
    assert (
        shard.class_counts()[0].tolist() == np.bincount(first.label.ravel(), minlength=34).tolist()
    )
    assert shard.info == info()


def test_jpeg_keeps_its_bytes_beside_lossless_frames(tmp_path):
    samples = [as_jpeg(street(0)), street(1), as_jpeg(street(2, label=None))]
    shard = write(tmp_path / "shard.h5", samples)
    for position, sample in enumerate(samples):
        assert shard.read(position).jpeg == sample.jpeg
        np.testing.assert_array_equal(shard.read(position).image, sample.image)
        window = shard.read(position, Window(3, 5, 7, 9))
        np.testing.assert_array_equal(window.image, sample.image[3:10, 5:14])


def test_plain_h5py_reads_everything(tmp_path):
    textures = ["smooth", "noise", "black"]
    samples = [full_sample(130 + 70 * n, 300 - 20 * n, name) for n, name in enumerate(textures)]
    jpeg = as_jpeg(street(0, label=None))
    write(tmp_path / "shard.h5", [*samples, jpeg])
    with h5py.File(tmp_path / "shard.h5") as file:
        for row, sample in enumerate(samples):
            height, width = file["samples"][row][["height", "width"]]
            for channel in layout.CHANNELS:
                stored = file[channel.array][row, :height, :width]
                np.testing.assert_array_equal(stored, getattr(sample, channel.field))
        assert (file["labels"][0, 130:] == 255).all()
        assert (file["labels"][3] == 255).all()
        assert file["jpeg/3"][:].tobytes() == jpeg.jpeg
        assert file["classes/names"][26] == b"car"
        assert file["taxonomies/cityscapes19/lookup"][26] == 13


def test_the_documented_h5py_example(data_root):
    streets(data_root / "gta5", height=300, width=300)
    page = (Path(__file__).parents[2] / "docs" / "shard-format.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    np.testing.assert_array_equal(names["image"], street(0, 300, 300).image)
    assert set(np.unique(names["train_ids"])) == {0, 10, 13}


def test_a_window_decodes_only_its_tiles(tmp_path):
    sample = full_sample(256, 512)
    shard = write(tmp_path / "shard.h5", [sample])
    with h5py.File(shard.path) as file:
        last_tile = file["tiles"][3]["offset"]
    flip(shard.path, int(last_tile) + 50)
    window = shard.read(0, Window(0, 0, 128, 512))
    np.testing.assert_array_equal(window.image, sample.image[:128])
    with pytest.raises(DamagedShardError, match=r"shard\.h5.*'frame'"):
        shard.read(0)


def flip(path, offset):
    with path.open("rb+") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))


def contents(path):
    shard = Shard(path)
    samples = [vars(shard.read(row)) for row in range(len(shard))]
    return shard.info, shard.class_counts(), samples


def test_a_flipped_byte_is_found_or_harmless(tmp_path):
    path = write(tmp_path / "shard.h5", [full_sample(40, 50), as_jpeg(street(1))]).path
    expected = contents(path)
    found = 0
    for offset in [0, 8, 16, 511, *np.random.default_rng(0).choice(path.stat().st_size, 400)]:
        flip(path, offset)
        try:
            np.testing.assert_equal(contents(path), expected)
        except DamagedShardError:
            found += 1
        with pytest.raises(DamagedShardError):
            Shard(path).verify()
        flip(path, offset)
    assert found > 50
    Shard(path).verify()


@pytest.mark.parametrize("kept", [0, 100, 600, -1])
def test_truncation_is_found(tmp_path, kept):
    path = write(tmp_path / "shard.h5", [street(0)]).path
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DamagedShardError, match=r"shard\.h5"):
        Shard(path)


def test_a_newer_format_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "FORMAT_VERSION", 2)
    write(tmp_path / "shard.h5", [street(0)])
    monkeypatch.undo()
    with pytest.raises(SceneAdaptError, match=r"version 2.*Upgrade"):
        Shard(tmp_path / "shard.h5")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label": np.full((48, 64), 34, np.uint8)}, r"\[34\].*cityscapes"),
        ({"label": np.zeros((48, 60), np.uint8)}, r"label.*\(48, 64\)"),
        ({"image": np.zeros((48, 64, 3), np.float32)}, "image.*float32"),
    ],
)
def test_a_bad_sample_leaves_no_file(tmp_path, fields, message):
    with pytest.raises(SceneAdaptError, match=message):
        write(tmp_path / "out" / "shard.h5", [street(0), street(1, **fields)])
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("window", [(-1, 0, 4, 4), (0, 0, 49, 4), (0, 60, 4, 5), (0, 0, 0, 4)])
def test_a_window_outside_the_frame_is_refused(tmp_path, window):
    with pytest.raises(SceneAdaptError, match="48 high and 64 wide"):
        write(tmp_path / "shard.h5", [street(0)]).read(0, Window(*window))


def test_a_shard_may_be_empty(tmp_path):
    shard = write(tmp_path / "shard.h5", [])
    assert len(shard) == 0
    assert shard.class_counts().shape == (0, 34)


def test_counts_stay_exact_past_the_precision_of_floats():
    label = np.zeros((4097, 4097), np.uint8)
    assert count_values(label)[0] == 4097 * 4097
    first, second = np.random.default_rng(0).integers(0, 256, (2, 99, 77), dtype=np.uint8)
    expected = np.bincount(first.ravel().astype(int) * 256 + second.ravel(), minlength=65536)
    np.testing.assert_array_equal(count_values(first, second).ravel(), expected)
    in_runs = count_values(first.repeat(20), second.repeat(20))
    np.testing.assert_array_equal(in_runs.ravel(), 20 * expected)
