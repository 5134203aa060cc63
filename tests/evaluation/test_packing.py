import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mobility import Finding, Tool4Poi, tool
from mobility.api import evaluate
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.datasets.store import save_dataset
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.packing import HEAD, LONGEST_WHOLE
from mobility.evaluation.runs.plan import Plan
from mobility.history import Timeline
from mobility.history.settings import Settings
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor
from mobility.tracing.events import ToolCalled
from mobility.tracing.verdicts import verdict
from tests.support.cities import MONDAY

SHOPS = 9000


@pytest.fixture
def hub():
    """Four people who go from one station to each of 9,000 shops, and back."""
    trips = np.arange(SHOPS * 3 // 2)
    shop = trips * 7919 % SHOPS + 1
    visits = pd.DataFrame(
        {
            "user": (trips % 4).repeat(2).astype(str),
            "place": np.column_stack([0 * shop, shop]).ravel().astype(str),
            "time": MONDAY + 600 * np.arange(2 * len(trips)),
        }
    )
    number = np.arange(SHOPS + 1)
    places = pd.DataFrame(
        {
            "id": number.astype(str),
            "x": 10.01 + number % 100 / 1000,
            "y": 50.01 + number // 100 / 700,
            "category": [f"Kind {each % 19}" for each in number],
        }
    )
    timeline = Timeline(Dataset.from_frames(DatasetInfo("hub", "UTC"), visits, places))
    save_dataset(timeline.dataset)
    return timeline


def stored_and_live(timeline, config, **options):
    last_shops = timeline.dataset.visit_frame().tail(3)[::2]
    cases = last_shops[["user"]].assign(time=last_shops["time"].map(timeline.clock.iso))
    run = evaluate("hub", config, cases=cases, **options)
    predictor = Predictor(Plan.like(run, timeline).context(config), timeline)
    for row, kind in zip(run.outcomes["row"], run.outcomes["verdict"], strict=True):
        query, truth = case_at(timeline, row)
        opened = run.case(timeline, query.user, query.time).trace
        assert opened == predictor.trace(query)
        assert verdict(opened, truth).kind == kind
        yield run.file.traces([row])[row].all(ToolCalled), opened.all(ToolCalled)


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"hide_time": True}])
def test_long_lists_of_candidates_are_stored_as_their_heads_and_open_whole(hub, options):
    config = configure("tool4poi", settings=Settings(region_length=4 if options else 6))
    for stored, opened in stored_and_live(hub, config, **options):
        assert [len(call.candidates) for call in stored if call.candidates] == [HEAD] * 4
        assert min(len(call.candidates) for call in opened if call.candidates) > LONGEST_WHOLE


def test_what_the_tools_keep_never_changes_since_stored_runs_rely_on_it(hub):
    """A change to one of these tools needs a new run format, and the old tool kept to read this one."""
    (_, calls), *_ = stored_and_live(hub, configure("tool4poi"))
    kept = [sorted(c.candidates) if c.role == "sort" else c.candidates for c in calls if c.candidates]
    assert hashlib.sha256(repr(kept).encode()).hexdigest()[:12] == "ff90eadfe1fa"


@tool("filterByCategories")
def every_other(case, candidates):
    """Keep every other candidate."""
    return Finding("Halved.", candidates[::2])


def test_the_list_from_a_tool_of_the_users_is_stored_whole_even_under_one_of_our_names(hub):
    tools = [every_other if each.name == every_other.name else each for each in Tool4Poi.tools]
    for stored, opened in stored_and_live(hub, configure(replace(Tool4Poi(), tools=tools))):
        assert [len(call.candidates) for call in stored[:3]] == [HEAD, len(opened[1].candidates), HEAD]
        assert len(opened[1].candidates) == SHOPS // 2
