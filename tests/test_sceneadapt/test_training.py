import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch

from sa_datasets import SceneAdaptError, open_dataset, write_dataset
from sa_datasets.shards import Shard
from sceneadapt import Method, evaluate, load_run, train
from sceneadapt.frames import Frames
from sceneadapt.planning import plan_run
from sceneadapt.settings import Settings
from sceneadapt.streams import Batches, Stream, to_device
from tests.generated import CAR, info, street, streets
from tests.test_sceneadapt.tiny import TINY, fixed_view, same_weights, stop_at


@pytest.fixture
def data(data_root):
    return streets(data_root / "streets")


def test_training_makes_a_split_and_never_reads_its_test_part(data_root, monkeypatch, caplog):
    source, target = fixed_view(data_root / "A"), fixed_view(data_root / "B", yaw=10)
    read, original = set(), Shard.read_arrays

    def spy(shard, position, *rest):
        read.add(shard.samples[position]["key"].decode())
        return original(shard, position, *rest)

    monkeypatch.setattr(Shard, "read_arrays", spy)
    with caplog.at_level("INFO"):
        train(source, "run", target=target, **TINY)
    assert "made one with seed 0" in caplog.text
    assert read == {
        key for part in ("train", "val") for key in open_dataset(source, part).index["key"]
    }


def test_weights_depend_on_the_seed_but_not_on_loader_workers(data):
    first = train(data, "first", **TINY)
    assert same_weights(first, train(data, "workers", workers=1, **TINY))
    assert not same_weights(first, train(data, "seed", seed=1, **TINY))


def test_a_run_is_replaced_only_on_request(data):
    weights = train(data, "run", **TINY).folder / "weights.safetensors"
    original = weights.read_bytes()
    with pytest.raises(SceneAdaptError, match="already holds this run"):
        train(data, "run", **TINY)
    with pytest.raises(SceneAdaptError, match="seed was 0, now 1"):
        train(data, "run", seed=1, **TINY)
    with pytest.raises(SceneAdaptError, match="no file"):
        train(data, "run", overwrite=True, **TINY | {"weights": "missing.bin"})
    assert weights.read_bytes() == original
    train(data, "run", seed=1, overwrite=True, **TINY)
    assert weights.read_bytes() != original


def test_a_run_does_not_resume_on_other_data(data):
    settings = TINY | {"steps": 12}
    with pytest.raises(KeyboardInterrupt):
        train(data, "run", progress=stop_at(11), **settings)
    write_dataset(data, info(), (street(n, seed=5) for n in range(10)), overwrite=True)
    with pytest.raises(SceneAdaptError, match="the data of"):
        train(data, "run", **settings)


class Exploding(Method):
    target_use = "none"

    def losses(self, batch, step):
        return {"semantic": super().losses(batch, step)["semantic"] * (np.nan if step == 14 else 1)}


def test_a_non_finite_loss_stops_the_run_and_keeps_the_checkpoint(data):
    with pytest.raises(SceneAdaptError, match=r"loss is nan by step 20.*step 10 is kept"):
        train(data, "run", method=Exploding, **TINY | {"steps": 30})
    assert not load_run("run").finished
    assert all(tensor.isfinite().all() for tensor in load_run("run").weights().values())


def test_starting_from_a_run_inherits_its_weights_classes_and_memory(data_root, trained):
    start, seen = trained
    other = streets(data_root / "other", seed=1)
    settings = {name: TINY[name] for name in TINY if name != "model"} | {"steps": 1}
    run = train(other, "run", init=start.folder, **settings)
    assert run.settings.learning_rate < start.settings.learning_rate
    assert evaluate(run, other).scores.pixel_accuracy > 0.9
    with pytest.raises(SceneAdaptError, match="trained on"):
        evaluate(run, seen, "train")
    renamed = train(
        other, "renamed", init=start.folder, taxonomy="mss12", learning_rate=0, **settings
    )
    rows = [
        each.weights()["classifier.weight"][each.taxonomy.names.index("sky")]
        for each in (start, renamed)
    ]
    assert torch.equal(*rows)


def test_no_run_starts_from_an_unfinished_one(data):
    with pytest.raises(KeyboardInterrupt):
        train(data, "start", progress=stop_at(11), **TINY | {"steps": 12})
    with pytest.raises(SceneAdaptError, match="start is unfinished"):
        train(data, "run", init="start", **TINY)


def test_frames_that_chose_the_checkpoint_count_as_seen(data):
    assert len(evaluate(train(data, "last", **TINY), data, "val").dataset) == 2
    with pytest.raises(SceneAdaptError, match="trained on 2 of the 2"):
        evaluate(train(data, "best", keep="best", **TINY), data, "val")


class Greedy(Method):
    target_use = "none"

    def losses(self, batch, step):
        raise torch.OutOfMemoryError


def test_running_out_of_memory_names_the_ways_out(data):
    with pytest.raises(SceneAdaptError, match=r"out of memory\. Lower --batch-size"):
        train(data, "run", method=Greedy, **TINY)


def test_fine_tune_works_at_the_scale_of_the_methods_that_it_bounds(data_root, data):
    large = streets(data_root / "large", height=96, width=128)
    given = {"source": str(data), "target": str(large), "method": "fine-tune"}
    assert plan_run(given, None, on_gpu=True).settings.short_side == 48


def test_different_classes_train_together_under_common(data_root, data):
    tags = np.zeros(256, np.uint8)
    tags[[7, 23, 26]] = 1, 11, 14
    samples = (street(n, label=tags[street(n).label]) for n in range(5))
    write_dataset(data_root / "carla", info("carla_29"), samples)
    run = train([data, "carla"], "run", mix=(1, 1), **TINY)
    assert run.taxonomy.name == "common"
    assert {"road", "sky", "car"} < set(run.taxonomy.names)


def test_mixing_ratios_hold_in_every_batch_and_epochs_are_whole(data_root):
    roads = write_dataset(
        data_root / "roads",
        info(),
        (street(n, label=np.full((48, 64), 7, np.uint8)) for n in range(6)),
    )
    cars = write_dataset(
        data_root / "cars",
        info(),
        (street(n, label=np.full((48, 64), CAR, np.uint8)) for n in range(50)),
    )
    parts = [Frames(open_dataset(folder)) for folder in (roads, cars)]
    settings = Settings(("x",), crop=32)
    mixed = [
        Batches({"source": Stream(parts, (3, 1))}, settings)[step]["source"] for step in range(4)
    ]
    assert {tuple(sorted(crops.labels[:, 0, 0].tolist())) for crops in mixed} == {(7, 7, 7, CAR)}
    drawn = Counter(n for crops in mixed for n in crops.frames[crops.labels[:, 0, 0] == 7].tolist())
    assert drawn == dict.fromkeys(range(6), 2)
    alike = [Batches({"source": Stream(parts)}, settings)[step]["source"] for step in range(14)]
    assert sum(int((crops.labels[:, 0, 0] == 7).sum()) for crops in alike) == 6


def test_rare_classes_are_aimed_at(data_root):
    samples = [street(n, 200, 200) for n in range(10)]
    samples[3].label[10:14, 180:184] = 24
    frames = Frames(open_dataset(write_dataset(data_root / "a", info(), samples)))
    settings = Settings(("x",), crop=32, short_side=200, batch_size=16)
    crops = Batches({"source": Stream([frames], rare_classes=1)}, settings)[0]["source"]
    assert (crops.labels == 24).flatten(1).any(dim=1).all()


def test_a_crop_knows_where_it_came_from(data):
    dataset = open_dataset(data)
    settings = Settings(("x",), crop=32, short_side=48, batch_size=8)
    crops = to_device(Batches({"source": Stream([Frames(dataset)])}, settings)[0]["source"], "cpu")
    whole = torch.stack([torch.from_numpy(dataset[n].image) for n in crops.frames.tolist()])
    assert (crops.cut(whole.permute(0, 3, 1, 2) / 255) - crops.images).abs().mean() < 0.005


def test_presets_hold_the_published_settings(data):
    def planned(preset, **given):
        return plan_run({"source": str(data), "target": str(data), **given}, preset, False).settings

    baseline, adapted = (planned("paper", method=name) for name in ("source-only", "sceneadapt"))
    assert (baseline.optimiser, baseline.learning_rate, baseline.batch_size, baseline.steps) == (
        "sgd",
        0.007,
        8,
        3750,
    )
    assert (adapted.optimiser, adapted.learning_rate, adapted.batch_size) == ("adam", 2e-4, 1)
    assert (adapted.model, adapted.options["width"], adapted.options["blocks"]) == (
        "pspnet-resnet101",
        64,
        9,
    )
    assert '"by": "frame"' in (data / "splits" / "paper.json").read_text()
    thesis = planned("thesis", method="source-only", batch_size=3)
    assert (thesis.optimiser, thesis.taxonomy, thesis.steps) == ("rmsprop", "mss12", 25 * 6 // 3)


@pytest.mark.parametrize("preset", ["paper", "thesis"])
def test_presets_train(data, preset):
    assert train(data, "run", preset=preset, **TINY | {"steps": 2}).finished


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "sceneadpt"}, "Did you mean 'sceneadapt'"),
        ({"method": "lsd"}, "needs a target"),
        ({"method": "nowhere:Nothing"}, "Cannot load the method"),
        ({"method": "./mine.py:Mine"}, "Write module:Class"),
        ({"model": "pspnet-resnet17"}, "Did you mean 'resnet1"),
        ({"stepz": 3}, "Did you mean 'steps'"),
        ({"steps": 0}, "at least 1"),
        ({"steps": "many"}, "type int"),
        ({"mix": (1, 2)}, "for 1 sources"),
        ({"device": "gpu"}, "Cannot use the device"),
        ({"method": "lsd", "target": "streets", "options": {"gen": 1}}, "Did you mean 'gan'"),
    ],
)
def test_mistakes_are_explained_and_leave_no_run(data, given, message):
    with pytest.raises(SceneAdaptError, match=message):
        train(data, "run", **TINY | given)
    assert not Path("run").exists()


WORKER = """
import json, os, sys
from sceneadapt import evaluate, train
from sceneadapt.hardware import join_processes
from sceneadapt.methods import METHODS

class Watched(METHODS["sceneadapt"]):
    def after_step(self, step):
        record["weights"] = sum(weight.double().sum().item() for weight in self.parameters())

    def losses(self, batch, step):
        record.setdefault("frames", batch["source"].frames.tolist())
        return super().losses(batch, step)

record = {}
with join_processes("cpu"):
    run = train("A", "run", target="B", method=Watched, **json.loads(sys.argv[1]))
    record["confusion"] = evaluate(run, "B", device="cpu").scores.confusion.tolist()
with open(f"rank{os.environ['RANK']}.json", "w") as file:
    json.dump(record, file)
"""


def test_two_processes_train_one_network_and_count_each_frame_once(data_root):
    fixed_view(data_root / "A")
    fixed_view(data_root / "B", yaw=10)
    Path("worker.py").write_text(WORKER)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [*torchrun, *loopback, "worker.py", json.dumps(TINY)]
    subprocess.run(command, check=True, timeout=240, env=environment)
    first, second = (json.loads(Path(f"rank{rank}.json").read_text()) for rank in range(2))
    assert first["weights"] == second["weights"]
    assert set(first["frames"]).isdisjoint(second["frames"])
    assert (
        first["confusion"] == second["confusion"] == evaluate("run", "B").scores.confusion.tolist()
    )
    assert np.sum(first["confusion"]) == 3 * 48 * 64
