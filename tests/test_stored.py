"""Shards, splits and runs in every released format, which each later release must open whole.

`stored/N/` was written by the release that introduced format N, from generated frames, and
`expected.json` is what that release read back. Add a folder for a new format; never rewrite one.
"""

import json
import shutil
import zlib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from sa_datasets import SceneAdaptError, open_dataset
from sceneadapt import evaluate, load_run, train

RELEASES = sorted((Path(__file__).parent / "stored").iterdir())
PLAIN_FIELDS = ("key", "official_split", "sequence", "time", "view", "category", "weather")


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def expected(request, tmp_path):
    """The working folder becomes a copy of the stored one."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return json.loads(Path("expected.json").read_text())


def described(sample):
    arrays = {name: getattr(sample, name) for name in ("label", "depth", "instances")}
    # JPEG decoders may differ in the last bit, so those frames are compared by their bytes.
    arrays["image"] = sample.image if sample.jpeg is None else np.frombuffer(sample.jpeg, np.uint8)
    return {
        **{name: getattr(sample, name) for name in PLAIN_FIELDS},
        **{
            name: zlib.crc32(array.tobytes()) for name, array in arrays.items() if array is not None
        },
        "shape": list(sample.image.shape),
        "camera": asdict(sample.camera) | {"pose": list(sample.camera.pose)},
    }


def test_every_sample_reads_as_it_was_written(expected):
    dataset = open_dataset("streets")
    assert list(dataset.classes) == expected["classes"]
    assert [described(sample) for sample in dataset] == expected["samples"]


def test_the_split_has_the_same_parts(expected):
    for part, keys in expected["parts"].items():
        assert list(open_dataset("streets", part).index["key"]) == keys


def test_a_run_scores_the_same_and_remembers_its_frames(expected):
    scores = evaluate("run", "streets", device="cpu").scores
    assert scores.miou == pytest.approx(expected["miou"], abs=0.005)
    with pytest.raises(SceneAdaptError, match="trained on"):
        evaluate("run", "streets", "train", device="cpu")


def test_a_run_can_be_trained_further(expected):
    run = train("streets", "further", init="run", steps=1, crop=32, device="cpu")
    assert run.taxonomy.names == load_run("run").taxonomy.names


@pytest.mark.parametrize(
    "file", ["data/streets/manifest.json", "data/streets/splits/default.json", "run/run.json"]
)
def test_a_newer_format_is_a_clear_error(expected, file):
    path = Path(file)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(SceneAdaptError, match=rf"{path.name} has format version 99.*Upgrade"):
        evaluate("run", "streets", device="cpu")
