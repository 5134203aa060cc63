import subprocess
import sys

import pytest

import mobility
from tests.support.command import refusal, run, run_json

CASE = ("demo", "--user", "u32", "--at", "2025-05-12T17:19")


def test_predict_gives_a_step_for_each_tool_call_and_agrees_with_the_api():
    printed = run_json("predict", *CASE, "--method", "tool4poi")
    steps = printed["steps"]
    assert (steps[0]["tool"], steps[-1]["tool"]) == ("findPotential", "finish")
    assert [step["candidates_before"] for step in steps[1:]] == [
        step["candidates_after"] for step in steps[:-1]
    ]
    assert printed["ranking"] == mobility.predict("demo", "u32", "2025-05-12T17:19", "tool4poi").ranking


def test_predict_says_that_rules_decided_and_that_the_demo_is_synthetic():
    first_line = run("predict", *CASE, "--method", "agentmob", "--without", "fast-path").stdout.splitlines()[
        0
    ]
    assert "(synthetic)" in first_line
    assert first_line.endswith("agentmob without fast-path, under rules")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"user": "nobody"}, "no user 'nobody'"),
        ({"at": "2020-01-01"}, "after their first visit"),
        ({"at": "teatime"}, "not a time"),
        ({"dataset": "atlantis"}, "no dataset named 'atlantis'"),
        ({"method": "oracle"}, "no method named 'oracle'"),
        ({"method": "llm-mob"}, "needs a model"),
        ({"without": ["stay_move"]}, "no tool or stage named 'stay_move'"),
    ],
)
def test_a_mistake_names_its_cause(changes, cause):
    asked = {"dataset": "demo", "user": "u32", "at": "2025-05-12T17:19", "method": "tool4poi"}
    with pytest.raises(mobility.MobilityError, match=cause):
        mobility.predict(**asked | changes)


def test_an_unreachable_endpoint_is_one_message():
    message = refusal("predict", *CASE, "--method", "tool4poi", "--model", "any")
    assert len(message.splitlines()) == 1
    assert "127.0.0.1:9" in message


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mobility", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "streamlit", "openai", "pydantic", "pyarrow"}


def test_every_public_name_exists():
    assert all(callable(getattr(mobility, name)) for name in mobility.__all__)
