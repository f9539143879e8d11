"""What fixed-camera works out about a scene, checked against minitown's true labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sa_capture import capture, load_scene
from sa_datasets import SceneAdaptError, open_dataset, write_dataset
from sa_datasets.camera import homography
from sceneadapt import train
from sceneadapt.methods import fixed_camera
from sceneadapt.methods.warp import estimate_homography
from sceneadapt.models import create_model
from sceneadapt.scene import guide
from sceneadapt.scene.alignment import carry_labels, find_homographies
from sceneadapt.scene.background import fit_lighting, sample_stretch, surprise
from sceneadapt.scene.probes import fit_probe
from sceneadapt.scene.snapping import snap
from sceneadapt.scene.stretches import find_stretches
from sceneadapt.scene.surfaces import weigh_surfaces
from sceneadapt.streams import as_input
from tests.generated import streets
from tests.test_sceneadapt.tiny import TINY, build, fixed_view

SIZE = (180, 240)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    scenes = [
        load_scene(1, ["A", "B", "C"], size=SIZE[::-1]),
        load_scene(2, ["A"], size=SIZE[::-1]),
    ]
    folders = capture(
        scenes, tmp_path_factory.mktemp("town"), simulator="minitown", frames=40, workers=1
    )
    return {folder.name: open_dataset(folder, taxonomy="carla13") for folder in folders}


def sampled(dataset):
    return sample_stretch(dataset, np.arange(len(dataset)), SIZE)


def test_a_bump_is_found_to_the_frame_and_weather_is_no_bump(town, data_root, caplog, monkeypatch):
    monkeypatch.setattr("sceneadapt.scene.stretches._PROBES", 12)
    assert [len(stretch) for stretch in find_stretches(town["A1"])] == [40]
    frames = (replace(town["A1" if n < 22 else "B1"][n], view="", label=None) for n in range(40))
    bumped = open_dataset(write_dataset(data_root / "bumped", town["A1"].info, frames))
    assert [stretch.tolist() for stretch in find_stretches(bumped)] == [
        [*range(22)],
        [*range(22, 40)],
    ]

    monkeypatch.undo()
    with caplog.at_level("INFO"):
        run = train(town["C1"].path, data_root / "run", target=bumped.path, **TINY)
    assert "The camera moved between the frames" in caplog.text
    assert "Each of its 2 views is pooled apart" in caplog.text
    assert run.finished


@pytest.mark.parametrize("view", ["B1", "C1"])
def test_labels_carry_to_a_turned_or_moved_camera(town, view):
    source, target, moving = sampled(town["A1"]), sampled(town[view]), town["A1"].taxonomy.moving
    carried = carry_labels(
        source.background, source.static_label(13, moving), target.background, 13
    )
    covered = carried.sum(axis=0) > 0.5
    assert covered.mean() > 0.5
    assert np.mean((carried.argmax(axis=0) == target.static_label(13, moving))[covered]) > 0.94


def test_nothing_carries_to_another_place(town):
    assert find_homographies(sampled(town["A1"]).background, sampled(town["A2"]).background) == []


def test_an_estimated_homography_agrees_with_the_calibration(town):
    points = np.array([[60, 60, 1], [200, 70, 1], [120, 160, 1]]).T
    matrices = (
        estimate_homography(town["A1"], town["B1"]),
        homography(town["A1"].camera(0), town["B1"].camera(0)),
    )
    estimated, exact = ((matrix @ points)[:2] / (matrix @ points)[2] for matrix in matrices)
    assert np.abs(estimated - exact).max() < 0.5


def test_warp_refuses_another_town(town):
    with pytest.raises(SceneAdaptError, match="do not overlap"):
        train(town["A1"].path, "run", target=town["A2"].path, method="warp", **TINY)


def test_what_passes_surprises_the_model_of_the_empty_scene(town):
    sampling = sampled(town["A1"])
    images = as_input(torch.from_numpy(sampling.images))
    flagged = surprise(images, fit_lighting(sampling.images).expand(len(images), -1, -1, -1)) > 3
    moving = np.isin(sampling.labels, town["A1"].taxonomy.moving)
    assert flagged.numpy()[moving].mean() > 0.4
    assert flagged.numpy()[~moving].mean() < 0.1


def test_a_car_that_the_teacher_misses_is_not_taught_as_road(data_root, monkeypatch):
    view = str(fixed_view(data_root / "A"))
    built, batch = build(data_root, source=view, target=view, method="fixed-camera")
    road, car = map(built.task.taxonomy.names.index, ("road", "car"))
    built.static[:, road] = 1
    built.teacher.classifier.weight.zero_()
    built.teacher.classifier.bias.fill_(-20)[[road, car]] = torch.tensor([0.95, 0.05]).log()
    errors = torch.ones(2, 32, 32)
    errors[:, 12:20, 12:20] = 10
    monkeypatch.setattr(fixed_camera, "surprise", lambda images, models: errors)
    taught = built.opinion(batch["target"], step=0).amax(dim=1) >= built.options["confidence"]
    assert not taught[:, 12:20, 12:20].any()
    assert taught[:, :4].all()
    built.options = {**built.options, "background": 0}
    assert (built.opinion(batch["target"], step=0)[:, road] > 0.9).all()


def test_snapping_moves_a_border_onto_the_edge():
    picture = (torch.arange(40) >= 20).float().expand(3, 20, 40)
    right = (torch.arange(40) >= 23).float().expand(20, 40)
    assert torch.equal(
        snap(torch.stack([1 - right, right]), picture, 10).argmax(dim=0), picture[0].long()
    )


def test_colour_chooses_between_surfaces_only():
    shares = torch.tensor([[0.5, 0.3], [0.1, 0.1], [0.4, 0.6]])[:, None]  # road, grass, sign
    green = torch.tensor([0.1, 1.0, 0.0])[:, None, None].expand(3, 1, 2)
    assert weigh_surfaces(shares, green).argmax(dim=0).tolist() == [[1, 2]]


def test_a_probe_finds_a_rare_class():
    rare = (torch.arange(1000) < 10).float().view(1, 1, 10, 100)
    features = 3 * rare + torch.randn(1, 4, 10, 100, generator=torch.manual_seed(0))
    probe = fit_probe(features, torch.cat([1 - rare, rare], dim=1), balance=1, shrinkage=0.01)
    assert probe(features)[:, 1:][rare == 1].min() > 0.5


@pytest.mark.parametrize("method", ["self-training", "fixed-camera"])
def test_the_guide_labels_the_target_before_the_teacher_can(data_root, monkeypatch, method):
    """With an untrained DINOv2, whose features are still enough to tell three colours apart."""

    def untrained(name, classes):
        model = create_model(name, classes, "none")
        del model.backbone.blocks[4:]
        return model

    monkeypatch.setattr(guide, "create_model", untrained)
    monkeypatch.setattr(guide, "_PATCHES", 16)
    source, target = streets(data_root / "drive"), fixed_view(data_root / "B", yaw=10, count=5)
    options = {"guide_frames": 3}
    built, batch = build(
        data_root,
        source=str(source),
        target=str(target),
        method=method,
        weights="pretrained",
        options=options,
    )
    crops = batch["target"]
    confidence, labels = built.opinion(crops, step=0).max(dim=1)
    truth = open_dataset(target, "train", "cityscapes19")
    whole = torch.stack([torch.from_numpy(truth[n].label) for n in crops.frames.tolist()])
    wanted = crops.cut(whole[:, None].float())[:, 0].round()
    scenery = wanted != truth.classes.index("car")
    assert (confidence > 0.5)[scenery].float().mean() > 0.6
    assert (labels == wanted)[scenery & (confidence > 0.5)].float().mean() > 0.85
