"""sa-inspect: figures, comparisons and verification."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from sa_datasets import DatasetInfo, open_dataset, write_dataset
from sa_datasets.inspection import choose_gallery
from sa_datasets.manifest import shard_path
from sa_datasets.shards import Shard
from sa_datasets.taxonomies import Taxonomy
from sa_tools import inspect, split
from tests.generated import CAR, ROAD, info, street, streets

PARKING, BICYCLE = 9, 33


def run(*arguments, status=0, command=inspect):
    result = CliRunner().invoke(command.main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def findings(*names, status):
    return [
        (f["kind"], f["message"]) for f in report(*names, "--verify", status=status)["findings"]
    ]


def shares(summary):
    return {entry["name"]: entry["share"] for entry in summary["classes"] if entry["pixels"]}


def painted(number, values, **fields):
    """A 10x10 frame with a row for each value."""
    label = np.repeat(np.array(values, np.uint8)[:, None], 10, axis=1)
    return replace(street(number, 10, 10, **fields), label=label)


@pytest.fixture
def town(data_root):
    samples = [
        painted(0, [ROAD] * 6 + [PARKING] * 2 + [CAR, 255], category="fixed"),
        painted(1, [ROAD] * 10, category="bus"),
        replace(street(2, category="bus"), label=None),
    ]
    return write_dataset(data_root / "town", info(), samples, frames_per_shard=2)


def views(root):
    for seed, view in enumerate("AB"):
        samples = (street(n, seed=seed, sequence="s", time=n, view=view) for n in range(30))
        write_dataset(root / "capture" / view, info(recording="one"), samples)


def test_figures_come_without_reading_pixels(town, monkeypatch):
    monkeypatch.delattr(Shard, "read_arrays")
    (summary,) = report("town", "--taxonomy", "cityscapes19")["datasets"]
    assert (summary["samples"], summary["labelled"], summary["shards"]) == (3, 2, 2)
    assert summary["sizes"] == {"10x10": 2, "64x48": 1}
    assert shares(summary) == {"road": 0.8, "car": 0.05}
    assert [summary["classes"][number]["frames"] for number in (0, 13)] == [2, 1]
    assert (summary["ignored_share"], summary["classless_share"]) == (0.1, 0.05)
    text = run("town", "--taxonomy", "cityscapes19").stdout
    assert "80.00%" in text
    assert "10.00% parking: no such class" in text


def test_categories_side_by_side(town):
    bus, fixed = report("town", "--by", "category")["datasets"]
    assert (bus["name"], shares(bus)) == ("town (bus)", {"road": 1})
    assert shares(fixed) == {"road": 0.6, "parking": 0.2, "car": 0.1}
    assert shares(report("town:category=fixed")["datasets"][0]) == shares(fixed)
    road = next(
        line for line in run("town", "--by", "category").stdout.splitlines() if "road" in line
    )
    assert road.split() == ["7", "road", "100.00%", "60.00%"]


def test_different_classes_are_compared_in_common(town, data_root):
    write_dataset(data_root / "old", info("carla_13"), [painted(0, [7] * 4 + [6] + [10] * 5)])
    video = DatasetInfo("video", Taxonomy.from_names("video", []), "video")
    write_dataset(data_root / "video", video, [replace(street(0), label=None)])
    old, own, unlabelled = report()["datasets"]
    assert (old["taxonomy"], shares(old)) == ("common", {"road": 0.5, "vehicle": 0.5})
    assert shares(own) == {"road": 0.8, "vehicle": 0.05}
    assert unlabelled["labelled"] == 0
    assert "0 labelled" in run("video", "--html", "video.html").stdout


def test_splits_are_counted_and_can_be_compared(data_root):
    streets(data_root / "town", 10)
    run("town", "--name", "paper", command=split)
    assert report("town")["datasets"][0]["splits"] == {"paper": {"train": 6, "val": 2, "test": 2}}
    (val,) = report("town", "--split", "paper/val")["datasets"]
    assert val["splits"] == {"paper": {"train": 0, "val": 2, "test": 0}}
    parts = report("town", "--by", "split", "--split", "paper")["datasets"]
    assert [part["samples"] for part in parts] == [2, 6, 2]
    assert "Did you mean 'train'" in run("town", "--split", "trian", status=1).stderr


def test_skipped_files_are_shown(town):
    (town / "notes").mkdir()
    skipped = [{"path": "[b]a.png", "cause": "is truncated", "known": False}]
    (town / "notes" / "skipped.json").write_text(json.dumps(skipped))
    assert "[b]a.png is truncated" in run("town").stdout
    assert report("town")["datasets"][0]["skipped"] == skipped


def test_verify_names_every_damaged_shard_and_still_shows_sound_datasets(town, data_root):
    folder = streets(data_root / "broken", 20)
    flipped, cut, gone = (shard_path(folder, number) for number in (0, 2, 4))
    data = bytearray(flipped.read_bytes())
    data[len(data) // 2] ^= 1
    flipped.write_bytes(data)
    cut.write_bytes(cut.read_bytes()[:-10])
    gone.unlink()
    result = report("broken", "town", "--verify", "--html", "page.html", status=1)
    assert [f["path"] for f in result["findings"]] == list(map(str, (flipped, cut, gone)))
    assert [summary["name"] for summary in result["datasets"]] == ["town"]
    assert not result["ok"]
    assert cut.name in run("broken", "--verify", "--html", "page.html", status=1).stdout


@pytest.mark.parametrize("lost", ["manifest.json", "shard-00000.h5"])
def test_verifying_the_root_finds_a_dataset_that_lost_a_file(lost, data_root):
    streets(data_root / "sound")
    folder = write_dataset(data_root / "a", info(), map(street, range(2)), frames_per_shard=1)
    (folder / lost).unlink()
    [(kind, message)] = findings(status=1)
    assert kind == "damage"
    assert str(folder / lost) in message


def test_views_split_together_do_not_leak(data_root):
    views(data_root)
    run(command=split)
    assert findings("capture", status=0) == []
    assert "no leak" in run("capture", "--verify").stdout


def test_views_split_apart_leak_even_if_one_is_named(data_root):
    views(data_root)
    run("A", "--seed", 0, command=split)
    run("B", "--seed", 1, command=split)
    found = findings("A", status=1)
    assert found
    assert all(kind == "leak" and "share moments" in message for kind, message in found)


def test_a_duplicate_image_leaks_only_across_parts(data_root):
    def dataset(name, part_of_copy):
        samples = [
            street(0, official_split="train"),
            street(1, official_split="val"),
            street(0, key="copy", official_split=part_of_copy),
        ]
        return write_dataset(data_root / name, info(recording=name), samples)

    assert [kind for kind, _ in findings(dataset("within", "train"), status=0)] == ["note"]
    _, (kind, message) = findings(dataset("across", "val"), status=1)
    assert kind == "leak"
    assert "identical images (1), such as '000000' and 'copy'" in message


def test_an_edited_split_is_checked(data_root):
    folder = streets(data_root / "town", 10)
    run(command=split)
    path = folder / "splits" / "default.json"
    stored = json.loads(path.read_text())
    stored["parts"]["test"] += [stored["parts"]["train"][0], "stranger"]
    path.write_text(json.dumps(stored))
    assert {kind for kind, _ in findings("town", status=1)} == {"split", "leak"}
    path.write_text("{")
    assert [kind for kind, _ in findings("town", status=1)] == ["damage"]


def test_a_lost_manifest_is_rebuilt(town):
    (town / "manifest.json").unlink()
    assert "--rebuild-manifest" in run("town", status=1).stderr
    assert "--rebuild-manifest" in findings("town", status=1)[0][1]
    assert report("town", "--rebuild-manifest")["datasets"][0]["samples"] == 3


def test_a_small_gallery_has_each_part_and_the_rarest_class(data_root):
    samples = [street(n, official_split="val" if n == 31 else "train") for n in range(40)]
    samples[13] = painted(13, [BICYCLE] * 10, official_split="train")
    gallery = choose_gallery(open_dataset(write_dataset(data_root, info(), samples, 8)), 5)
    assert len(gallery.parts) == 5
    assert {13, 31} <= set(gallery.parts)
