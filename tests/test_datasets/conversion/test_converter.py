import multiprocessing
import os
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.conversion import cluster_executor, convert
from sa_datasets.conversion.jobs import cut
from sa_datasets.manifest import shard_files
from sa_datasets.shards import Shard
from tests.test_datasets.conversion import downloads
from tests.test_datasets.conversion.downloads import save
from tests.test_datasets.conversion.messes import files_in, pack

# Converts with one worker, and stops for good in the fourth shard.
STALLS = """
import sys, time
from sa_datasets.conversion import convert
from sa_datasets.conversion.jobs import ShardJob
load = ShardJob.load
def stalling(job, frame, videos):
    if job.number == 3:
        print(flush=True)
        time.sleep(60)
    return load(job, frame, videos)
ShardJob.load = stalling
convert("kitti", sys.argv[1], out="killed", workers=1)
"""


@pytest.fixture
def kitti(root):
    """Five shards, with a bad file in the first and in the last."""
    downloads.kitti(root, frames=24)
    for number in (0, 23):
        (root / f"training/image_2/{number:06d}_10.png").write_bytes(b"")
    return root


def contents(folder):
    """Every file. A shard's bytes hold a date, but the manifest has a hash of all else in it."""
    for path in shard_files(folder):
        Shard(path).verify()
    files = (path for path in files_in(folder) if path.name != ".lock")
    return {path.relative_to(folder): path.suffix == ".h5" or path.read_bytes() for path in files}


def interrupt(task, done, total):
    if done == 12:
        raise KeyboardInterrupt


def test_the_result_does_not_depend_on_who_runs_the_jobs(kitti):
    alone = contents(convert("kitti", kitti, out="one", workers=1).folder)
    assert contents(convert("kitti", kitti, out="five", workers=5).folder) == alone
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert contents(convert("kitti", kitti, out="spawned", executor=executor).folder) == alone


@pytest.mark.parametrize(("frames", "shards"), [(1, 1), (2, 2), (8, 4), (700, 27), (300_000, 1172)])
def test_jobs_are_even_and_small_sets_get_several(frames, shards):
    jobs = cut(range(frames))
    assert [number for job in jobs for number in job] == list(range(frames))
    assert len(jobs) == shards
    assert max(map(len, jobs)) - min(map(len, jobs)) <= 1


def test_a_killed_conversion_stays_shut_and_resumes(kitti, tmp_path):
    archive = pack(tmp_path / "kitti.tar.gz", kitti, files_in(kitti))
    with subprocess.Popen(
        [sys.executable, "-c", STALLS, archive], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.kill()
    with pytest.raises(SceneAdaptError, match="unfinished"):
        open_dataset("killed")
    written = {path: path.stat().st_mtime_ns for path in shard_files(tmp_path / "killed")}
    resumed = convert("kitti", archive, out="killed")
    assert len(written) == 3
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert len(resumed.failures) == 2
    assert contents(resumed.folder) == contents(convert("kitti", archive).folder)


@pytest.mark.parametrize("change", ["source", "size"])
def test_a_resume_is_refused_once_anything_changed(change, kitti):
    with pytest.raises(KeyboardInterrupt):
        convert("kitti", kitti, workers=1, progress=interrupt)
    if change == "source":
        os.utime(kitti / "training/semantic/000001_10.png", (0, 0))
    with pytest.raises(SceneAdaptError, match=f"other settings: {change}"):
        convert("kitti", kitti, size=(8, 8) if change == "size" else None)


def test_a_moved_source_resumes(kitti):
    with pytest.raises(KeyboardInterrupt):
        convert("kitti", kitti, workers=1, progress=interrupt)
    assert convert("kitti", kitti.rename(kitti.with_name("moved"))).frames == 23


def test_a_dataset_is_replaced_only_on_request(kitti):
    first = convert("kitti", kitti)
    before = contents(first.folder)
    assert convert("kitti", kitti) == replace(first, was_there=True)
    with pytest.raises(SceneAdaptError, match="--overwrite"):
        convert("kitti", kitti, max_side=24)
    assert contents(first.folder) == before
    convert("kitti", kitti, max_side=24, overwrite=True)
    assert set(open_dataset("kitti").index.width) == {24}


def test_the_source_is_never_the_output(data_root):
    downloads.folder(data_root / "camera")
    with pytest.raises(SceneAdaptError, match="is the source itself"):
        convert("folder", data_root / "camera")


@pytest.mark.parametrize(
    ("options", "shape"),
    [({"size": (16, 96)}, (96, 16)), ({"max_side": 12}, (8, 12)), ({"max_side": 99}, (32, 48))],
)
def test_resizing_invents_no_class_and_keeps_labels_on_their_pixels(options, shape, root):
    label = np.where(np.arange(48) < 22, np.uint8(7), np.uint8(26))[None].repeat(32, axis=0)
    save(root / "images/00001.png", np.dstack([label * 9] * 3))
    save(root / "labels/00001.png", label)
    convert("gta5", root, **options)
    sample = open_dataset("gta5")[0]
    assert sample.label.shape == sample.image.shape[:2] == shape
    np.testing.assert_array_equal(sample.label, np.where(sample.image[..., 0] > 140, 26, 7))


def test_a_cluster_that_loses_a_worker_gives_the_same_dataset(root, tmp_path):
    distributed = pytest.importorskip("distributed")
    psutil = pytest.importorskip("psutil")  # comes with it
    downloads.kitti(root, frames=120)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        cluster_executor(cluster.scheduler_address) as executor,
    ):
        killed = []

        def kill_a_busy_worker(task, done, total):
            if done and not killed:
                killed.append(done / total)
                psutil.Process(cluster.workers[0].pid).kill()

        report = convert(
            "kitti", root, out="cluster", executor=executor, progress=kill_a_busy_worker
        )
    assert killed[0] < 0.5
    assert contents(report.folder) == contents(convert("kitti", root).folder)


def test_a_worker_without_the_shared_folder_is_an_error(kitti, tmp_path):
    class OtherMachine(ThreadPoolExecutor):
        def submit(self, function, job):
            return super().submit(function, replace(job, folder=tmp_path / "its own disk"))

    with OtherMachine(1) as executor, pytest.raises(SceneAdaptError, match="the same paths"):
        convert("kitti", kitti, executor=executor)


def test_a_scheduler_that_does_not_answer_is_explained():
    pytest.importorskip("distributed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(SceneAdaptError, match="dask scheduler"), cluster_executor(address, 1):
            pass


def test_a_cluster_without_workers_is_explained():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        pytest.raises(SceneAdaptError, match="has no workers"),
        cluster_executor(cluster.scheduler_address, timeout=1),
    ):
        pass
