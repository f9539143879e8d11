"""The short form of `make faults`, and proof that its checks can fail."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from random import Random

import pytest

from sa_datasets.shards import Shard
from tests.generated import streets
from tests.test_capture.running import needs_posix
from tools.faults.damage import damage, flip
from tools.faults.jobs import Job, datasets
from tools.faults.tally import Failure

ROOT = Path(__file__).resolve().parents[1]


@needs_posix
def test_resumes_equal_unbroken_runs_and_damage_is_found():
    options = "--kills 5 --full-disks 1 --flips 60 --truncations 10 --no-mount"
    process = subprocess.run(
        [sys.executable, "-m", "tools.faults", *options.split()],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    rows = [line.split(" | ") for line in process.stdout.splitlines() if line.startswith("| ")][1:]
    commands = 2 + sum(bool(find_spec(library)) for library in ("torch", "carla"))
    assert len(rows) == 2 * commands + 2
    assert all(int(trials) > 0 and failures == "0" for _, _, trials, failures, _ in rows)


@needs_posix
def test_every_failed_write_of_a_shard_raises():
    """h5py prints and ignores an error that comes while it frees a handle."""
    code = """
import pathlib, resource, sys
from sa_datasets.shards import ShardWriter
from tests.generated import info, street

def write(name):
    with ShardWriter(pathlib.Path(sys.argv[1], name), info()) as shard:
        shard.append(street(0))
    return shard.path.stat().st_size

for room in range(write("whole.h5") - 1, 0, -1500):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        write("cut.h5")
    except OSError:
        continue
    sys.exit(f"a shard fitted in {room} bytes")
"""
    line = [sys.executable, "-B", "-c", code, Path.cwd()]
    process = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert [path.name for path in Path.cwd().iterdir()] == ["whole.h5"]


def test_a_reader_that_trusts_jpeg_files_is_caught(tmp_path, monkeypatch):
    def unchecked(self, file, record, what):
        file.seek(record[0])
        return bytearray(file.read(record[1]))

    def flip_in_the_jpeg(content, random):
        start = content.index(b"JFIF") + 1000
        harmed, circumstance = flip(content[start : start + 2000], random)
        return content[:start] + harmed + content[start + 2000 :], circumstance

    monkeypatch.setattr(Shard, "_checked", unchecked)
    tally = damage("Flip", flip_in_the_jpeg, 5, Random(0), tmp_path / "damaged")
    assert any("wrong data came back" in failure for failure in tally.failures)


def test_a_resume_with_other_pixels_is_caught(tmp_path):
    job = Job("conversion", [], datasets, "shard-*.h5", 1)
    unbroken, same, other = (
        streets(tmp_path / name, recording="drive", seed=seed)
        for name, seed in (("unbroken", 0), ("same", 0), ("other", 1))
    )
    assert job.is_whole(same, datasets(unbroken))
    assert not job.is_whole(tmp_path / "absent", datasets(unbroken))
    with pytest.raises(Failure, match="differs"):
        job.is_whole(other, datasets(unbroken))
