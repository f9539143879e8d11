"""What every adapter must do. A new one joins by an entry in DOWNLOADS."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.adapters import ADAPTERS, OWN_DATA
from sa_datasets.conversion import convert
from tests.test_datasets.conversion.downloads import DOWNLOADS
from tests.test_datasets.conversion.messes import MESSES, files_in, photos_in

every_download = pytest.mark.parametrize("build", DOWNLOADS.values(), ids=DOWNLOADS)


class PicklingExecutor(ThreadPoolExecutor):
    def submit(self, function, *args):
        return super().submit(*pickle.loads(pickle.dumps((function, *args))))


def assert_holds(dataset, labels):
    assert sorted(dataset.index.key) == sorted(labels)
    for sample in map(dataset.read, range(len(dataset))):
        assert (sample.label is None) == (labels[sample.key] is None)
        np.testing.assert_array_equal(sample.label, labels[sample.key], sample.key)


def test_every_format_has_a_download():
    assert {name.split()[0] for name in DOWNLOADS} == set(ADAPTERS)


@pytest.mark.parametrize("mess", MESSES)
@every_download
def test_gives_the_same_keys_and_labels_however_it_arrives(build, mess, root):
    download = build(root)
    report = convert(download.format, *mess(root), out="out", workers=1, **download.options)
    assert report.skipped == []
    assert_holds(open_dataset(report.folder), download.labels)


@every_download
def test_describes_its_frames_and_leaves_the_source_alone(build, root):
    download = build(root)
    before = {path: path.read_bytes() for path in files_in(root)}
    with PicklingExecutor(1) as executor:
        report = convert(download.format, root, executor=executor, **download.options)
    dataset = open_dataset(report.folder)
    assert report.folder.name == (root.name if download.format in OWN_DATA else download.format)
    assert dataset.info.classes.name == download.table
    last = dataset.index.set_index("key").loc[list(download.labels)[-1]]
    assert {name: last[name] for name in download.columns} == download.columns
    assert root.name not in str(dataset.info.to_json())
    assert {path: path.read_bytes() for path in files_in(root)} == before


@every_download
def test_skips_a_truncated_file_and_converts_the_rest(build, root):
    download = build(root)
    victim = (photos_in(root) or files_in(root))[-1]
    victim.write_bytes(victim.read_bytes()[: victim.stat().st_size // 2])
    report = convert(download.format, root, **download.options)
    assert [entry.path for entry in report.failures] == [str(victim)]
    assert "truncated" in report.failures[0].cause
    assert 0 < report.frames < len(download.labels)


@every_download
def test_the_wrong_format_names_the_right_one(build, root, data_root):
    download = build(root)
    wrong = "vkitti2" if download.format == "kitti" else "kitti"
    with pytest.raises(SceneAdaptError, match=f"The {wrong} format expects") as raised:
        convert(wrong, root)
    assert str(raised.value).count("looks like") == 1
    assert f"looks like {download.format}:" in str(raised.value)
    assert not data_root.exists()


@every_download
def test_no_other_public_format_takes_it(build, root):
    download = build(root)
    for other in set(ADAPTERS) - {download.format, *OWN_DATA}:
        with pytest.raises(SceneAdaptError, match=f"looks like {download.format}:"):
            convert(other, root)
