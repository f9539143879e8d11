"""The CUDA path. These are skipped on a machine without a GPU."""

import pytest
import torch

from sa_datasets import open_dataset
from sceneadapt import evaluate, train
from sceneadapt.methods import METHODS
from sceneadapt.models import MODELS
from tests.test_sceneadapt.tiny import TINY, fixed_view, stop_at

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

ON_CUDA = TINY | {"device": "cuda", "workers": 1, "short_side": 48, "learning_rate": 5e-3}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_resumes_and_learns_and_its_run_serves_on_a_cpu(data_root, name):
    fixed_view(data_root / "A")
    fixed_view(data_root / "B", yaw=10)
    given = ON_CUDA | {"source": "A", "target": "B", "out": "run", "method": name, "steps": 40}
    with pytest.raises(KeyboardInterrupt):
        train(**given, progress=stop_at(25))
    run = train(**given)
    on_gpu, on_cpu = (evaluate(run, "B", device=device).scores for device in ("cuda", "cpu"))
    assert on_gpu.pixel_accuracy > 0.8
    assert on_gpu.pixel_accuracy == pytest.approx(on_cpu.pixel_accuracy, abs=0.01)


@pytest.mark.parametrize("family", MODELS)
def test_a_network_trains_in_mixed_precision_with_a_batch_of_one(data_root, family):
    data = fixed_view(data_root / "A")
    run = train(data, "run", **ON_CUDA | {"model": family, "batch_size": 1, "crop": 48})
    assert all(weight.isfinite().all() for weight in run.weights().values())
    assert run.predictor("cuda")(open_dataset(data)[0].image).shape == (48, 64)
