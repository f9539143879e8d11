"""The commands that are interrupted, at tiny sizes, and what of their results must be equal."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.manifest import MANIFEST
from sa_datasets.shards.layout import digest
from tests.generated import street, streets
from tests.test_capture.running import SMALL_SCENE, paired_ticks
from tests.test_capture.stand_in import StandIn
from tools.faults.tally import Failure

CARLA_FRAMES = 12

type Result = dict[str, object]


@dataclass(frozen=True)
class Job:
    name: str
    line: list[str]  # a module of sa_tools, and its arguments without --out
    result: Callable[[Path], Result]  # of the parts of the output that claim to be finished
    progress: str  # the pattern of the files that a resume builds on
    share: float  # of the kills

    def is_whole(self, out: Path, unbroken: Result) -> bool:
        """Whatever claims to be finished must already be right."""
        found = self.result(out)
        if wrong := [name for name in found if found[name] != unbroken.get(name)]:
            raise Failure(f"{', '.join(wrong)} differs from the unbroken run's")
        return found.keys() == unbroken.keys()


def datasets(out: Path) -> Result:
    """The manifest's hashes cover all metadata. Pixels are read as well."""
    result: Result = {}
    for folder in _finished(out):
        pixels = [digest(s.image.tobytes() + s.label.tobytes()) for s in open_dataset(folder)]
        result[str(folder.relative_to(out))] = (folder / MANIFEST).read_text(), pixels
    return result


def moments(out: Path) -> Result:
    """A server cannot replay its traffic, but every frame must show one tick in all views."""
    folders = _finished(out)
    if folders:
        paired_ticks(folders, CARLA_FRAMES)
    columns = ["key", "time", "moment"]
    return {folder.name: open_dataset(folder).index[columns].to_dict() for folder in folders}


def run(out: Path) -> Result:
    if not (out / "weights.safetensors").exists():
        return {}
    files = [out / name for name in ("run.json", "weights.safetensors", "trained-on.safetensors")]
    log = [json.loads(line) for line in (out / "log.jsonl").read_text().splitlines()]
    return {
        **{path.name: digest(path.read_bytes()) for path in files},
        "log": [entry | {"seconds": None} for entry in log],
    }


def _finished(out: Path) -> list[Path]:
    """The datasets that open. Others must be refused with a message."""
    folders = []
    for folder in sorted({path.parent for path in out.rglob("shard-*.h5")}):
        try:
            folders.append(open_dataset(folder).path)
        except SceneAdaptError:
            continue
    return folders


@contextmanager
def prepared_jobs(root: Path, method: str) -> Iterator[list[Job]]:
    """Write the inputs under `root`, and keep the stand-in CARLA server running."""
    for number in range(49):
        sample = street(number, 130, 270)
        for name, pixels in (("image_2", sample.image), ("semantic", sample.label)):
            path = root / "kitti" / "training" / name / f"{number:06d}_10.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path, compress_level=1)
    source, target = (streets(root / name, seed=seed) for seed, name in enumerate("ab"))
    (root / "7.toml").write_text(SMALL_SCENE)

    convert = ["convert", "kitti", str(root / "kitti"), "--workers", "2"]
    minitown = "capture --sim minitown --scene 1 --size 64x48 --frames 12 --frames-per-shard 3"
    train = ["train", "--source", str(source), "--target", str(target), "--method", method]
    tiny = "--weights none --set validations=0 --crop 32 --batch-size 2 --steps 21 --device cpu"
    shards = "shard-*.h5"
    jobs = [
        Job("conversion", convert, datasets, shards, 0.4),
        Job("minitown capture", [*minitown.split(), "--workers", "1"], datasets, shards, 0.2),
    ]
    if find_spec("torch"):  # the environment that has CARLA's client may not
        jobs.append(Job("training", [*train, *tiny.split()], run, "checkpoint.safetensors", 0.2))
    with ExitStack() as stack:
        if find_spec("carla"):
            os.environ["CARLA_CACHE_DIR"] = str(root / "carla-cache")
            server = stack.enter_context(StandIn())
            carla = ["capture", "--scene", str(root / "7.toml"), "--server", server.address]
            carla += ["--frames", str(CARLA_FRAMES), "--frames-per-shard", "3"]
            jobs.append(Job("CARLA capture (stand-in)", carla, moments, shards, 0.2))
        yield jobs
