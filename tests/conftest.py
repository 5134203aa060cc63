import gc
import os
import sys

import pytest

from tests.support.needs import real_data_folder

pytest_plugins = ["tests.support.browser_fixtures"]

# Many tests start a process, and without bytecode each would compile all that it imports.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
gc.set_threshold(50_000)  # as in the program `mobility`, since the tests load far more modules than it does


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs a browser or real data is slow without saying so."""
    for item in items:
        if {"browser", "real_data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own workspace, no key, and an endpoint and tiles at a dead port on loopback."""
    monkeypatch.setenv("MOBILITY_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("MOBILITY_TILE_URL", "http://127.0.0.1:9/{z}/{x}/{y}.png")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    return real_data_folder()
