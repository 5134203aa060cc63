"""Where it fails: the kinds of mistake, and the kinds of case that stand out."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mobility
from mobility.core.clock import DAY, HOUR
from mobility.evaluation.analysis.browsing import MISTAKES, mistakes_of
from mobility.evaluation.analysis.weak_spots import checking_half, conditions_of, id_of, standing_out
from mobility.evaluation.runs.plan import Plan
from mobility.tracing.events import Answered
from tests.support.cities import city
from tests.support.command import run_json


def test_each_kind_of_mistake(tmp_path):
    past = ", ".join(
        f"{day} 08:00 home, {day} 09:00 office, {day} 18:00 gym" for day in ("Mon", "Tue", "Wed")
    )
    town = city(
        ann=f"{past}, Wed 20:00 bar, Thu 08:00 home, Thu 09:00 home, Thu 10:00 bar, Thu 11:00 office, "
        "Thu 12:00 gym"
    )
    home, office, gym, bar = (town.dataset.place_numbers[name] for name in ("home", "office", "gym", "bar"))
    answers = {
        8: ((bar, home), (0.5, 0.5)),  # she leaves the bar. It is a tie too, but the first part to fit counts
        9: ((office, home), (0.9, 0.1)),
        10: ((office, bar), (0.9, 0.1)),
        11: ((gym, office), (0.5, 0.4)),
        12: ((home, gym), (0.5, 0.39)),
    }

    def scripted(case):
        yield Answered(*answers[int(case.now.hour)])

    lines = [f"ann,{town.clock.iso(int(time))}" for time in town.dataset.time[-5:]]
    (tmp_path / "cases.csv").write_text("\n".join(["user,time", *lines]))
    run = mobility.evaluate(town, scripted, cases=tmp_path / "cases.csv")
    assert mistakes_of(run.outcomes).tolist() == list(MISTAKES)
    found = mobility.failures(run)
    assert [(each.id, each.cases) for each in found.causes] == [
        ("ranked_low", (5,)),
        *((p, (1,)) for p in MISTAKES),
    ]
    assert found.cases("rare_place")["truth"].tolist() == ["bar"]
    assert not found.kinds and "12 users or more" in found.sentence


def test_a_file_with_one_answer_a_case_has_no_retrieval_to_blame_and_its_wrong_stays_are_counted():
    town = city(
        ann="Mon 08:00 home, Mon 09:00 gym, Mon 10:00 bar, Tue 08:00 home, Tue 09:00 gym, Tue 10:00 bar"
    )
    times = [town.clock.iso(int(time)) for time in town.dataset.time[-3:]]
    answers = pd.DataFrame({"user": "ann", "time": times, "ranking": [["bar"], ["gym"], ["home"]]})
    found = mobility.failures(mobility.evaluate_predictions(town, answers))
    counts = {cause.label: cause.cases[0] for cause in found.causes if cause.cases[0]}
    assert counts == {"Not in its answer": 2, "Said stay, but moved": 1, "A rarely visited place": 1}


def simulated(rng, users=80):
    """Users differ in skill, number of cases and habits, so cases are far from independent."""
    user = np.repeat(np.arange(users), rng.integers(3, 60, users))

    def leaning():
        return rng.random(len(user)) < rng.beta(1, 1, users)[user]

    ih = leaning()
    cases = pd.DataFrame(
        {
            "user": user.astype(str),
            "time": rng.integers(14, size=len(user)) * DAY + rng.integers(24, size=len(user)) * HOUR,
            "ih": ih,
            "stay": ih & leaning(),
            "fast": leaning(),
            "own_visits": rng.integers(10, 400, users)[user],
            "truth_visits": ih * rng.integers(1, 15, len(user)),
            "gap": rng.exponential(rng.exponential(8 * HOUR, users)[user]),
            "moved_km": rng.exponential(3, len(user)),
            "category": np.where(leaning(), "Bar/Pub + Grill", "Gym"),
        }
    )
    return cases, conditions_of(cases, "UTC"), rng.beta(2, 3, users)[user]


@pytest.mark.slow
@pytest.mark.parametrize("pair", [False, True])
def test_noise_gives_no_finding(pair):
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(100):
        cases, conditions, skill = simulated(rng)
        hits, others = (rng.random((2, len(cases))) < [skill, skill / 2]).astype(float)  # a lead, everywhere
        alarms += bool(standing_out(conditions, hits - others if pair else 1 - hits, cases["user"], pair))
    assert alarms <= 5


@pytest.mark.slow
@pytest.mark.parametrize("pair", [False, True])
def test_a_planted_weakness_is_found_unless_the_checking_users_lack_it(pair):
    rng, found, unconfirmed = np.random.default_rng(2), [], []
    for _ in range(20):
        cases, conditions, skill = simulated(rng, 200)
        planted = conditions["night"].holds & (cases["category"] == "Gym").to_numpy()
        for weak, kept in ((planted, found), (planted & ~checking_half(cases["user"]), unconfirmed)):
            hits, others = (rng.random((2, len(cases))) < [np.where(weak, 0.02, skill), skill]).astype(float)
            kinds = standing_out(conditions, hits - others if pair else 1 - hits, cases["user"], pair)
            kept.append(id_of(kinds[:1]))
    assert found.count("night+category=Gym") >= 18
    assert unconfirmed.count("") >= 18


def test_the_command_gives_what_the_api_does_and_each_finding_leads_to_its_cases(tmp_path):
    options = {"protocol": "chronological", "limit": 700}
    ours, theirs = (mobility.evaluate("demo", name, **options) for name in ("markov", "last-place"))
    for found in (mobility.failures(ours), mobility.failures(ours, theirs)):
        assert found.kinds
        rows = [found.cases(kind.id)["row"] for kind in found.kinds]
        assert [len(each) for each in rows] == [kind.cases for kind in found.kinds]
        assert pd.concat(rows).is_unique
        assert all(len(found.cases(cause.id)) == (cause.cases[0] or 0) for cause in found.causes)
        missed = sum(cause.cases[0] for cause in found.causes if not cause.part_of)
        assert missed == (ours.outcomes["rank"] != 1).sum()

    kind, cases = found.kinds[0], ours.outcomes
    gaps = (cases["rank"] == 1).astype(int) - (theirs.outcomes["rank"] == 1)
    opened = cases["row"].isin(rows[0])
    for estimate, among in ((kind.value, opened), (kind.checked, opened & checking_half(cases["user"]))):
        assert (estimate.n, estimate.value) == (among.sum(), pytest.approx(gaps[among].mean()))

    assert run_json("failures", ours.id, theirs.id) == json.loads(json.dumps(found.summary()))
    listed = pd.DataFrame(run_json("failures", ours.id, theirs.id, "--cases", kind.id))
    listed.to_csv(tmp_path / "kind.csv", index=False)
    again = Plan.of(mobility.api.open_timeline("demo"), cases=tmp_path / "kind.csv")
    assert again.selection.rows.tolist() == rows[0].tolist()
    with pytest.raises(mobility.MobilityError, match="no cause or kind"):
        found.cases("ooh+nonsense")


def test_what_a_first_release_run_lacks_is_blank(home):
    shutil.copytree(Path(__file__).parents[1] / "release_1" / "workspace", home)
    run = mobility.open_run("markov on demo")
    found = mobility.failures(run)
    counts = {cause.id: cause.cases[0] for cause in found.causes}
    assert [counts[name] for name in ("said_stay", "rare_place", "near_tie")] == [None] * 3
    assert counts["said_move"] + counts["other_low"] == (run.outcomes["rank"] != 1).sum() > 0
    assert "stored by Mobility Lab 0.1" in found.notes[0]
