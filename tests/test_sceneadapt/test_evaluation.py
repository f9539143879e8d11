import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from sa_datasets import SceneAdaptError, open_dataset, write_dataset
from sa_datasets.taxonomies import class_table, load_taxonomy, lookup_table
from sa_tools import evaluate as sa_eval
from sa_tools import train as sa_train
from sceneadapt import evaluate, load_run, train
from sceneadapt.metrics import Scores, confusion_matrix
from tests.generated import info, street, streets
from tests.test_sceneadapt.tiny import TINY, fixed_view


def test_scores_equal_those_of_cityscapesscripts(tmp_path, monkeypatch):
    # cityscapesscripts calls this, and NumPy no longer has it.
    monkeypatch.setattr(np, "in1d", lambda a, b: np.isin(a, b).ravel(), raising=False)
    from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as official

    taxonomy, random = load_taxonomy("cityscapes19"), np.random.default_rng(0)
    lookup = lookup_table(class_table("cityscapes"), taxonomy)
    confusion, truths, predictions = 0, [], []
    for number in range(3):
        # Void, a class that is only predicted (bus), and classes that are nowhere.
        truth = random.choice(np.uint8([0, 4, 7, 8, 11, 23, 24, 26]), (20, 30))
        guesses = random.choice(np.uint8([7, 8, 11, 23, 26, 28]), truth.shape)
        prediction = np.where((random.random(truth.shape) < 0.6) & (truth > 4), truth, guesses)
        confusion += confusion_matrix(lookup[truth], lookup[prediction], 19)
        for paths, kind, ids in ((truths, "truth", truth), (predictions, "guess", prediction)):
            paths.append(str(tmp_path / f"{kind}{number}.png"))
            Image.fromarray(ids).save(paths[-1])
    for name, value in {
        "evalInstLevelScore": False,
        "quiet": True,
        "exportFile": "out/x.json",
    }.items():
        monkeypatch.setattr(official.args, name, value)
    expected = official.evaluateImgLists(predictions, truths, official.args)
    scores = Scores(taxonomy, confusion)
    assert scores.miou == pytest.approx(expected["averageScoreClasses"], abs=1e-12)
    np.testing.assert_allclose(
        scores.iou, [expected["classScores"][name] for name in taxonomy.names]
    )


def test_the_scores_of_long_et_al():
    confusion = np.zeros((19, 19), np.int64)
    confusion[0, [0, 13]], confusion[13, [0, 13]], confusion[16, 0] = (6, 2), (1, 1), 10
    scores = Scores(load_taxonomy("cityscapes19"), confusion)
    assert scores.pixel_accuracy == 7 / 20
    assert scores.mean_accuracy == pytest.approx((6 / 8 + 1 / 2 + 0) / 3)
    assert scores.miou == pytest.approx((6 / 19 + 1 / 4 + 0) / 3)
    assert scores.moving_miou == pytest.approx(1 / 8)
    assert scores.frequency_weighted_iou == pytest.approx(0.4 * 6 / 19 + 0.1 / 4)
    assert Scores(load_taxonomy("synthia16"), confusion).miou == pytest.approx((6 / 19 + 1 / 4) / 2)


def test_trained_frames_and_their_twins_are_refused(data_root):
    run = train(fixed_view(data_root / "A"), "run", **TINY)
    twin = fixed_view(data_root / "B", yaw=10)
    assert evaluate(run, twin).split == "test"
    for dataset, split in (("A", "train"), ("A", "all"), (twin, "train")):
        with pytest.raises(SceneAdaptError, match=r"trained on 9 of.*--allow-seen"):
            evaluate(run, dataset, split)
    assert len(evaluate(run, twin, "all", allow_seen=True).dataset) == 15


def test_a_copy_of_a_trained_image_is_left_out(data_root, trained):
    run, data = trained
    copy = replace(open_dataset(data, "train")[0], key="renamed")
    write_dataset(data_root / "other", info(), [copy, street(0, seed=9)])
    evaluation = evaluate(run, "other", "all")
    assert (len(evaluation.dataset), evaluation.copies) == (1, 1)


def test_validation_stands_in_for_an_unlabelled_test_split(data_root, trained):
    samples = [
        street(0, seed=9, official_split="val"),
        street(1, label=None, official_split="test"),
    ]
    assert evaluate(trained[0], write_dataset(data_root / "a", info(), samples)).split == "val"
    with pytest.raises(SceneAdaptError, match="Without labels there is no score"):
        evaluate(trained[0], write_dataset(data_root / "b", info(), samples[1:]))


@pytest.mark.parametrize("place", [20, -20])
def test_damaged_weights_are_refused(trained, place):
    weights = shutil.copytree(trained[0].folder, "run") + "/weights.safetensors"
    content = np.fromfile(weights, np.uint8)
    content[place] ^= 1
    content.tofile(weights)
    with pytest.raises(SceneAdaptError, match="damaged"):
        load_run("run").predictor()


def test_train_and_eval_commands(data_root, tmp_path):
    streets(data_root / "one")
    streets(data_root / "<b>two", seed=1)
    arguments = "--source one <b>two:share=0.5 --model light-resnet10t --weights none --steps 3"
    result = CliRunner().invoke(
        sa_train.main, [*arguments.split(), "--set", "warmup=0", "--out", "run"]
    )
    assert result.exit_code == 0, result.output
    assert "Taxonomy cityscapes19" in result.output
    assert [data["frames"] for data in load_run("run").data] == [6, 3]

    result = CliRunner().invoke(sa_eval.main, ["run", "<b>two", "--json"])
    scores = json.loads(result.stdout)
    assert (scores["split"], scores["frames"]) == ("test", 2)
    assert scores["miou"] == evaluate("run", "<b>two").scores.miou
    assert sum(own["pixels"] for own in scores["per_class"].values()) == 2 * 48 * 64
    assert "mIoU" in CliRunner().invoke(sa_eval.main, ["run", "one", "<b>two"]).stdout
    pages = [page.read_text() for page in (tmp_path / "run").glob("*.html")]
    assert len(pages) == 3
    assert all("&lt;b&gt;two" in page and "<b>two" not in page for page in pages)
