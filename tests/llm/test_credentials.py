"""A secret is hidden in whatever form a server sends it back."""

import base64
import html
import json
import logging
from dataclasses import replace
from urllib.parse import quote, quote_plus

import pytest

from mobility import MobilityError, evaluate
from mobility.evaluation.experiments.schema import experiment_file
from mobility.llm import EndpointError, Model
from mobility.llm.conversation import check_connection
from tests.llm.helpers import TOWN, answer, run
from tests.llm.test_providers import groq, openrouter
from tests.support.browser import free_port
from tests.support.cities import random_city
from tests.support.endpoint import Http, calls, error, in_order, says

AWKWARD = 'Zq9"é/<b> &\\Zq8'
# The login, the query and the key. Each secret holds "Zq".
CREDENTIALS = {
    "password": ("ann:Zqhunter2hunter2@", "", ""),
    "short password": ("ann:Zq1@", "", ""),
    "no user": (":Zqhunter2@", "", ""),
    "token as the user": ("Zqtoken-1234@", "", ""),
    "awkward password": (f"ann:{quote(AWKWARD, safe='')}@", "", ""),
    "query": ("", f"?token={quote_plus(AWKWARD)}", ""),
    "short key": ("", "", "sk-Zq1"),
    "long key": ("", "", "sk-" + "Zq7" * 200),
}
ECHOES = {
    "reply": lambda text: calls(
        ("answer", {"ranking": ["P3"], "reason": text}), content=text, reasoning=text
    ),
    "stop": lambda text: error(401, text),
    "refusal": lambda text: Http(400, {"error": {"seen": [text]}}),
    "error with 200": lambda text: Http(200, {"error": {"code": 400, "message": text}}),
    "page": lambda text: Http(400, f"<p>{html.escape(text)}</p>"),
    "link": lambda text: Http(400, quote(text, safe="")),
    "no completion": lambda text: Http(200, json.dumps([text])),
    "wrapped": lambda text: openrouter(400, json.dumps({"seen": text})),
    "rejected call": groq,
}


def everything_shown(model):
    try:
        return run("llm-direct", model).to_json().decode()
    except EndpointError as stop:
        return str(stop)


@pytest.mark.slow
@pytest.mark.parametrize(("login", "query", "key"), CREDENTIALS.values(), ids=CREDENTIALS)
def test_an_echoed_secret_is_never_shown_logged_or_stored(server, home, caplog, login, query, key):
    caplog.set_level(logging.DEBUG)
    model = Model("scripted", server.url.replace("//", f"//{login}") + query, key, fresh=True)

    def seen():
        header = server.headers[-1]["authorization"]
        plain = base64.b64decode(header.split()[1]).decode() if login else AWKWARD * bool(query)
        return f"Saw {header} and {plain} at {server.paths[-1]}"

    for kind, echo in ECHOES.items():
        server.script = lambda body, echo=echo: echo(seen())
        shown = everything_shown(model)
        assert "Zq" in seen() and "Saw" in shown and "[hidden]" in shown, kind
        shown += f"{model!r} {model.provenance()} {caplog.text}"
        shown += "".join(path.read_text("latin-1") for path in home.glob("replies.sqlite*"))
        assert "Zq" not in shown, kind
        assert not login or server.headers[-1]["authorization"].split()[1][:8] not in shown, kind


@pytest.mark.slow
@pytest.mark.parametrize("token", ["Zq1", "tok_Zq81hunter2hunter2", quote(AWKWARD, safe="")])
def test_a_token_in_the_path_is_sent_and_never_shown_logged_or_stored(server, home, caplog, token):
    caplog.set_level(logging.DEBUG)
    model = Model("scripted", server.url.replace("/v1", f"/{token}/v1"))
    stored = evaluate(random_city(2), "llm-direct", model=model, limit=2)
    shown = json.dumps(stored.summary()) + experiment_file("any", [stored], {stored.id: "a"}).decode()
    assert server.paths[-1].endswith(f"/{token}/v1/chat/completions") and "/[hidden-" in shown
    for kind, echo in ECHOES.items():
        server.script = lambda body, echo=echo: echo(f"Saw {server.paths[-1]}")
        said = everything_shown(replace(model, fresh=True))
        assert "Saw" in said, kind
        shown += said
    shown += everything_shown(Model("scripted", f"http://127.0.0.1:{free_port()}/{token}/v1"))
    assert "Could not connect" in shown and "Zq" not in shown + caplog.text + repr(model)
    assert not any(token.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_hidden_paths_still_tell_addresses_apart_and_are_never_asked():
    one, other = (Model("any", f"http://127.0.0.1:9/{team}/openai/v1") for team in ("red", "blue"))
    assert one.address != other.address and one.address.endswith("]/openai/v1")
    assert Model("any", "http://127.0.0.1:9/api/v1beta/openai/").address.endswith(":9/api/v1beta/openai")
    with pytest.raises(MobilityError, match="Write it whole"):
        Model("any", one.address)


@pytest.mark.parametrize("padding", [230, 390, 1990])
def test_a_quote_is_shortened_only_after_the_secret_is_hidden(server, padding):
    key = "Zq7" * 10
    for lead in ("." * padding, " " * padding):
        server.script = in_order(then=Http(200, lead + key))
        assert "Zq" not in everything_shown(server.model(key=key))


def test_part_of_a_secret_is_hidden_where_the_server_or_the_deadline_cut_it(server):
    key = "sk-" + "Zq7" * 20
    server.script = in_order(error(401, f"Wrong key {key[:30]}..."))
    assert "Wrong key [hidden]..." in everything_shown(server.model(key=key))
    server.script = in_order(Http(401, iter([b" " * 19_990 + key.encode() + b" " * 33_000_000])))
    assert "Zq" not in everything_shown(server.model(key=key))


def test_the_environments_headers_are_secrets_too(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Api-Key: Zq-gateway-key")
    server.script = lambda body: says(f"Saw {server.headers[-1]['x-api-key']}")
    shown = everything_shown(Model.from_environment("scripted"))
    assert "Saw [hidden]" in shown and "Zq" not in shown


def test_the_connection_test_hides_secrets_among_the_models_that_it_lists(server):
    server.script = in_order(error(404, "no such model"))
    with pytest.raises(EndpointError, match=r"It lists \[hidden\]"):
        check_connection(server.model("qwen", key="scripted"))


@pytest.mark.parametrize("key", ["P3", "x", "ranking", "answer", "function", '"'])
def test_hiding_a_secret_never_changes_the_answer(server, key):
    server.script = in_order(calls(answer("P3", "P1")))
    assert TOWN.ids(run("llm-direct", server.model(key=key)).ranking) == ["gym", "home"]
