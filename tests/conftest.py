from pathlib import Path

import pytest

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"


def pytest_addoption(parser):
    parser.addoption(
        "--carla",
        metavar="HOST:PORT",
        help="also check our assumptions against the real CARLA server at this address",
    )


@pytest.fixture(scope="session")
def samples():
    """Real files of the public datasets. Their terms keep them out of the repository."""
    if not SAMPLES.is_dir():
        pytest.skip(f"no real samples in {SAMPLES}")
    return SAMPLES


@pytest.fixture(autouse=True)
def data_root(tmp_path, monkeypatch):
    """Every test has its own working folder and data root."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SA_DATA", str(tmp_path / "data"))
    return tmp_path / "data"
