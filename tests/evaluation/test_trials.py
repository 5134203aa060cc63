"""Trying a change on validation cases, a table of one's own, and the recorded runs."""

from pathlib import Path

import pandas as pd
import pytest

import mobility
from mobility import MobilityError, TimedTable
from mobility.api import open_timeline
from mobility.evaluation.runs import recorded
from mobility.evaluation.trials import outcome_in_words
from mobility.tracing.events import ModelCalled
from tests.support.cities import city, random_city
from tests.support.command import refusal, run_json
from tests.support.endpoint import endpoint

CITY = random_city(2)


def test_a_change_is_the_paired_difference_of_two_validation_runs():
    paired = mobility.try_change("demo", "tool4poi", without="findPotential")
    plain, changed = (
        mobility.evaluate("demo", "tool4poi", split="validation", without=w) for w in ((), "findPotential")
    )
    assert (paired.first.record.case_set, paired.second.record.split) == (plain.record.case_set, "validation")
    gain = changed.metrics["all"]["acc@1"] - plain.metrics["all"]["acc@1"]
    assert paired.differences["all"]["acc@1"].value == pytest.approx(gain) != 0


def test_the_command_gives_the_cost_first_and_rewords_only_the_changed_run(monkeypatch):
    with endpoint() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        command = ("try", "demo", "--method", "llm-mob", "--model", "m", "--limit", 3)
        command += ("--reword", '{"Weigh both": "Ignore both"}')
        assert run_json(*command, "--estimate")["calls"] == [6, 6] and server.requests == []
        assert run_json(*command)["cases"] == 3
    assert ["Ignore both" in str(body) for body in server.requests] == [False] * 3 + [True] * 3


@pytest.mark.parametrize(("old", "found"), [("Weigh both", True), ("Weigh bath", False)])
def test_a_rewording_that_matches_no_prompt_says_so(old, found):
    with endpoint() as server:
        paired = mobility.try_change("demo", "llm-mob", model=server.model(), reword={old: ""}, limit=2)
    assert ("the change won" in outcome_in_words(paired)) == found
    assert ("No prompt held the text" in " ".join(paired.first.cautions)) != found


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "no change to try"), (("--without", "rerank", "--split", "test"), "tried on validation cases")],
)
def test_what_is_no_trial_is_refused(options, message):
    assert message in refusal("try", "demo", "--method", "tool4poi", *options)


@pytest.mark.parametrize(
    ("known", "seen"),
    [
        (["2024-01-02T08:59", "2024-01-02T09:00"], [0]),
        (["2024-01-02T09:30+01:00", "2024-01-02T09:00Z"], [0]),
        (["2024-01-01", "2024-01-02"], [0]),  # today's row is known only once today has ended
        ([1704185999, 1704186000], [0]),
    ],
)
def test_a_case_gets_only_the_rows_that_were_known_before_it(known, seen):
    case = city(ann="Mon 08:00 home").case("ann", "Tue 09:00")
    assert TimedTable(pd.DataFrame({"known": known}), "known").before(case).index.tolist() == seen


@pytest.mark.parametrize(
    "known", [["2024-01-01", None], ["1 Feb"], [2024], ["2024-01-01T08:00Z", "2024-01-01T09:00"]]
)
def test_a_time_that_could_be_misread_is_refused(known):
    with pytest.raises(MobilityError, match="when each row became known"):
        TimedTable(pd.DataFrame({"known": known}), "known")


TIPS = """
import pandas as pd
from mobility import TimedTable

PATH = {path!r}
{table}

def honest(case):
    return TIPS.before(case)["place"].tolist()[::-1] or [0]

def peeking(case):
    return frame["place"][frame["time"] >= case.query.time].tolist() or [0]
"""


@pytest.mark.slow
def test_the_audit_checks_a_table_and_catches_a_look_at_its_later_rows(tmp_path):
    data, path = CITY.dataset, str(tmp_path / "tips.csv")
    pd.DataFrame({"time": data.time, "place": data.place}).to_csv(path, index=False)
    (tmp_path / "a.py").write_text(TIPS.format(path=path, table='TIPS = TimedTable(PATH, "time")'))
    (tmp_path / "b.py").write_text(
        TIPS.format(path=path, table='TIPS = TimedTable(frame := pd.read_csv(PATH), "time")')
    )
    honest = mobility.audit(CITY, f"{tmp_path / 'a.py'}:honest", limit=4)
    assert honest.passed and honest.outside_files == [] and "table" in {each.kind for each in honest.inputs}
    assert mobility.audit(CITY, f"{tmp_path / 'b.py'}:peeking", limit=4).result == "failed"


def test_the_recorded_runs_fit_the_demo_city_and_say_what_they_are():
    runs = mobility.recorded_runs()
    assert [run.id for run in mobility.recorded_runs()] == [run.id for run in runs]
    for run in runs:
        assert run.answered == 60 and "recorded" in run.label and "synthetic" in run.label
        assert "answered blind" in run.doubts[0] and mobility.model_contribution(run).comparison
        traces = run.file.traces(run.outcomes["row"]).values()
        assert any(trace.all(ModelCalled) for trace in traces)
    assert (
        recorded.recorded_answers(CITY, "tool4poi")
        == []
        != recorded.recorded_answers(open_timeline("demo"), "tool4poi")
    )


@pytest.mark.slow
def test_the_example_agent_has_a_step_for_each_part():
    method = f"{Path(__file__).parents[2] / 'examples' / 'reflective_agent.py'}:Reflective"
    with endpoint() as server:
        steps = mobility.predict("demo", *_a_case(), method, model=server.model()).scene.steps
    assert [step.title for step in steps] == [
        "Profile",
        "Candidates",
        "usual_now",
        "within",
        "Draft",
        "Critic",
    ]


def _a_case():
    case = mobility.list_cases("demo").iloc[0]
    return case.user, case.time
