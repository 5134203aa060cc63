import pytest

from mobility.llm import attempts
from tests.support.endpoint import endpoint


@pytest.fixture
def server(monkeypatch):
    """A well-behaved model, which is also the environment's endpoint. A test may set another `script`."""
    monkeypatch.setattr(attempts, "FIRST_BACKOFF", 0.001)
    with endpoint() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running
