import numpy as np
import pandas as pd
import pytest

from mobility.api import evaluate
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.datasets.store import save_dataset
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.store import LONGEST_LIST
from mobility.explain.finder import Finder, Target
from mobility.explain.scene import build_scene
from mobility.explain.why_not import fate
from mobility.history import History, Timeline
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor
from mobility.tracing.steps import steps_of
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


def test_a_long_list_is_stored_as_its_head_with_its_count_and_the_truths_rank(hub, monkeypatch):
    last_shops = hub.dataset.visit_frame().tail(3)[::2]
    run = evaluate(
        "hub", "tool4poi", cases=last_shops[["user"]].assign(time=last_shops["time"].map(hub.clock.iso))
    )
    context, (query, truth) = (
        Plan.like(run, hub).context(configure("tool4poi")),
        case_at(hub, run.outcomes["row"][0]),
    )
    live = Predictor(context, hub).trace(query)

    monkeypatch.delattr(History, "moves_from")  # so no tool could find the candidates again
    stored = run.case(hub, query.user, query.time).trace
    assert max(len(step.candidates or ()) for step in steps_of(stored)) == LONGEST_LIST
    for kept, whole in zip(steps_of(stored), steps_of(live), strict=True):
        assert (kept.after, kept.rank_of(truth)) == (whole.after, whole.rank_of(truth))
    assert max(step.rank_of(truth) or 0 for step in steps_of(stored)) > LONGEST_LIST
    assert verdict(stored, truth) == verdict(live, truth)

    far_down = next(
        place for place in steps_of(live)[1].candidates[5000:] if place not in (truth, *live.ranking)
    )
    scene = build_scene(Finder(hub), Target(query, truth), context.config, stored)
    assert fate(scene, far_down)[1][1] == "not among the first 1,000 of 9,000, and the run stores no more"
