"""What a user's method may return, and what it is told when it returns something else."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import mobility
from mobility import Answered, MobilityError, Ranked, Shortlisted
from mobility.evaluation.analysis.stages import by_stage
from mobility.evaluation.outcomes import case_at
from mobility.history.case import Case
from mobility.methods.answers import OutputReader
from mobility.methods.options import configure
from mobility.methods.predictor import RunContext
from mobility.tracing.steps import steps_of
from mobility.tracing.trace import Trace
from tests.support.cities import city, random_city
from tests.support.traces import trace_of

TOWN = city(ann="Mon 08:00 home, Mon 09:00 office, Mon 12:00 cafe, Tue 09:00 gym")


def traced(method):
    trace = trace_of(TOWN, RunContext(configure(method), 0), "ann", "Tue 09:00")
    assert Trace.from_json(trace.to_json()) == trace
    return trace


@pytest.mark.slow
@pytest.mark.parametrize(
    "answer",
    [
        [2, 0],
        (np.int32(2), np.uint8(0)),
        np.array([2, 2, 3, -1, 0]),  # a repeat, the gym that nobody has visited yet, and no place at all
        pd.Series([2, 0], index=[7, 9]),
        range(2, -1, -2),
        {0: -3.5, np.int64(2): np.float32(8)},
        Answered(np.array([2, 3, 0])),
    ],
    ids=lambda answer: type(answer).__name__,
)
def test_any_sequence_of_places_is_an_answer(answer):
    answered = traced(lambda case: answer).first(Answered)
    assert answered == Answered((2, 0))
    assert all(type(place) is int for place in answered.ranking)


@pytest.mark.slow
def test_a_generator_of_places_is_read_no_further_than_twenty():
    def endless(case):
        yield from range(20)
        yield 0
        raise AssertionError

    town = city(ann=", ".join(f"Mon 08:{n:02} p{n}" for n in range(30)))
    assert trace_of(town, RunContext(configure(endless), 0), "ann", "Tue 09:00").ranking == tuple(range(20))


@pytest.mark.slow
def test_scores_that_could_be_probabilities_are_kept_as_such():
    assert traced(lambda case: {0: 0.1, 3: 0.2, 2: 0.7}).first(Answered) == Answered((2, 0), (0.7, 0.1))


def in_stages(case):
    yield Shortlisted(np.unique(case.own.place), "The user's own places.")
    yield Ranked("by recency", case.own.place[::-1], evidence=("Last at ", case.own.place[-1], "."))
    counts = np.bincount(case.own.place)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    yield Ranked("by count", order, counts[order])


@pytest.mark.slow
def test_a_generator_of_events_gets_its_steps_and_each_stage_is_scored(town):
    steps = steps_of(traced(in_stages))
    assert [(step.title, step.candidates) for step in steps] == [
        ("Candidates", (0, 1, 2)),
        ("By recency", (2, 1, 0)),
        ("By count", (0, 1, 2)),
    ]
    run = mobility.evaluate("random", in_stages)
    first, last = by_stage(run.outcomes)
    assert (first.name, last.name) == ("By recency", "By count")
    assert first.score.value == mobility.evaluate("random", "last-place").metrics["all"]["acc@1"]
    assert last.score.value == run.metrics["all"]["acc@1"]


@pytest.mark.slow
def test_what_a_generator_returns_is_its_answer():
    def method(case):
        yield Shortlisted([0, 1, 2])
        return [1]

    assert traced(method).ranking == (1,)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "gave None. Give a sequence"),
        (["home"], "gave 'home' as a place. A place is its number"),
        (np.array([0.3, 0.7]), "gave 0.3 as a place"),
        (np.array([True, False]), "gave True as a place"),
        ({0, 1}, "best first"),
        ({0: float("nan")}, "finite numbers"),
        (Ranked("mine", [0, 1], [0.5]), "fewer scores than places"),
        (Ranked("mine", [0], evidence=("Seen ", 947, " times")), "mentions the place 947"),
    ],
)
def test_a_wrong_answer_is_explained(answer, message):
    with pytest.raises(MobilityError, match=message):
        traced(lambda case: answer)


@pytest.mark.slow
def test_a_case_with_no_answer_is_a_miss_and_no_model_is_blamed(town):
    def shy(case):
        if case.query.user == "u0":
            raise mobility.CaseError("Not u0.")
        return [] if case.query.user == "u1" else [case.last_place]

    cases = mobility.evaluate("random", shy).outcomes
    assert set(cases[cases["verdict"] == "no_answer"]["user"]) == {"u0", "u1"}


def read(answer):
    case = CITY.case("u3", "Mon+4 09:00")
    return list(OutputReader("It", case).events(answer(case)))[-1].ranking


CITY = random_city(3)


@pytest.mark.parametrize(
    "answer",
    [
        lambda case: pd.Series(case.own.place).value_counts(),
        lambda case: pd.Series(case.own.place).value_counts(normalize=True),
        lambda case: pd.Series(Counter(case.own.place.tolist())),
        lambda case: pd.DataFrame({"place": case.own.place}).groupby("place").size(),
        lambda case: np.bincount(case.own.place, minlength=len(case.places)).astype(float),
    ],
)
def test_scores_in_a_series_or_a_float_for_each_place_are_scores(answer):
    assert read(answer)[:3] == read(lambda case: Counter(case.own.place.tolist()))[:3]


@pytest.mark.parametrize(
    "answer",
    [
        lambda case: pd.Series(case.own.place[::-1]),
        lambda case: pd.Series(case.own.place[::-1]).drop_duplicates(),
        lambda case: pd.DataFrame({"place": case.own.place})["place"][::-1],
        lambda case: itertools.cycle(case.own.place[::-1]),
    ],
)
def test_a_series_or_an_endless_cycle_of_places_is_a_ranking(answer):
    assert read(answer) == read(lambda case: case.own.place[::-1])


def test_a_short_cycle_ends_and_minus_infinity_rules_a_place_out():
    assert read(lambda case: itertools.cycle([4, 2])) == (4, 2)
    assert read(lambda case: {1: -np.inf, 2: -5.0, 3: 1}) == (3, 2)
    assert read(lambda case: np.where(np.arange(len(case.places)) == 7, -1.0, -np.inf)) == (7,)


@pytest.mark.parametrize("places", [lambda case: case.own.place, lambda case: case.own.place[-5:]])
def test_a_count_for_each_place_is_refused(places):
    with pytest.raises(mobility.MobilityError, match="a count for each place"):
        read(lambda case: np.bincount(places(case), minlength=len(case.places)))


def test_no_list_of_visited_places_is_taken_for_counts():
    for row in CITY.answerable_rows.tolist():
        query = case_at(CITY, row)[0]
        case = Case(query, CITY.before(query.time))
        for places in (
            case.own.place,
            case.history.moves_from(case.last_place),
            case.history.latest(60).place,
        ):
            assert OutputReader("It", case)._scores_in(places) is None


@pytest.mark.parametrize("name", ["ids", "names", "areas", "x", "category", "category_names"])
def test_what_a_case_says_of_places_cannot_be_changed(name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(CITY.whole().places, name)[0] = 0
