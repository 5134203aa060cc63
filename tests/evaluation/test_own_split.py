"""A dataset that came with its own split and sessions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mobility
from mobility.core.clock import DAY
from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.datasets.model import SPLITS, Dataset, DatasetInfo
from mobility.evaluation.analysis.published import quoted_for
from mobility.evaluation.protocols import default_history, select
from mobility.evaluation.runs.plan import Plan
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor
from tests.support.cities import City, at, random_city
from tests.support.command import run as command
from tests.support.endpoint import endpoint, well_behaved

STORY = [
    ("ann", "train", "Mon 08:00 home, Mon 09:00 office, Mon 18:00 gym"),
    ("bo", "train", "Tue 08:00 pier, Tue 09:00 office"),
    ("ann", "validation", "Wed 08:00 home, Wed 09:00 gym"),
    ("ann", "test", "Thu 08:00 home, Thu 09:00 office, Thu 20:00 bar"),
    ("bo", "test", "Fri 08:00 office, Fri 09:00 pier"),
    ("ann", "test", "Sat 08:00 pier, Sat 09:00 gym"),
    ("cy", "test", "Sun 08:00 home, Sun 09:00 gym"),
]


def town(story=STORY):
    """Each line of the story is a session."""
    rows = [
        (user, place, at(f"{day} {clock}"), SPLITS.index(split), session)
        for session, (user, split, visits) in enumerate(story)
        for day, clock, place in map(str.split, visits.split(","))
    ]
    visits = pd.DataFrame(rows, columns=["user", "place", "time", "split", "session"])
    places = pd.DataFrame({"id": visits["place"].unique(), "x": 0.0, "y": 0.0})
    return City(Dataset.from_frames(DatasetInfo("town", "UTC", surface="plane"), visits, places))


@pytest.mark.parametrize(
    ("protocol", "split", "times"),
    [
        (None, "test", "Thu 08,Thu 09,Thu 20,Fri 08,Fri 09,Sat 08,Sat 09,Sun 09"),
        ("llm4poi", "test", "Thu 09,Fri 09,Sat 09"),  # the bar and cy are not in training
        ("sthgcn", "test", "Sat 09"),  # in training, the pier only opens a session
        ("llm4poi", "validation", "Wed 09"),
        ("test-rows", "train", "Mon 09,Mon 18,Tue 09"),
    ],
)
def test_each_protocols_cases(protocol, split, times):
    chosen = select(town(), protocol, split)
    assert town().visits.time[chosen.rows].tolist() == [at(f"{it}:00") for it in times.split(",")]
    assert (chosen.training_end, chosen.split) == (at("Wed 08:00"), split)


@pytest.mark.parametrize(
    ("moment", "seen"), [("Sat 09:00", "home office gym pier"), ("Sat 08:00", "home office gym")]
)
def test_a_session_history_is_the_training_rows_and_the_cases_own_session(moment, seen):
    city, end = town(), at("Wed 08:00")
    history = city.before(at(moment), end, session_only=True)
    batched, _ = history.batch(np.array([0]), np.array([at(moment)]), np.array([end])).own(20, 20)
    for visits in (history.recent("ann", 20), batched):
        assert city.ids(visits.place) == seen.split()
        assert visits.previous.tolist() == [-1, *visits.place[:-1]]
    assert history.everyone.size == 5


def test_a_split_that_is_not_by_time_says_that_it_is_read_more_strictly():
    city = town([*STORY, ("ann", "train", "Mon+1 08:00 home, Mon+1 09:00 office")])
    assert "stricter than the papers" in select(city, "llm4poi").notes[0]
    assert (default_history(city, "llm4poi"), default_history(town(), "llm4poi")) == ("all", "session")


def test_the_split_and_the_sessions_are_stored():
    store.save_dataset(town().dataset)
    pd.testing.assert_frame_equal(store.load_dataset("town").visit_frame(), town().dataset.visit_frame())


def test_a_dataset_with_no_split_is_told_how_to_get_one():
    with pytest.raises(MobilityError, match="training and test files together"):
        select(random_city(0), "llm4poi")


@pytest.mark.parametrize("protocol", ["last-visit", "chronological", "session-end"])
def test_training_examples_come_before_every_validation_and_test_case(protocol):
    train, validation, test = (select(random_city(0), protocol, split).rows for split in SPLITS)
    assert train.max() < validation.min() <= validation.max() < test.min()


def split_city():
    """A random city whose last 30% of visits are its test rows, with a session for each user and two days."""
    data = random_city(0, users=5, places=20, visits=400).dataset
    visits = data.visit_frame()
    visits["split"] = np.where(visits["time"] < visits["time"].quantile(0.7), 0, 2)
    visits["session"] = visits["time"] // (2 * DAY)
    return Dataset.from_frames(data.info, visits, data.places)


@pytest.mark.parametrize("method", ["tool4poi", "agentmob", "markov", "scorer", "agentmob-plus"])
def test_under_a_session_history_no_other_held_out_row_changes_an_answer(method):
    data = split_city()
    row = select(Timeline(data), "llm4poi").rows[-1]
    hidden = (data.split == 2) & (data.sessions.of_visit != data.sessions.of_visit[row])
    first_visits = ~pd.Index(data.place).duplicated()
    moved = replace(data, place=np.where(hidden & ~first_visits, 0, data.place))
    query = Query(data.user_ids[data.user[row]], int(data.time[row]))

    def steps(dataset, history):
        plan = Plan.of(timeline := Timeline(dataset), protocol="llm4poi", history=history)
        return Predictor(plan.context(configure(method)), timeline).trace(query).events

    assert steps(data, "session") == steps(moved, "session")
    assert steps(data, "all") != steps(moved, "all")


def test_the_audit_passes_under_a_session_history():
    assert mobility.audit(Timeline(split_city()), "tool4poi", protocol="llm4poi", limit=8).passed


def test_training_cases_and_chats_come_with_their_answers():
    city = Timeline(split_city())
    cases = mobility.list_cases(city, protocol="llm4poi", split="train")
    assert len(cases.merge(mobility.open_dataset(city).split().query("split == 'train'"))) >= len(cases) > 0
    assert "place" not in mobility.list_cases(city, protocol="llm4poi")
    with endpoint(well_behaved) as server:
        model = mobility.Model("m", server.url)
        run = mobility.evaluate(city, "tool4poi", model=model, protocol="llm4poi", split="train", limit=6)
    about = [chat["metadata"] for chat in run.chats()]
    assert {it["truth"] for it in about} <= set(cases["place"])
    named = [it for it in about if it["truth_handle"]]
    assert named and all(it["handles"][it["truth_handle"]] == it["truth"] for it in named)


def test_the_papers_rows_stand_only_beside_their_own_cases_and_history(real_data, tmp_path):
    mobility.import_dataset(real_data / "nyc" / "getnext", "ny", member="NYC_")
    run = mobility.evaluate("ny", "last-place", protocol="llm4poi")

    def quoted(**changes):
        return [it.method for it in quoted_for([replace(run.record, **changes)])]

    assert (quoted(), quoted(history="all")) == (["LLM4POI", "GenUP"], ["GNPR-SID"])
    assert quoted(size=500) == quoted(hide_time=True) == quoted(frozen=True) == quoted(filters=()) == []
    (file := tmp_path / "table.toml").write_text(
        "published = true\naudit = false\n"
        'datasets = [{name = "ny", protocol = "llm4poi"}]\nmethods = ["last-place"]'
    )
    assert not command("experiment", file, "-o", tmp_path / "out").returncode
    latex = (tmp_path / "out" / "table.tex").read_text("utf-8")
    assert all(it in latex for it in ("LLM4POI (quoted)", "0.337", "session history", "is not GETNext"))
    assert "GNPR-SID" not in latex
