"""What leaves the machine, and what reaches the disk."""

import json
import logging
import re
from dataclasses import replace

import pytest

from mobility.datasets.model import Dataset
from mobility.history import Timeline
from mobility.history.settings import Settings
from mobility.llm import Model
from tests.llm.helpers import MODEL_METHODS, late_queries, run
from tests.support import command
from tests.support.cities import random_city
from tests.support.endpoint import endpoint, error, in_order, well_behaved

KEY = "sk-test-4f9a1c77e2b04d55"


def leaky(body):
    return well_behaved(body) | {"content": f"Your key is {KEY}."}


@pytest.mark.slow
def test_the_key_is_in_no_file_export_output_or_url(server, home, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_LOG", "debug")
    server.script = in_order(error(500, f"Bad day for {KEY}"), error(400, f"No, {KEY}"), then=leaky)
    arguments = ("evaluate", "demo", "--method", "agentmob", "--model", "scripted", "--limit", 4, "--json")
    done = command.run(*arguments, "--predictions", tmp_path / "answers.jsonl")
    assert done.returncode == 0, done.stderr
    server.script = in_order(then=error(401, f"Incorrect API key provided: {KEY}"))
    refused = command.refusal(*arguments, "--fresh")

    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert "refused the key" in refused
    assert KEY not in done.stdout + done.stderr + refused + json.dumps([server.paths, server.requests])
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Your key is [hidden]" in stored and KEY.encode() not in stored


def test_the_key_is_in_no_trace_log_repr_or_provenance(server, caplog):
    caplog.set_level(logging.DEBUG)
    server.script, model = leaky, server.model(key=KEY)
    written = run("agentmob", model).to_json().decode() + repr(model) + json.dumps(model.provenance())
    assert KEY not in written + caplog.text


def test_the_environments_credentials_go_to_no_other_endpoint(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", f"org-{KEY}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Api-Key: {KEY}\nAuthorization: Bearer {KEY}")
    run("llm-mob", Model.from_environment("scripted"))
    with endpoint() as typed:
        run("llm-mob", typed.model())
    assert server.headers[0]["x-api-key"] == KEY and KEY not in json.dumps(typed.headers)


@pytest.mark.slow
@pytest.mark.parametrize("method", MODEL_METHODS)
def test_no_user_id_place_id_date_or_coordinate_is_sent(server, method):
    data = random_city(3).dataset
    secret = Timeline(replace(data, user_ids=data.user_ids + "-secret"))
    for query in late_queries(secret, 2):
        run(method, server.model(), secret, query, settings=Settings(region_length=10))
    sent = json.dumps(server.requests)
    assert "Kind " in sent or method == "llm-mob"
    assert not re.search(r"secret|\bp\d+\b|\b2024\b|\b(40|7[34])\.\d\d|87G\w{5}", sent)


@pytest.mark.slow
@pytest.mark.parametrize("method", MODEL_METHODS)
def test_prompts_do_not_depend_on_later_visits(server, method):
    whole = random_city(4)
    query, data = late_queries(whole, 800)[0], whole.dataset
    visits = data.visit_frame()
    past = Timeline(Dataset.from_frames(data.info, visits[visits["time"] < query.time], data.places))
    run(method, server.model(), whole, query)
    paid = len(server.requests)
    run(method, server.model(), past, query)
    assert 0 < paid == len(server.requests)  # the cache held every request
