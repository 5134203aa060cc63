import json
import re
import subprocess
import sys

import pytest

import mobility
from mobility.cli.common import progress_bar
from mobility.datasets.store import save_dataset
from tests.support.cities import city, random_city
from tests.support.command import COMMAND, refusal, run, run_json
from tests.support.endpoint import calls, endpoint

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


@pytest.mark.slow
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


def test_predict_prints_the_models_reason_with_names_and_what_it_made_up():
    reply = calls(("answer", {"ranking": ["P1"], "reason": "P1 has 9473 visits."}))
    with endpoint(lambda _: reply) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        printed = run(
            "predict", *CASE, "--method", "agentmob", "--without", "fast-path", "--model", "m"
        ).stdout
    assert re.search(r"reason at step \d: (?!P1 ).+ has 9473 visits\. \(Unsupported: 9473\.\)", printed)


def test_predict_chooses_among_visits_at_one_time():
    save_dataset(city(ann="Mon 08:00 home, Mon 09:00 bar, Mon 09:00 gym").dataset)
    case = ("predict", "town", "--user", "ann", "--at", "2024-01-01T09:00", "--method", "markov")
    assert "Truth: bar.\nThe user also visited gym" in run(*case).stdout
    assert run_json(*case, "--place", "gym")["truth"] == "gym"
    assert "visited bar, gym, and not 'home'" in refusal(*case, "--place", "home")


def test_long_work_reports_its_progress_when_the_output_is_no_terminal(monkeypatch, capsys):
    seconds = iter(range(0, 1000, 5))
    monkeypatch.setattr("mobility.cli.common.monotonic", lambda: next(seconds))
    with progress_bar() as progress:
        for epoch in range(1, 10):
            progress("Fitting", epoch, 9)
    assert capsys.readouterr().err.splitlines() == [
        "[0:00:10] Fitting: 2 of 9",
        "[0:00:20] Fitting: 4 of 9",
        "[0:00:40] Fitting: 8 of 9",
    ]


@pytest.mark.slow
def test_the_list_of_runs_gives_accuracy_tokens_and_date_and_one_row_for_an_evaluation(monkeypatch):
    save_dataset(random_city(0).dataset)
    with endpoint() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert run("evaluate", "random", "--method", "agentmob", "--model", "m", "--limit", 5).returncode == 0
    listed = run_json("runs")
    [asked] = (each for each in listed if each["tokens"])
    summary = run_json("runs", asked["run"])
    assert (asked["acc@1"], asked["tokens"]) == (summary["metrics"]["all"]["acc@1"], summary["tokens"])
    printed = run("runs").stdout
    assert [each["run"] for each in listed if each["run"] in printed] == [asked["run"]]
    assert f"{asked['tokens']:,}" in printed and asked["started"][:10] in printed
    assert len(listed) == 6 and all(each["run"] in run("runs", "--all").stdout for each in listed)
