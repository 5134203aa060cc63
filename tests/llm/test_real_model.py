"""A real small model: its recorded mistakes, and an opt-in run against the model itself."""

import json
import os
from pathlib import Path

import pytest

from mobility.datasets.demo import demo_city
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.llm import Model
from mobility.tracing.events import BadReply
from tests.llm.helpers import run
from tests.support.endpoint import calls, in_order, says

# Replies of SmolLM2-1.7B-Instruct on `demo`, each with the replies that led up to it.
RECORDED = json.loads(Path(__file__).with_name("smol_replies.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def demo():
    return Timeline(demo_city())


@pytest.mark.parametrize("case", RECORDED, ids=[case["mistake"] for case in RECORDED])
def test_a_recorded_mistake_is_mended(server, demo, case):
    replies = (says(each) if isinstance(each, str) else calls(*map(tuple, each)) for each in case["replies"])
    server.script = in_order(*replies)
    model, query = server.model(mode=case["mode"]), Query(case["user"], case["time"])
    trace = run(case["method"], model, demo, query, without=case.get("without", ()))
    assert trace.first(BadReply).how == case["mended"] and case["problem"] in trace.first(BadReply).problem
    assert trace.ranking and len(set(trace.ranking)) == len(trace.ranking)


@pytest.mark.skipif(
    not os.environ.get("MOBILITY_TEST_MODEL"),
    reason="opt-in: set MOBILITY_TEST_MODEL to a model's name and MOBILITY_TEST_ENDPOINT to its address",
)
@pytest.mark.parametrize("method", ["llm-mob", "agentmob", "tool4poi"])
def test_a_real_model_gets_through_ten_real_cases(real_data, method):
    from benchmarks.models import REAL_TIMEOUT, real_run

    name, address = os.environ["MOBILITY_TEST_MODEL"], os.environ["MOBILITY_TEST_ENDPOINT"]
    report = real_run(method, Model(name, address, mode="json", timeout=REAL_TIMEOUT))
    print(method, report)
    assert (report["cases"], report["failed"]) == (10, 0)
    assert report["valid after repair"] > 0.5
