import sys
import textwrap

import pytest

from mobility.datasets.store import save_dataset
from tests.support.cities import random_city


@pytest.fixture
def town():
    timeline = random_city(3)
    save_dataset(timeline.dataset)
    return timeline


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a user's file, and return its path as text."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def written(source, name="mine.py"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        path.write_text(textwrap.dedent(source), "utf-8")
        return str(path)

    return written


@pytest.fixture
def cell():
    """Run a notebook's cell, and return the notebook's names."""
    names = {"__name__": "notebook"}
    return lambda source: (exec(textwrap.dedent(source), names), names)[1]
