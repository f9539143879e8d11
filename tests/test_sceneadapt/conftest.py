import pytest
import torch

from sceneadapt import train
from tests.generated import streets
from tests.test_sceneadapt.tiny import TINY


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    """Tests run side by side, and equal weights need equal thread counts."""
    torch.set_num_threads(1)


@pytest.fixture(scope="package")
def trained(tmp_path_factory, one_thread):
    """A run that has learnt the generated streets, and their folder."""
    folder = tmp_path_factory.mktemp("trained")
    data = streets(folder / "streets", 20)
    return train(data, folder / "run", **TINY | {"steps": 40}), data
