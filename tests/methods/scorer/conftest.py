import pytest

from mobility.methods.scorer import training


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    monkeypatch.setattr(training, "MOST_CASES", 400)
