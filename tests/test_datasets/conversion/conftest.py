import pytest


@pytest.fixture
def root(tmp_path):
    """Where a test lays out its download."""
    return tmp_path / "download"
