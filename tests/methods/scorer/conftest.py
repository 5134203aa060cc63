import pytest

from mobility.methods.scorer import examples


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    monkeypatch.setattr(examples, "MOST_CASES", 400)
