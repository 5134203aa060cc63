"""Prompts for a model of one's own never pass through the environment's proxy."""

import base64
import socket

import pytest

from mobility.llm import EndpointError, Model
from mobility.llm.addresses import is_local
from tests.llm.helpers import run
from tests.support.endpoint import endpoint, error

NAMES = {"gpu.lab.example": "127.0.0.1", "models.example": "93.184.215.14"}


@pytest.fixture
def proxy(monkeypatch):
    """It answers for whatever it is asked for. Names are looked up here, and never on the network."""
    real = socket.getaddrinfo

    def look_up(host, port, *_, **__):
        name = host.decode() if isinstance(host, bytes) else host
        number = (NAMES | {"localhost": "127.0.0.1"}).get(name, name)
        return real(number, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with endpoint() as running:
        yield running


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "gpu.lab.example"])
def test_a_model_on_this_machine_is_reached_directly(server, proxy, monkeypatch, variable, host):
    monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.server_port}")
    assert run("llm-mob", Model("scripted", server.url.replace("127.0.0.1", host))).ranking
    assert (len(server.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_which_addresses_are_local(proxy, scheme):
    here = "LOCALHOST localhost. a.localhost 127.8.9.1 0.0.0.0 [::1] [::] [::ffff:127.0.0.1] 2130706433"
    near = "10.1.2.3 172.16.0.9 192.168.1.5 100.100.1.1 [fd00::1] ollama mac.local host.docker.internal"
    far = "models.example unknown.example localhost.example 93.184.215.14 172.32.0.1 [2606:4700::1]"
    assert [host for host in f"{here} {near}".split() if not is_local(f"{scheme}://{host}:8000/v1")] == []
    assert [host for host in far.split() if is_local(f"{scheme}://{host}/v1")] == []


def test_a_public_model_is_reached_through_the_proxy_whose_login_is_hidden(proxy, monkeypatch):
    monkeypatch.setitem(NAMES, "models.example", "unknown")  # as on a network that only a proxy leads out of
    monkeypatch.setenv("HTTP_PROXY", f"http://ann:Zqhunter2@127.0.0.1:{proxy.server_port}")
    model = Model("scripted", proxy.url.replace("127.0.0.1", "models.example"), fresh=True)
    assert run("llm-mob", model).ranking and proxy.paths[0].startswith("http://models.example")
    proxy.script = lambda body: error(403, proxy.headers[-1]["proxy-authorization"])
    with pytest.raises(EndpointError, match=r"Basic \[hidden\]") as stop:
        run("llm-mob", model)
    assert base64.b64encode(b"ann:Zq").decode() not in str(stop.value)


def test_a_proxy_that_cannot_be_used_troubles_only_a_model_that_needs_it(server, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"gopher://127.0.0.1:{proxy.server_port}")
    assert run("llm-mob", server.model()).ranking
    with pytest.raises(EndpointError, match="ALL_PROXY"):
        run("llm-mob", Model("scripted", server.url.replace("127.0.0.1", "unknown.example")))
