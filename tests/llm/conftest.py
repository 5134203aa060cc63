import time

import pytest

from mobility.llm import sending
from tests.support.endpoint import endpoint


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A well-behaved model, which is also the environment's endpoint. A test may set another `script`."""
    monkeypatch.setattr(sending, "FIRST_BACKOFF", 0.001)
    # Nothing here speaks TLS, and each new client would read every certificate.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with endpoint() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which move the clock on and take no time."""
    seconds = []
    monkeypatch.setattr(sending, "pause", lambda _, pause: seconds.append(pause))
    monkeypatch.setattr(sending, "monotonic", lambda: time.monotonic() + sum(seconds))
    return seconds
