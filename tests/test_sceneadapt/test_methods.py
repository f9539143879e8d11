"""The shared test that every method passes, and what is particular to each."""

import re
from pathlib import Path

import numpy as np
import pytest

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.sample import Window
from sceneadapt import evaluate, train
from sceneadapt.methods import METHODS
from sceneadapt.planning import plan_run
from tests.generated import streets
from tests.test_sceneadapt.tiny import TINY, build, fixed_view, same_weights, stop_at

# For each loss, the networks that its gradient must reach, and no others.
REACH = {
    "sceneadapt": {
        "l1": {"segmenter", "generator"},
        "gan": {"segmenter", "generator"},
        "discriminator": {"discriminator"},
    },
    "adaptsegnet": {"gan": {"segmenter"}, "discriminator": {"discriminators"}},
    "lsd": {"gan": {"segmenter"}, "generator": {"generator"}, "discriminator": {"critic"}},
    "self-training": {"target": {"segmenter"}},
    "fixed-camera": {"target": {"segmenter"}},
}


@pytest.fixture
def pair(data_root):
    fixed_view(data_root / "A")
    fixed_view(data_root / "B", yaw=10)
    return {"source": "A", "target": "B"}


@pytest.mark.parametrize("name", METHODS)
def test_losses_reach_the_right_networks(tmp_path, pair, name):
    # An untrained teacher is sure of nothing.
    options = {"confidence": 0} if "confidence" in METHODS[name].defaults else {}
    method, batch = build(tmp_path, method=name, batch_size=1, options=options, **pair)
    reached = {}
    for term, loss in method.losses(batch, 0).items():
        method.zero_grad()
        loss.backward(retain_graph=True)
        moved = (n for n, w in method.named_parameters() if w.grad is not None and w.grad.any())
        reached[term] = {weight.partition(".")[0] for weight in moved}
    assert reached == {"semantic": {"segmenter"}, **REACH.get(name, {})}
    own = {
        id(w) for n, w in method.named_parameters() if not n.startswith(("segmenter", "teacher"))
    }
    groups = [group for optimiser in method.optimisers() for group in optimiser.param_groups]
    assert {id(weight) for group in groups for weight in group["params"]} == own


@pytest.mark.parametrize("name", METHODS)
def test_it_learns(pair, name):
    run = train(out="run", method=name, **pair, **TINY | {"steps": 30})
    per_class = evaluate(run, "B").to_json()["per_class"]
    assert min(per_class[label]["iou"] for label in ("road", "sky", "car")) > 0.6


@pytest.mark.parametrize("name", METHODS)
def test_a_resumed_run_equals_an_unbroken_one_that_had_other_target_labels(data_root, pair, name):
    settings = TINY | {"source": "A", "method": name, "steps": 12}
    unbroken = train(out="unbroken", target="B", **settings)
    if name != "fine-tune":
        fixed_view(data_root / "absent", yaw=10, labels="absent")
    target = "B" if name == "fine-tune" else "absent"
    with pytest.raises(KeyboardInterrupt):
        train(out="broken", target=target, progress=stop_at(11), **settings)
    steps = []
    resumed = train(
        out="broken", target=target, progress=lambda *news: steps.append(news), **settings
    )
    assert steps == [("Training", 11, 12), ("Training", 12, 12)]
    assert same_weights(resumed, unbroken)
    assert [entry["step"] for entry in resumed.log()] == [10, 12]


@pytest.mark.parametrize("name", METHODS)
def test_only_fine_tune_sees_target_labels(data_root, pair, name):
    fixed_view(data_root / "scrambled", yaw=10, labels="scrambled")
    settings = TINY | {"method": name, "steps": 2, "validations": 2, "keep": "best"}
    runs = [train("A", f"run-{target}", target=target, **settings) for target in ("B", "scrambled")]
    assert same_weights(*runs) == (name != "fine-tune")


@pytest.mark.parametrize(
    ("options", "terms"),
    [({"gan": 0}, {"semantic", "l1"}), ({"l1": 0}, {"semantic", "gan", "discriminator"})],
)
def test_sceneadapts_losses_can_be_turned_off(tmp_path, pair, options, terms):
    method, batch = build(tmp_path, method="sceneadapt", options=options, crop=34, **pair)
    assert set(method.losses(batch, 0)) == terms


def test_adaptsegnet_has_two_levels_on_pspnet(tmp_path, pair):
    method, batch = build(tmp_path, method="adaptsegnet", model="pspnet-resnet10t", **pair)
    assert {"auxiliary_gan", "auxiliary_discriminator"} < set(method.losses(batch, 0))


def test_warp_shows_the_source_as_the_target_sees_it(tmp_path, pair):
    method, _ = build(tmp_path, method="warp", **pair)
    _, label = method.streams()["source"].parts[0].read(0, Window(8, 4, 40, 60))
    truth = open_dataset("B", "train", "cityscapes19")[0].label[8:, 4:]
    assert 0.7 < np.mean(label != 255) < 0.9
    assert np.mean(label[label != 255] == truth[label != 255]) > 0.99


def test_warp_refuses_views_that_do_not_overlap(tmp_path, data_root, pair):
    fixed_view(data_root / "behind", yaw=180)
    with pytest.raises(SceneAdaptError, match="do not overlap"):
        build(tmp_path, method="warp", source="A", target="behind")


def test_the_default_method_suits_the_target(tmp_path, data_root, pair):
    streets(data_root / "drive")
    for target, expected in {
        "B": "fixed-camera",
        "drive": "self-training",
        "": "source-only",
    }.items():
        assert plan_run({"source": "A", "target": target}, None, False).settings.method == expected


def test_the_documented_method_of_ones_own(pair):
    page = (Path(__file__).parents[2] / "docs" / "own-method.md").read_text()
    Path("entropy.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    run = train(out="run", method="entropy:MinimumEntropy", options={"weight": 0.5}, **pair, **TINY)
    assert run.log()[-1]["entropy"] > 0
    assert run.settings.options["weight"] == 0.5
    Path("entropy.py").unlink()  # a run never needs its method's code again
    assert evaluate("run", "B").scores.confusion.sum() == 3 * 48 * 64
