import numpy as np
import pytest

import mobility
from mobility.core.arrays import best_first
from mobility.methods.agents.agentmob.statistics import calibrate, weigh
from mobility.methods.agents.agentmob.tools import TOOLS
from mobility.methods.agents.tool import Finding, tool
from mobility.tracing.events import Gated, Ranked, Started, ToolCalled
from mobility.tracing.trace import Trace
from tests.methods.agents.stages import ranked
from tests.support.cities import at, city, random_city
from tests.support.traces import context_of, trace_of


def mondays(*places):
    return city(ann=", ".join(f"Mon+{n} 07:00 home, Mon+{n} 09:10 {place}" for n, place in enumerate(places)))


def run(town, *without, **settings):
    return trace_of(town, context_of("agentmob", *without, **settings), "ann", "Mon+9 09:40")


@pytest.mark.parametrize(
    ("places", "fires"),
    [
        (["office"] * 2, False),
        (["office"] * 3, True),
        (["office", "office", "gym"], False),
        (["office", "office", "gym", "office"], True),
    ],
)
def test_the_fast_path_needs_three_days_and_seventy_percent(places, fires):
    trace = run(mondays(*places))
    assert trace.first(Gated).fired is fires
    assert bool(trace.all(ToolCalled)) is not fires


def test_the_fast_path_has_settings_and_still_ranks_other_places():
    town = mondays("office", "office", "gym")
    assert town.ids(run(town, fast_share=0.6).ranking) == ["office", "gym", "home"]
    assert not run(town, fast_share=0.6, fast_days=4).first(Gated).fired


def test_visits_earlier_today_do_not_count_as_earlier_days():
    town = city(ann="Mon 09:00 office, Mon+1 09:00 office, Mon+9 09:00 office")
    assert not run(town).first(Gated).fired


def test_a_hard_case_leaves_a_whole_audit_trail():
    trace = run(mondays("office", "office", "office"), "fast-path")
    started = trace.first(Started)
    assert (started.user, started.time) == ("ann", at("Mon+9 09:40"))
    assert (started.history_start, started.history_end) == (at("Mon 07:00"), at("Mon+2 09:10"))
    assert [call.tool for call in trace.all(ToolCalled)] == [tool.name for tool in TOOLS]
    assert [each.stage for each in trace.all(Ranked)] == ["statistics", "controller", "calibration"]
    assert trace.all(ToolCalled)[-1].candidates == ranked(trace, "statistics").ranking
    assert Trace.from_json(trace.to_json()) == trace


@pytest.mark.parametrize("removed", [tool.name for tool in TOOLS])
def test_a_removed_tools_evidence_leaves_the_score(removed):
    town = random_city(1)
    whole = weigh(town.case("u1", "Mon+4 12:00"), TOOLS)
    left = dict(zip(whole.candidates, whole.composite - whole.parts[removed], strict=True))
    ablated = trace_of(town, context_of("agentmob", removed, "fast-path"), "u1", "Mon+4 12:00").first(Ranked)
    assert whole.parts[removed].any()
    assert ablated.scores == pytest.approx([left[place] for place in ablated.ranking], abs=1e-4)


def test_calibration_promotes_only_a_clear_move_at_this_hour():
    def calibrated(*places):
        town = mondays(*places, "home")
        ranking = tuple(town.number(place) for place in ("home", "office"))
        return town.ids(calibrate(town.case("ann", "Mon+9 09:40"), ranking).ranking)

    assert calibrated("office", "office", "office") == ["office", "home"]
    assert calibrated("office", "office") == ["home", "office"]


def test_tools_that_describe_the_leaders_describe_the_final_ones():
    @tool
    def contrary(case, candidates):
        return Finding(
            (int(candidates[0]), " leads."), support=np.linspace(0, 3, len(candidates)) * (candidates % 2)
        )

    town = random_city(2)
    for user in town.dataset.user_ids:
        weighing = weigh(town.case(user, "Mon+4 12:00"), [*TOOLS, contrary])
        leaders = weighing.candidates[best_first(weighing.composite)].tolist()
        named = {
            name: [each for each in evidence.text if isinstance(each, int)]
            for name, evidence in weighing.evidence.items()
        }
        assert (named["geo_information"], named["contrary"]) == (leaders[:5], leaders[:1])


@pytest.mark.slow
def test_an_ablation_can_be_read_before_calibration():
    runs = {
        parts: mobility.evaluate("demo", "agentmob", without=parts, protocol="chronological", limit=250)
        for parts in ((), ("stay_move",), ("calibration",), ("stay_move", "calibration"))
    }
    whole, ablated, *uncalibrated = runs.values()
    assert (whole.outcomes["rank"] != uncalibrated[0].outcomes["rank"]).any()
    read = mobility.compare(whole.before_calibration, ablated.before_calibration)
    assert read.differences["all"]["mrr"] == mobility.compare(*uncalibrated).differences["all"]["mrr"]
    assert whole.before_calibration.metrics["all"]["mrr"] == uncalibrated[0].metrics["all"]["mrr"]
