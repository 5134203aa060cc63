"""The temperature and the seed: what is sent, what is dropped, and which replies are reused."""

import pytest

from mobility import MobilityError, evaluate
from mobility.tracing.events import ModelCalled
from tests.llm.helpers import run
from tests.support.cities import random_city
from tests.support.endpoint import Http, error, in_order, well_behaved

CITY = random_city(2)
REFUSALS = {
    "temperature": error(400, "Unsupported value: 'temperature' does not support 0 with this model."),
    "seed": Http(422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"], "input": 7}]}),
}


def sampling(body):
    return {name: body[name] for name in ("temperature", "seed") if name in body}


def test_a_reply_is_reused_only_under_the_same_sampling(server):
    for options in [{}, {"temperature": 0}, {"temperature": 0.7}, {"seed": 0}, {"temperature": "server"}] * 2:
        run("llm-mob", server.model(**options))
    sent = [{"temperature": 0}, {"temperature": 0.7}, {"temperature": 0, "seed": 0}, {}]
    assert list(map(sampling, server.requests)) == sent


def test_sampling_reaches_the_model_and_tells_runs_apart(server):
    plain = evaluate(CITY, "llm-mob", model="scripted", limit=1)
    warm = evaluate(CITY, "llm-mob", model="scripted", limit=1, temperature=0.7, seed=3)
    assert sampling(server.requests[-1]) == {"temperature": 0.7, "seed": 3}
    assert (plain.label, warm.label) == (
        "llm-mob · scripted",
        "llm-mob · scripted · temperature 0.7 · seed 3",
    )


@pytest.mark.parametrize(("refused", "kept"), [("temperature", "seed"), ("seed", "temperature")])
def test_what_a_server_refuses_is_dropped_and_recorded(server, refused, kept):
    server.script = lambda body: REFUSALS[refused] if refused in body else well_behaved(body)
    for _ in ("asked", "from the cache"):
        calls = run("agentmob", server.model(seed=7)).all(ModelCalled)
        assert {call.adapted for call in calls} == {f"no {refused}"}
    assert [[*sampling(body)] for body in server.requests[1:]] == [[kept]] * len(calls)
    run("agentmob", server.model(seed=8, temperature=1))  # other values may yet be taken
    assert len(sampling(server.requests[len(calls) + 1])) == 2


def test_an_error_about_something_else_keeps_the_sampling(server):
    echo = "doubao-seed-1 does not support tools. Input: {'temperature': 0.0, \"seed\": 7}"
    server.script = in_order(error(400, echo))
    call = run("llm-mob", server.model(seed=7)).first(ModelCalled)
    assert call.adapted == "a JSON schema in place of tools"


@pytest.mark.parametrize(
    "wrong", [{"temperature": each} for each in (-1, 2.5, float("nan"), "hot", None)] + [{"seed": 1.5}]
)
def test_impossible_sampling_is_refused(server, wrong):
    with pytest.raises(MobilityError, match=f"The {next(iter(wrong))} cannot be"):
        server.model(**wrong)
