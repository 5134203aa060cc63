from dataclasses import replace

import pytest

from mobility.tracing.events import Answered, Failed, ModelCalled, Ranked, Shortlisted, Started
from mobility.tracing.steps import steps_of
from mobility.tracing.trace import Trace
from mobility.tracing.verdicts import verdict
from tests.support.cities import city
from tests.support.endpoint import endpoint
from tests.support.traces import context_of, station_town, trace_of

TOWN = station_town(pioneer="Sat 10:00 island")
ROUTINE = city(ann=", ".join(f"Mon+{week} 07:00 home, Mon+{week} 09:00 office" for week in range(5)))


def blame(town, trace, truth):
    found = verdict(trace, town.number(truth))
    return found.kind, None if found.step is None else steps_of(trace)[found.step].title


@pytest.mark.parametrize(
    ("truth", "kind", "step"),
    [
        ("bar3", "right", "Rerank"),
        ("island", "unseen_place", None),
        ("hut", "never_retrieved", "findPotential"),
        ("gym1", "filtered", "filterByCategories"),
        ("far1", "filtered", "filterByRegions"),
        ("bar25", "cut", "Cut to 20"),
        ("bar1", "ranked_low", "Rerank"),
    ],
)
def test_where_tool4poi_loses_the_truth(truth, kind, step):
    assert blame(TOWN, trace_of(TOWN, "tool4poi", "ann", "Fri 18:00"), truth) == (kind, step)


def test_a_loss_that_a_later_step_made_good_is_not_to_blame():
    started = trace_of(TOWN, "markov", "ann", "Fri 18:00").first(Started)
    truth, other = TOWN.number("bar1"), TOWN.number("bar3")
    narrow, wide = Shortlisted((other,)), Shortlisted((other, truth))
    trace = Trace((started, narrow, wide, Ranked("pick", (other,)), Answered((other,))))
    assert blame(TOWN, trace, "bar1") == ("ranked_low", "Pick")


def test_a_wrong_fast_path():
    assert blame(ROUTINE, trace_of(ROUTINE, "agentmob", "ann", "Mon+4 09:00"), "home") == (
        "wrong_fast_path",
        "Fast path",
    )


@pytest.mark.parametrize(
    ("spoiled", "expected"),
    [
        (("controller", "calibration"), ("overruled", "Controller")),
        (("calibration",), ("calibration", "Calibration")),
    ],
)
def test_a_late_step_that_spoils_a_right_answer_is_blamed(spoiled, expected):
    trace = trace_of(ROUTINE, context_of("agentmob", "fast-path"), "ann", "Mon+4 09:00")
    assert blame(ROUTINE, trace, "office")[0] == "right"
    events = (
        replace(event, ranking=event.ranking[::-1])
        if isinstance(event, Answered) or (isinstance(event, Ranked) and event.stage in spoiled)
        else event
        for event in trace.events
    )
    assert blame(ROUTINE, Trace(tuple(events)), "office") == expected


def test_a_failed_case_is_told_from_a_user_with_no_history():
    begun = trace_of(TOWN, "tool4poi", "ann", "Fri 18:00").events[:3]
    assert blame(TOWN, Trace((*begun, Failed("Timed out."))), "bar3") == ("no_answer", "Failed")
    assert blame(TOWN, trace_of(TOWN, "tool4poi", "ann", "Tue 18:00"), "bar3")[0] == "no_history"


def test_a_truth_that_the_model_was_never_shown_is_not_its_to_rank():
    with endpoint() as server:
        trace = trace_of(TOWN, context_of("agentmob", model=server.model()), "ann", "Fri 18:00")
    shown = trace.all(ModelCalled)[-1].handles
    unshown = next(place for place in trace.ranking if place not in shown)
    assert verdict(trace, unshown).kind == "not_shown"
    assert verdict(trace, shown[1]).kind == "ranked_low"
    assert verdict(trace_of(TOWN, "agentmob", "ann", "Fri 18:00"), unshown).kind == "ranked_low"


def test_a_stage_of_ones_own_is_not_taken_for_the_papers_stage_of_that_name():
    started = Started("mine", None, "ann", 10, 0, 5, 10, 3, 50)
    trace = Trace((started, Ranked("retrieval", (1, 2)), Answered((1, 2))))
    assert [step.title for step in steps_of(trace)] == ["Retrieval"]
    assert verdict(Trace.from_json(trace.to_json()), 7).kind == "never_retrieved"
    drafted = Trace((started, Ranked("draft", (1, 2), by="model"), Answered((1, 2))))
    assert verdict(drafted, 7).kind == "unlisted"
