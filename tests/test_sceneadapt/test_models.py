import pytest
import timm
import torch
from huggingface_hub import constants as hub
from safetensors.torch import save_file
from torch.nn import functional as F

from sa_datasets import SceneAdaptError
from sceneadapt.models import MODELS, create_model
from sceneadapt.models.adversarial import PatchGAN
from sceneadapt.models.segmenter import PooledBranch


@pytest.mark.parametrize("family", MODELS)
def test_any_size_and_a_batch_of_one(family):
    model = create_model(family if family == "dinov2" else f"{family}-resnet18", 5, "none")
    output = model(torch.rand(1, 3, 37, 53))
    assert output.scores.shape == (1, 5, 37, 53)
    (output.scores.sum() + (0 if output.auxiliary is None else output.auxiliary.sum())).backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []
    assert model.eval()(torch.rand(1, 3, 1, 3)).scores.shape == (1, 5, 1, 3)


def test_pspnet_has_the_published_shape_on_resnet101():
    with torch.device("meta"):
        model = create_model("pspnet-resnet101", 13, "none")
    assert model.head[0][0].weight.shape == (512, 4096, 3, 3)
    assert model.backbone.feature_info.reduction() == [8, 8]


@pytest.mark.parametrize("bins", [1, 2, 3, 6])
def test_pooling_equals_torchs_adaptive_pooling(bins):
    branch, maps = PooledBranch(2, 2, bins), torch.rand(1, 2, 5, 13)
    expected = F.interpolate(
        branch.project(F.adaptive_avg_pool2d(maps, bins)), (5, 13), mode="bilinear"
    )
    torch.testing.assert_close(branch(maps), expected, atol=1e-4, rtol=1e-4)


def test_dinov2s_embedding_equals_timms():
    model, images = create_model("dinov2", 2, "none").eval(), torch.rand(1, 3, 56, 84)
    model.backbone.pos_embed.data[:, 1:] = torch.linspace(-0.1, 0.1, 37).repeat(37)[
        :, None
    ] * torch.rand(384)
    expected = model.backbone.forward_features((images - model.mean) / model.deviation)[:, 1:]
    torch.testing.assert_close(model.encode(images)[-1].flatten(2).mT, expected, atol=0.05, rtol=0)


def test_the_patchgan_gives_30x30_verdicts_for_256_pixels():
    assert PatchGAN(4)(torch.rand(1, 3, 256, 256)).shape == (1, 1, 30, 30)


def test_weights_come_from_a_named_file(tmp_path):
    weights = timm.create_model("resnet10t").state_dict()
    save_file(weights, tmp_path / "own.safetensors")
    model = create_model("light-resnet10t", 3, str(tmp_path / "own.safetensors"))
    assert torch.equal(model.backbone.layer3[0].conv1.weight, weights["layer3.0.conv1.weight"])
    with pytest.raises(SceneAdaptError, match=r"Could not load .*own\.safetensors"):
        create_model("light-resnet18", 3, str(tmp_path / "own.safetensors"))


def test_a_failed_download_names_the_way_round(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(SceneAdaptError, match=r"Could not download.*--weights none"):
        create_model("light-resnet10t", 3)


def test_an_endless_hub_timeout_becomes_one_that_the_system_can_wait_for(monkeypatch):
    monkeypatch.setattr(hub, "HF_HUB_ETAG_TIMEOUT", 10**9)
    create_model("light-resnet10t", 3, "none")
    assert 1000 * hub.HF_HUB_ETAG_TIMEOUT < 2**31  # poll takes milliseconds, as a C int
