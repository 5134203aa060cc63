import gc
import os
import sys

import pytest

from tests.support.needs import real_data_folder

pytest_plugins = ["tests.support.browser_fixtures"]

# The tests start hundreds of processes, and without bytecode each would compile all that it imports.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each worker is dealt a consecutive share. The long tests open it, so that all workers end together."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    long = [item for item in items if "browser" in item.fixturenames]
    short = [item for item in items if "browser" not in item.fixturenames]
    size = len(items)
    items.clear()
    for worker in range(workers):
        share, first = (size - len(items)) // (workers - worker), long[worker::workers]
        room = max(share - len(first), 0)
        items += first + short[:room]
        del short[:room]
    assert len(items) == size


def pytest_collection_finish():
    """The collector would spend its time walking all that has been imported."""
    gc.freeze()
    gc.set_threshold(50_000)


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
