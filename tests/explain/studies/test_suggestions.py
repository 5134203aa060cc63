import pandas as pd

from mobility.api import evaluate, open_finder
from mobility.explain.finder import Finder
from mobility.explain.studies.suggestions import KINDS, demo_collection, stored_scene, suggestions
from mobility.methods.options import configure
from tests.methods.agents.stages import ranked
from tests.support.cities import random_city


def outcomes(*cases):
    usual = {"ih": True, "gated": False, "rank": 0, "verdict": "ranked_low"}
    stages = dict.fromkeys(("cut_rank", "offered_rank", "decided_rank"))
    return pd.DataFrame([{"row": row, **usual, **stages, **case} for row, case in enumerate(cases)])


def test_each_kind_is_found_and_counted_among_the_cases_that_could_be_it():
    found = suggestions(
        outcomes(
            {"ih": False, "rank": 1, "cut_rank": 1, "offered_rank": 1, "decided_rank": 1},
            {"ih": False, "verdict": "filtered", "cut_rank": 0, "offered_rank": 0, "decided_rank": 0},
            {"gated": True, "rank": 1},
            {"gated": True, "rank": 2},
            {"rank": 1, "offered_rank": 3, "decided_rank": 1},
            {"rank": 2, "offered_rank": 1, "decided_rank": 2},
            {"rank": 1, "offered_rank": 2, "decided_rank": 2},  # calibration's doing
            {"rank": 1, "cut_rank": 4, "offered_rank": 4, "decided_rank": 1},
        )
    )
    assert {each.kind.name: (sorted(each.rows), each.possible) for each in found} == {
        "OOH hit": ([0], 2),
        "Fast-path hit": ([2], 2),
        "Wrong fast path": ([3], 2),
        "Truth lost to a filter": ([1], 3),
        "Rescued by the controller": ([4, 7], 6),
        "Spoiled by the controller": ([5], 6),
    }
    assert found[0].frequency == "1 of 8 cases (12.5%), or 50.0% of the 2 OOH cases"


def test_a_kind_that_never_happened_is_reported_and_one_that_could_not_is_left_out():
    [only] = suggestions(outcomes({"ih": False}, {"rank": 1}))
    assert (only.kind.name, only.frequency) == ("OOH hit", "0 of 2 cases (0.0%)")


def test_a_suggestion_from_a_run_is_that_runs_case_and_carries_its_frequency():
    town = random_city(1)
    run = evaluate(town, configure("tool4poi"), protocol="chronological", workers=1)
    rescued = next(each for each in suggestions(run.outcomes) if each.kind.name.startswith("Rescued"))
    study = rescued.study(stored_scene(run, Finder(town), rescued.rows[0]), "this run")
    scene = study.scene
    assert scene.trace.ranking[0] == scene.truth != ranked(scene.trace, "retrieval").ranking[0]
    assert f"{len(rescued.rows)} of {run.answered} cases" in study.notes


def test_the_demo_has_a_true_example_of_every_kind(home):
    *studies, tool4poi, agentmob = demo_collection(open_finder("demo")).studies
    assert all("recorded" in study.scene.trace.model for study in (tool4poi, agentmob))
    assert [study.title for study in studies] == [kind.question for kind in KINDS]
    ooh, fast, broken, lost, rescued, spoiled = (study.scene for study in studies)
    assert "ooh" in ooh.strata
    assert [step.title for step in fast.steps] == ["Fast path"]
    verdicts = [scene.verdict.kind for scene in (ooh, fast, broken, lost, rescued)]
    assert verdicts == ["right", "right", "wrong_fast_path", "filtered", "right"]
    assert spoiled.steps[-2].rank_of(spoiled.truth) == 1 != spoiled.steps[-1].rank_of(spoiled.truth)
    assert not (home / "runs").exists()
