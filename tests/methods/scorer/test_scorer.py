import numpy as np
import pandas as pd
import pytest

import mobility
from mobility import AgentMob
from mobility.core.clock import HOUR
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.evaluation.outcomes import case_at as query_at
from mobility.history.case import Case, Query
from mobility.methods.scorer import own_visits
from mobility.methods.scorer import training as fitting
from mobility.methods.scorer.features import features_of
from mobility.methods.scorer.retrieval import Candidates
from mobility.methods.scorer.scorer import Scorer
from mobility.tracing.events import EVIDENCE_KINDS
from tests.evaluation.test_early_cases import cases_file
from tests.evaluation.test_no_future import as_stays
from tests.methods.scorer.towns import TRAINING_END, blind_to, case_at, large_city, later_rows, scorer_of
from tests.support.cities import MONDAY, City, at, city, random_city


def score_small(town, user, moment):
    return Scorer().score(town.case(user, moment))


def test_a_small_dataset_is_answered_from_habit_without_a_fit(home):
    days = [f"{day} 09:00 office, {day} 19:00 home" for day in ("Mon", "Tue", "Wed", "Thu")]
    town = city(ann=", ".join(days))
    morning, evening = (score_small(town, "ann", moment) for moment in ("Fri 09:00", "Fri 19:00"))
    assert town.ids([morning.places[0], evening.places[0]]) == ["office", "home"]
    assert morning.parts["Habit at this hour"][0] > 0 > morning.parts["Habit at this hour"][1]
    assert not morning.fitted
    assert not home.exists()


def test_one_visit_in_the_whole_dataset_is_enough():
    scored = score_small(city(ann="Mon 08:00 home"), "ann", "Sun+500 08:00")
    assert scored.places == (0,)
    assert scored.new_places == ()
    assert 0 < scored.probabilities[0] < 1


def test_new_places_are_other_peoples_and_the_nearer_comes_first():
    town = city(
        {"home": {"x": 0}, "far": {"x": 30}, "near": {"x": 0.3}, "unopened": {"x": 0.1}},
        ann="Mon 08:00 home, Tue 08:00 home",
        bob="Mon 09:00 far, Wed 09:00 unopened",
        cat="Mon 09:00 near",
    )
    assert town.ids(score_small(town, "ann", "Tue 09:00").new_places) == ["near", "far"]


def test_a_place_visited_only_long_ago_is_not_new(monkeypatch):
    monkeypatch.setattr(own_visits, "MOST_VISITS", 2)
    monkeypatch.setattr("mobility.methods.scorer.retrieval.MOST_VISITS", 2)
    town = city(ann="Mon 08:00 old, Tue 08:00 home, Wed 08:00 home", bob="Mon 09:00 old, Mon 10:00 cafe")
    assert town.ids(score_small(town, "ann", "Thu 08:00").new_places) == ["cafe"]


def test_a_user_first_seen_after_the_freeze_is_answered_from_recent_visits():
    town = city(bob="Mon 08:00 cafe", ann="Wed 08:00 home, Thu 08:00 home, Fri 08:00 home")
    for frozen_at in (MONDAY, at("Tue 00:00")):
        scored = Scorer().score(case_at(town, 3, frozen_at))
        assert town.ids(scored.places[:1]) == ["home"]


def test_hand_set_weights_answer_only_where_the_history_is_too_short_and_the_run_says_so(tmp_path):
    town = random_city(0, users=12, places=200, visits=3000)
    rows = [500, 2100, 2300, 2900]  # the training split ends at 2,400
    run = mobility.evaluate(town, "tool4poi-plus", cases=cases_file(town, rows, tmp_path))
    assert run.outcomes["hand_set"].tolist() == [True, False, False, False]
    assert run.summary()["hand_set"] == 1
    assert any("hand-set weights: 1." in caution for caution in run.cautions)


def described(history, rows, keep=lambda places: places >= 0):
    times = history.asked_at[rows]
    found = Candidates(history.batch(history.everyone.user[rows], times, times))
    return found.places, features_of(found, keep(found.places)).table


def test_a_candidate_has_the_same_features_whichever_others_are_described():
    history, rows = large_city().whole(), np.array([900, 1500])
    places, every = described(history, rows)
    _, some = described(history, rows, lambda places: places % 3 == 0)
    assert some == pytest.approx(every[places % 3 == 0], abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("frozen", "hide_time"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("stays", [False, True])
def test_a_case_among_others_gets_the_very_answer_that_it_gets_alone(frozen, hide_time, stays):
    """The others include later cases, so this also shows that none of their history reaches it."""
    town = large_city()
    town = City(as_stays(town.dataset, np.random.default_rng(0))) if stays else town
    scorer, cases = Scorer(), []
    scorer.fit(town.before(TRAINING_END, time_hidden=hide_time))
    for row in np.r_[town.answerable_rows[::30], town.answerable_rows[-10:]]:
        query, _ = query_at(town, row)
        time = town.last_seen_by(query.user, query.time) if hide_time else query.time
        history = town.before(time, TRAINING_END if frozen else None, hide_time)
        cases.append(Case(Query(query.user, time), history))
    together = [list(events) for events in scorer.rank_many(cases)]
    assert together == [list(scorer.rank(case)) for case in cases]
    assert together[-1][0].fitted


def test_with_the_time_hidden_a_fit_learns_nothing_of_when_a_visit_was():
    dataset = large_city().dataset
    row = np.flatnonzero(dataset.user == 0)[-1]
    visits = dataset.first(row + 1).visit_frame()
    later = visits.assign(time=visits["time"] + 7 * HOUR * (visits.index == row))

    def learnt(visits, hidden):
        town = City(Dataset.from_frames(dataset.info, visits, dataset.places))
        training = town.before(MONDAY + 9999 * HOUR, time_hidden=hidden)
        return fitting.examples(training, np.array([row]), np.random.default_rng(0)).features.context

    assert np.array_equal(learnt(visits, True), learnt(later, True))
    assert not np.array_equal(learnt(visits, False), learnt(later, False))


@pytest.mark.slow
@pytest.mark.parametrize("tool", AgentMob.tools, ids=lambda tool: tool.name)
def test_evidence_that_is_left_out_has_no_part(tool):
    town = large_city()
    score = scorer_of(town, without=[tool.name])
    for row in (500, -1):
        parts = score(case_at(town, row)).parts
        assert parts
        assert not {EVIDENCE_KINDS[kind] for kind in tool.evidence} & set(parts)


def test_without_geography_moving_the_places_changes_nothing_among_the_users_own():
    story = "Mon 08:00 home, Mon 09:00 office, Mon 12:00 cafe, Tue 08:00 home"
    towns = [city({"cafe": {"x": x}}, ann=story) for x in (0.1, 40)]

    def answers(*without):
        return [blind_to(*without).score(t.case("ann", "Tue 10:00")) for t in towns]

    near, far = answers()
    assert near.probabilities != far.probabilities
    near, far = answers("geo_information")
    assert dict(zip(near.places, near.probabilities, strict=True)) == dict(
        zip(far.places, far.probabilities, strict=True)
    )


@pytest.mark.slow
def test_the_fit_learns_a_rule_that_the_built_in_weights_do_not_know(monkeypatch):
    """Everyone goes back to where they were two visits ago, four times in five, at any hour."""
    monkeypatch.setattr(fitting, "MOST_CASES", 1200)
    rng, rows = np.random.default_rng(0), []
    for user in range(12):
        path = [0, 1]
        for time in np.sort(rng.choice(35 * 24, 150, replace=False)):
            path.append(path[-2] if rng.random() < 0.8 else rng.integers(12))
            rows.append((f"u{user}", f"p{path[-1]}", MONDAY + time * HOUR))
    places = pd.DataFrame({"id": [f"p{n}" for n in range(12)], "x": np.arange(12.0), "y": 0.0})
    info = DatasetInfo("back", "UTC", kind="cells", surface="plane")
    town = City(Dataset.from_frames(info, pd.DataFrame(rows, columns=["user", "place", "time"]), places))

    def accuracy_and_confidence(score):
        answers = [(score(case_at(town, row)), town.visits.place[row]) for row in later_rows(town)]
        return np.mean([(scored.places[0] == truth, scored.probabilities[0]) for scored, truth in answers], 0)

    accuracy, confidence = accuracy_and_confidence(scorer_of(town))
    unfitted, _ = accuracy_and_confidence(Scorer().score)
    assert accuracy > 0.75 > unfitted
    assert confidence == pytest.approx(0.8 + 0.2 / 12, abs=0.06)
