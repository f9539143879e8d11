import pytest

from tests.test_capture.stand_in import StandIn


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """The client would keep the stand-in's navigation mesh in the user's own cache."""
    monkeypatch.setenv("CARLA_CACHE_DIR", str(tmp_path / "carla-cache"))


@pytest.fixture
def server(private_cache):
    with StandIn() as stand_in:
        yield stand_in
