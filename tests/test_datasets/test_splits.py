import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from sa_datasets import SceneAdaptError, open_dataset, write_dataset
from sa_datasets.partition import Recipe, partition
from sa_datasets.splits import ensure_split, stored_splits
from sa_tools.split import main
from tests.generated import info, street, streets


def frames(count, **columns):
    defaults = {"official_split": "", "labelled": True, "sequence": "", "time": np.nan}
    return pd.DataFrame({"key": [f"{n:06d}" for n in range(count)], **defaults, **columns})


def sizes(parts):
    return [int((parts == part).sum()) for part in ("train", "val", "test")]


def view(root, name, count):
    samples = (street(n, 4, 4, sequence="scene", time=n, view=name) for n in range(count))
    return write_dataset(root / "town" / name, info(), samples)


def sa_split(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("by", ["block", "frame"])
def test_the_papers_5000_frames(by):
    parts = partition(frames(5000, sequence="scene", time=np.arange(5000.0)), Recipe(by=by))
    assert sizes(parts) == [3000, 1000, 1000]
    borders = (parts != parts.shift()).sum()
    assert borders <= 25 if by == "block" else borders > 2000


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.integers(5, 400),
    st.integers(0, 4),
    st.integers(-5, 2**70),
    st.sampled_from(["block", "frame"]),
)
def test_sizes_are_exact_and_order_does_not_matter(count, sequences, seed, by):
    index = frames(count)
    if sequences:
        index = index.assign(sequence=(index.index % sequences).astype(str), time=index.index * 0.5)
    parts = partition(index, Recipe(seed, by))
    assert sum(sizes(parts)) == count
    assert np.abs(np.array(sizes(parts)) - np.array([0.6, 0.2, 0.2]) * count).max() < 1
    shuffled = partition(index.sample(frac=1, random_state=1), Recipe(seed, by))
    assert shuffled.sort_index().tolist() == parts.tolist()


def test_a_seed_gives_the_same_split_in_every_release():
    parts = partition(frames(10), Recipe(seed=0))
    assert " ".join(parts) == "train val train train train test train val train test"
    assert partition(frames(10), Recipe(seed=1)).tolist() != parts.tolist()


@pytest.mark.parametrize("by", ["block", "frame"])
def test_the_views_of_a_moment_stay_together(by):
    index = frames(300, sequence="drive", time=np.arange(300) // 3 * 1.0)
    assert partition(index, Recipe(by=by)).groupby(index["time"]).nunique().max() == 1


def test_a_sequence_without_times_is_never_divided():
    index = frames(100, sequence=["a"] * 90 + ["b"] * 5 + ["c"] * 5)
    parts = partition(index, Recipe())
    assert parts.groupby(index["sequence"]).nunique().max() == 1
    assert min(sizes(parts)) > 0


def test_official_splits():
    cityscapes = frames(20, official_split=["train"] * 12 + ["val"] * 3 + ["test"] * 5)
    cityscapes["labelled"] = cityscapes["official_split"] != "test"
    assert partition(cityscapes, Recipe()).tolist() == cityscapes["official_split"].tolist()
    assert sizes(partition(cityscapes, Recipe(keep_official=False))) == [9, 3, 3]

    kitti = cityscapes.replace({"official_split": {"val": "train"}})
    parts = partition(kitti, Recipe())
    assert sizes(parts) == [9, 3, 3]
    assert set(parts[15:]) == {"unlabelled"}

    labelled_test = frames(20, official_split=["train"] * 12 + ["test"] * 8)
    parts = partition(labelled_test, Recipe())
    assert sizes(parts) == [9, 3, 8]
    assert set(parts[12:]) == {"test"}
    with pytest.raises(SceneAdaptError, match="--ignore-official"):
        partition(labelled_test, Recipe(ratios=(0, 0, 100)))


def test_unlabelled_frames_follow_their_labelled_neighbours():
    index = frames(300, sequence="video", time=np.arange(300.0), labelled=np.arange(300) % 3 == 1)
    parts = partition(index, Recipe())
    assert sizes(parts[index["labelled"]]) == [60, 20, 20]
    assert parts.groupby(index.index // 3).nunique().max() == 1


@pytest.mark.parametrize("together", [True, False])
def test_no_test_moment_of_one_view_trains_another(data_root, together):
    folders = [view(data_root, *item) for item in {"A1": 100, "B1": 100, "C1": 70}.items()]
    if together:
        assert sa_split("--seed", 3).exit_code == 0
    else:
        assert sa_split("C1", "--seed", 3).exit_code == 0
        assert {ensure_split(folder, "default").recipe.seed for folder in folders[:2]} == {3}
    trained = {time for folder in folders for time in open_dataset(folder, "train").index["time"]}
    for folder in folders:
        tested = set(open_dataset(folder, "test").index["time"])
        assert tested
        assert tested.isdisjoint(trained)


def test_splits_coexist_and_are_replaced_only_on_request(data_root):
    folder = streets(data_root / "a")
    unsplit = open_dataset("a", "train").index["key"].tolist()
    assert "6 train, 2 val, 2 test" in sa_split("--seed", 0).output
    first = stored_splits(folder)["default"]
    assert first.parts["train"] == unsplit
    assert "unchanged" in sa_split("--seed", 0).output

    refused = sa_split("--seed", 1)
    assert refused.exit_code == 1
    assert "seed was 0, now 1" in refused.output
    assert sa_split("--seed", 1, "--name", "other", "--ratios", "80/10/10").exit_code == 0
    assert stored_splits(folder)["default"] == first
    assert len(open_dataset("a", "other/train")) == 8

    assert sa_split("--seed", 1, "--overwrite").exit_code == 0
    assert stored_splits(folder)["default"] != first


def test_a_stray_copy_of_a_split_file_is_no_split(data_root):
    folder = streets(data_root / "a")
    sa_split()
    (folder / "splits/default copy.json").write_bytes((folder / "splits/default.json").read_bytes())
    assert list(stored_splits(folder)) == ["default"]


def test_an_edited_split_that_leaks_is_refused(data_root):
    folder = streets(data_root / "a")
    sa_split()
    path = folder / "splits" / "default.json"
    stored = json.loads(path.read_text())
    stored["parts"]["test"].append(stored["parts"]["train"][0])
    path.write_text(json.dumps(stored))
    with pytest.raises(SceneAdaptError, match="twice"):
        open_dataset("a", "test")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--name", "../x"], "cannot name a split"),
        (["--ratios", "80/20"], "Give three"),
        (["a:share=0.5"], "whole dataset"),
        (["nowhere"], "no dataset 'nowhere'"),
    ],
)
def test_mistakes_are_explained(data_root, arguments, message):
    streets(data_root / "a")
    result = sa_split(*arguments)
    assert result.exit_code == 1
    assert message in result.output
