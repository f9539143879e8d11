import multiprocessing
import shutil

import numpy as np
import pytest

from sa_datasets import (
    DamagedShardError,
    DatasetWriter,
    SceneAdaptError,
    open_dataset,
    write_dataset,
)
from sa_datasets.manifest import rebuild_manifest
from sa_datasets.writer import DatasetExistsError
from tests.generated import CAR, info, street, streets


def keys(*arguments):
    return open_dataset(*arguments).index["key"].tolist()


def test_samples_come_back_in_order_by_name_or_path(data_root):
    folder = streets(data_root / "town" / "A1")
    for name in (folder, "town/A1", "A1"):
        assert [sample.key for sample in open_dataset(name)] == [f"{n:06d}" for n in range(10)]
    np.testing.assert_array_equal(open_dataset("A1")[-1].image, street(9).image)


def test_a_taxonomy_is_applied_on_reading(data_root):
    dataset = open_dataset(streets(data_root / "a"), taxonomy="cityscapes19").subset([7, 2])
    car = dataset.classes.index("car")
    np.testing.assert_array_equal(dataset[0].label == car, street(7).label == CAR)
    np.testing.assert_array_equal(dataset.read_label(0), dataset[0].label)
    counts = np.bincount(dataset[1].label.ravel(), minlength=19)
    np.testing.assert_array_equal(dataset.class_counts[1], counts)


def test_hidden_labels_cannot_be_read(data_root):
    hidden = open_dataset(streets(data_root / "a")).without_labels().subset([1]).under("carla13")
    assert hidden[0].label is None
    assert hidden.read_label(0) is None
    assert not hidden.class_counts.any()


def test_selectors(data_root):
    categories = ["fixed", "car", "bus", "fixed"] * 25
    write_dataset(
        data_root / "mss", info(), (street(n, 4, 4, category=c) for n, c in enumerate(categories))
    )
    assert len(keys("mss:category=fixed")) == 50
    assert len(keys("mss:category!=fixed")) == len(keys("mss:category=car+bus")) == 50
    assert len(keys("mss:category=fixed,share=0.1")) == 5
    small, large = set(keys("mss:share=0.05", "train")), set(keys("mss:share=25%", "train"))
    assert (len(small), len(large)) == (3, 15)
    assert small < large < set(keys("mss", "train"))
    assert keys("mss:count=7") != keys("mss:count=7,seed=1")
    with pytest.raises(SceneAdaptError, match="have no view"):
        keys("mss:view=A")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("b", r"no dataset 'b'.*Choose from: .*a"),
        ("a:categry=x", "Did you mean 'category'"),
        ("a:key=00001", "Did you mean '000001'"),
        ("a:share=5", "at most 1"),
        ("a:share=many", "at most 1"),
    ],
)
def test_mistakes_in_a_name_are_explained(data_root, name, message):
    streets(data_root / "a")
    with pytest.raises(SceneAdaptError, match=message):
        open_dataset(name)


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
def test_dataloader_workers_read_after_the_parent_has(data_root, method):
    from torch.utils.data import DataLoader

    dataset = open_dataset(streets(data_root / "a", 4, height=600, width=600), None, "cityscapes19")
    expected = list(dataset)
    loader = DataLoader(dataset, num_workers=1, collate_fn=list, multiprocessing_context=method)
    for (sample,), wanted in zip(loader, expected, strict=True):
        np.testing.assert_equal(vars(sample), vars(wanted))


def test_a_lost_manifest_is_rebuilt(data_root):
    manifest = streets(data_root / "a") / "manifest.json"
    original = manifest.read_text()
    manifest.unlink()
    with pytest.raises(SceneAdaptError, match="--rebuild-manifest"):
        open_dataset("a")
    rebuild_manifest(manifest.parent)
    assert manifest.read_text() == original


def test_a_lost_or_swapped_shard_is_named(data_root):
    folder = streets(data_root / "a")
    shutil.copy(folder / "shard-00000.h5", folder / "shard-00002.h5")
    with pytest.raises(DamagedShardError, match=r"shard-00002\.h5 is not"):
        open_dataset("a")
    (folder / "shard-00002.h5").unlink()
    with pytest.raises(DamagedShardError, match=r"shard-00002\.h5 is missing"):
        open_dataset("a")


def test_an_unfinished_dataset_stays_shut_and_resumes_on_equal_settings(data_root):
    folder, settings = data_root / "a", info(options={"seed": 0})
    with DatasetWriter(folder, settings) as writer, writer.shard(0) as shard:
        shard.append(street(0))
        with (
            pytest.raises(SceneAdaptError, match="Another process"),
            DatasetWriter(folder, settings),
        ):
            pass
    with pytest.raises(SceneAdaptError, match="unfinished"):
        open_dataset("a")
    other = DatasetWriter(folder, info(options={"seed": 1}))
    with pytest.raises(SceneAdaptError, match="seed was 0, now 1"), other:
        pass
    with DatasetWriter(folder, settings) as writer:
        assert writer.finished_shards() == [0]
        writer.finish()
    assert keys("a") == ["000000"]


def test_a_dataset_is_replaced_only_on_request_and_other_files_stay(data_root):
    folder = streets(data_root / "a")
    (folder / "mine.txt").touch()
    with pytest.raises(DatasetExistsError, match="--overwrite"):
        streets(folder, 2)
    assert len(keys("a")) == 10
    write_dataset(folder, info(), [street(0)], overwrite=True)
    assert len(keys("a")) == 1
    assert (folder / "mine.txt").exists()


def test_a_repeated_key_is_refused(data_root):
    with pytest.raises(SceneAdaptError, match="'000000' is in both"):
        write_dataset(data_root / "a", info(), [street(0), street(0)], frames_per_shard=1)
