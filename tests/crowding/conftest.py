import pytest
from toy_networks import Reader

import bipole

ROWS = {"one": "square", "seven": " ".join(["square"] * 7)}


@pytest.fixture
def quick():
    """Run the bench at a size that takes a second or two."""

    def run(model=None, **settings):
        defaults = {"configs": ROWS, "trials": 64, "repeats": 2, "images": 640, "device": "cpu"}
        return bipole.crowding(Reader() if model is None else model, **defaults | settings)

    return run


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BIPOLE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
