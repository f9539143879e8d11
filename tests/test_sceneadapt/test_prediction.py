import json
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from sa_datasets import open_dataset
from sa_tools import convert, export, predict
from sceneadapt import evaluate, train
from sceneadapt.prediction import best_classes
from tests.generated import street
from tests.test_sceneadapt.tiny import TINY


def sa_predict(run, *arguments):
    return CliRunner().invoke(predict.main, list(map(str, [run.folder, *arguments])))


def test_best_classes_is_the_argmax_of_the_enlarged_scores():
    scores = torch.randn(7, 9, 11)
    enlarged = torch.nn.functional.interpolate(scores[None], (30, 41), mode="bilinear")[0]
    assert torch.equal(best_classes(scores, (30, 41)).long(), enlarged.argmax(dim=0))


def test_a_long_frame_is_tiled_without_seams(trained, monkeypatch):
    predictor = trained[0].predictor()
    image = np.hstack([street(number).image for number in range(8)])
    whole, widths = predictor(image), []
    monkeypatch.setattr(type(predictor.segmenter), "tile", 200)
    predictor.segmenter.register_forward_pre_hook(
        lambda _, inputs: widths.append(inputs[0].shape[3])
    )
    assert np.mean(predictor(image) == whole) > 0.98
    assert widths == [200] * 3


def test_a_folder_with_a_broken_file(trained):
    Path("in/sub").mkdir(parents=True)
    image = street(0, 96, 128).image
    for name in ("a.png", "sub/a.PNG"):
        Image.fromarray(image).save(f"in/{name}")
    Path("in/broken.jpg").write_bytes(b"nothing")
    result = sa_predict(trained[0], "in", "--out", "out")
    assert result.exit_code == 3
    assert "broken.jpg" in result.output
    assert sorted(path.name for path in Path("out/overlays").iterdir()) == ["a.jpg", "sub_a.jpg"]
    np.testing.assert_array_equal(Image.open("out/masks/sub_a.png"), trained[0].predictor()(image))
    assert "--overwrite" in sa_predict(trained[0], "in/a.png", "--out", "out").output
    assert sa_predict(trained[0], "in/a.png", "--out", "out", "--overwrite").exit_code == 0


def test_a_video_with_a_comparison(trained):
    video = cv2.VideoWriter("in.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    for number in range(30):
        video.write(street(number).image[..., ::-1].copy())
    video.release()
    run = trained[0]
    assert (
        sa_predict(run, "in.mp4", "--every", 2, "--before", run.folder, "--out", "out").exit_code
        == 0
    )
    assert len(list(Path("out/masks").iterdir())) == 15
    assert cv2.VideoCapture("out/overlay.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 15
    car = np.array(Image.open("out/masks/000028.png")) == run.taxonomy.names.index("car")
    assert np.mean(car == (street(28).label == 26)) > 0.9
    assert Path("out/comparison.html").read_text().count("<img") == 8 * 3


def test_prelabelled_frames_are_corrected_and_scored(trained):
    run, data = trained
    assert sa_predict(run, data, "--prelabel", 3, "--out", "check").exit_code == 0
    truth = {sample.key: sample.label for sample in open_dataset(data, "test", run.taxonomy)}
    keys = [path.stem for path in Path("check/labels").iterdir()]
    assert len(keys) == 3
    for key in keys:
        Image.fromarray(truth[key]).save(f"check/labels/{key}.png")
    assert CliRunner().invoke(convert.main, ["folder", "check"]).exit_code == 0
    expected = evaluate(run, f"{data}:key={'+'.join(keys)}").scores.confusion
    np.testing.assert_array_equal(evaluate(run, "check", "all").scores.confusion, expected)


@pytest.mark.parametrize("model", ["light", "pspnet-resnet10t"])
def test_onnx_matches_at_any_size(trained, model):
    run = (
        trained[0]
        if model == "light"
        else train(trained[1], "run", **TINY | {"model": model, "steps": 12})
    )
    result = CliRunner().invoke(
        export.main, [str(run.folder), "--format", "onnx", "--out", "m.onnx"]
    )
    assert result.exit_code == 0, result.output
    session, predictor = onnxruntime.InferenceSession("m.onnx"), run.predictor()
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(
        run.taxonomy.names
    )
    for size in ((48, 64), (301, 203), (30, 170), (9, 7)):
        image = street(1, *size).image
        (label,) = session.run(None, {"image": image})
        assert (label.shape, label.dtype) == (size, np.uint8)
        assert np.mean(label == predictor(image)) > 0.999
        assert len(np.unique(label)) > 1 or size == (9, 7)
