import copy

import numpy as np
import pytest

import mobility
from mobility.core.clock import DAY, HOUR
from mobility.evaluation.outcomes import case_at
from mobility.history.case import Case, Query
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.baselines.trained.windows import City, Sequences, Windows
from mobility.tracing.events import Ranked
from tests.methods.trained.towns import PLACES, SMALL, TINY, accuracy, appointments, predictor, rounds, town
from tests.support.cities import MONDAY, random_city
from tests.support.needs import require_torch

TOLD_THE_TIME = {"prme", "stan", "tpg", "rotan"}
each_model = pytest.mark.parametrize("name", TRAINED)


@pytest.fixture(autouse=True)
def torch():
    require_torch()
    import torch

    return torch


@pytest.mark.slow
@each_model
def test_it_learns_a_round_that_the_most_visited_place_cannot(name):
    ring = town(rounds())
    # PRME ranks by distances, which put the last place and the one before it as near as the next.
    top = 3 if name == "prme" else 1
    assert accuracy(ring, "most-frequent", top=top) < 0.5
    assert accuracy(ring, name, SMALL | {"epochs": 8}, top) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tpg", "rotan"])
def test_it_learns_from_the_target_time_unless_that_is_hidden(name):
    diary = town(appointments())
    assert accuracy(diary, name, SMALL | {"epochs": 8}) > 0.8
    assert accuracy(diary, name, SMALL, hide_time=True) < 0.5


def scores_of(method, case):
    return method._loaded.scores(Windows.of(case, method.fitted.city, method.window))


def test_deepmove_attends_to_the_start_of_a_long_history():
    visits = rounds(2, 200)
    changed = list(visits)
    changed[8:10] = [("u0", "p1", visits[8][2]), ("u0", "p0", visits[9][2])]
    cases = [Case(Query("u0", each.time), each) for each in (town(visits).whole(), town(changed).whole())]
    for window, noticed in ((TRAINED["deepmove"].window, True), (64, False)):
        method = TRAINED["deepmove"](**TINY | {"window": window})
        method.fit(cases[0].history)
        assert np.array_equal(*(scores_of(method, case) for case in cases)) is not noticed


def test_agran_learns_a_graph_that_joins_each_place_to_the_next_and_ranks_through_it(monkeypatch):
    history = town(rounds()).whole()
    method = TRAINED["agran"](**SMALL | {"epochs": 8, "neighbours": 2})
    method.fit(history)
    ring = [history.places.ids.tolist().index(f"p{step}") for step in range(PLACES)]
    neighbours = method.fitted.weights["neighbours"]
    assert all(after in neighbours[place] for place, after in zip(ring, np.roll(ring, -1), strict=True))
    case = Case(Query("u0", history.time), history)
    with_graph = scores_of(method, case)
    monkeypatch.setattr("mobility.methods.baselines.trained.agran.PROPAGATIONS", 0)
    without_graph = scores_of(copy.copy(method), case)
    assert np.abs(with_graph - without_graph).max() > 0.25 * np.ptp(with_graph)


def test_a_fit_is_not_told_a_hidden_time():
    training = town(appointments()).before(MONDAY + 9 * DAY, time_hidden=True)
    steps = Sequences(training, City.of(training)).steps
    assert np.allclose(steps.wait, 1 / HOUR)
    assert np.allclose(steps.target_hour, steps.hour + 1 / HOUR)
    assert (steps.target_weekday == steps.weekday).all()


@pytest.mark.slow
@each_model
def test_it_passes_the_check(name):
    mobility.check_method(name, random_city(0, visits=160), parameters=TINY | {"dropout": 0.2})


@each_model
def test_a_question_in_training_sees_no_later_visit_and_no_answer(name, torch):
    """Such a leak would pass the audit, and leave the model useless on real cases."""
    from mobility.methods.baselines.pytorch import tensor
    from mobility.methods.baselines.trained.network import on_device

    training = random_city(0).whole()
    city = City.of(training)
    sequences, network = Sequences(training, city), TRAINED[name](**SMALL).network(city).eval()
    network.count(tensor(sequences.moves(len(training))))
    windows = on_device(sequences.steps.cut(np.arange(24).reshape(3, 8)))
    windows = windows._replace(asked=torch.ones_like(windows.asked))
    # The second window as a case would have it: alone, cut after its fifth visit, and with no answer.
    case = windows._make(column[1:2, :5] for column in windows)
    case = case._replace(asked=torch.arange(5)[None] == 4, answer=None, answer_hour=None)
    later = case._replace(wait=case.wait + 31, target_hour=(case.target_hour + 7) % 24)
    sooner = case._replace(wait=case.wait * 0)
    with torch.no_grad():
        together, alone, *moved = (
            network(each, network.candidates()) for each in (windows, case, later, sooner)
        )
    assert torch.allclose(together[8 + 4], alone[0], atol=1e-4)
    assert torch.equal(*moved) == (name not in TOLD_THE_TIME)


@pytest.mark.slow
@each_model
@pytest.mark.parametrize("kind", ["checkins", "cells", "polygons"])
def test_it_ranks_every_place_for_users_and_places_first_seen_after_training(name, kind):
    end = MONDAY + 30 * DAY
    visits = [*rounds(4, 16), ("u0", "opening", end), ("stranger", "p1", end), ("tourist", "fair", end + 1)]
    timeline = town(visits, kind)
    predict = predictor(timeline, name, TINY)
    for user, new_user, new_place in (("u1", 0, 0), ("u0", 0, 1), ("stranger", 1, 0), ("tourist", 1, 1)):
        trace = predict.trace(Query(user, end + HOUR))
        assert sorted(trace.ranking[:PLACES]) == list(range(PLACES))
        assert sorted(trace.ranking[PLACES:]) == [PLACES, PLACES + 1]
        [said] = trace.first(Ranked).evidence.text
        assert ("this user" in said, "their last place" in said) == (new_user, new_place)


@each_model
def test_any_width_that_is_accepted_works(name):
    timeline = town(rounds(1, 24))
    heads = {"heads": 3} if hasattr(TRAINED[name], "heads") else {}
    assert predictor(timeline, name, TINY | {"width": 6} | heads).trace(case_at(timeline, 23)[0]).ranking


@pytest.mark.slow
@each_model
def test_the_first_few_visits_are_enough(name):
    timeline = town(rounds(1, 24))
    predict = predictor(timeline, name, TINY | {"final_epochs": 1})
    for row in (1, 2, 4, 16):
        assert sorted(predict.trace(case_at(timeline, row)[0]).ranking) == list(range(min(row, PLACES)))
