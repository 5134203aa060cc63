import json
import subprocess
import sys

import pytest

import mobility
from tests.support.command import COMMAND, refusal, run, run_json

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


def test_output_to_a_legacy_encoding_escapes_what_it_cannot_hold(tmp_path, monkeypatch):
    """Windows gives redirected output the locale's encoding."""
    name = "Café 渋谷 🍜"
    rows = (f"ann,{name},2024-03-0{day}T09:00,35.6,139.7\n" for day in range(1, 4))
    (tmp_path / "visits.csv").write_text("user,place,time,lat,lon\n" + "".join(rows), "utf-8")
    mobility.import_dataset([tmp_path / "visits.csv"], "mine")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = [*COMMAND, "predict", "mine", "--user", "ann", "--at", "2024-03-03T09:00", "--method", "markov"]
    printed = subprocess.check_output(command, encoding="cp1252")
    assert r"Café \u6e0b\u8c37 \U0001f35c" in printed
    assert "1 -> 1" in printed
    assert json.loads(subprocess.check_output([*command, "--json"], encoding="cp1252"))["ranking"] == [name]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            "evaluate demo --method markov --method tool4poi",
            "as 'markov' and as 'tool4poi', and takes one value. Run one command for each.",
        ),
        ("evaluate demo --limit=5 --method markov --limit 6", "--limit was given as '5' and as '6'"),
        ("export demo --user u32 --at 2025-05-12 --method markov -o a.pdf --output b.pdf", "'a.pdf' and as"),
        ("evaluate demo --method markov --baselines --no-baselines", "--baselines and --no-baselines"),
        ("import a.csv --name a --column lat=Y --column Latitude=X", "lat as 'Y' and as 'X'"),
    ],
)
def test_an_option_given_two_values_is_refused(arguments, cause, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [message] = refusal(*arguments.split()).splitlines()
    assert cause in message
    assert not home.exists()


def test_an_option_may_repeat_its_value_and_a_list_may_have_several():
    options = "--method tool4poi --method=tool4poi --without filterByRegions --without rerank --json"
    assert run_json("predict", *CASE, *options.split())["ranking"]


@pytest.mark.parametrize("name", ["*", "https://hub.example.edu", "hub:8000", "hub/user", ""])
def test_allow_host_takes_only_a_hosts_name(name):
    assert "one host's name" in refusal("app", "--no-browser", "--allow-host", name)
