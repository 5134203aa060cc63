import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from mobility.api import evaluate, evaluate_predictions, open_timeline
from mobility.core.errors import CancelledError, MobilityError
from mobility.datasets.store import delete_dataset, rename_dataset, save_dataset
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs import plan
from mobility.evaluation.runs.catalogue import delete_run, open_run, stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.store import RunFile
from mobility.history.settings import Settings
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from tests.support.cities import random_city

MARKOV = configure("markov")


@pytest.fixture
def stored_rows(monkeypatch):
    """Every case that is written to any run."""
    rows, add = [], RunFile.add

    def watched(file, results):
        add(file, results)
        rows.extend(outcome.row for outcome in results.outcomes)

    monkeypatch.setattr(RunFile, "add", watched)
    return rows


def cancel_part_way(label, done, total):
    if done:
        raise CancelledError("Cancelled.")


def test_a_cancelled_run_resumes_and_does_nothing_twice(town, stored_rows):
    with pytest.raises(CancelledError):
        evaluate("random", MARKOV, progress=cancel_part_way)
    [stopped], _ = stored_runs()
    assert 0 < stopped.answered < stopped.record.size
    runs = [evaluate("random", MARKOV) for _ in range(2)]
    assert {run.id for run in runs} == {stopped.id}
    assert stored_rows == Plan.of(town).selection.rows.tolist()


def test_the_same_run_started_twice_at_once_is_done_once(town, stored_rows):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: evaluate(town, configure("agentmob")), range(3)))
    assert all(run.finished for run in runs)
    assert len(stored_rows) == runs[0].answered


def test_whatever_could_change_an_answer_starts_another_run(town, monkeypatch):
    agent = configure("agentmob")
    runs = [
        evaluate(town, agent, limit=3),
        evaluate(town, agent, limit=4),
        evaluate(town, agent, limit=3, frozen=True),
        evaluate(town, agent, limit=3, fresh=True),
        evaluate(town, replace(agent, without=frozenset({"stay_move"})), limit=3),
        evaluate(town, replace(agent, settings=Settings(fast_days=2)), limit=3),
        evaluate(random_city(4), agent, limit=3),
    ]
    monkeypatch.setattr(plan, "SCORING_VERSION", 99)
    runs.append(evaluate(town, agent, limit=3))
    assert len({run.id for run in runs}) == len(runs)


def test_a_method_that_cannot_run_leaves_no_run(town):
    with pytest.raises(MobilityError, match="needs a model"):
        evaluate(town, configure("llm-mob"))
    assert stored_runs() == ([], {})


def test_a_stored_case_is_the_runs_own_decision(town):
    run = evaluate(town, configure("tool4poi"))
    twins = run.outcomes.drop_duplicates(["user", "time", "truth"], keep="last")
    twins = twins[twins.duplicated(["user", "time"], keep=False)]
    predictor = Predictor(RunContext(configure("tool4poi"), run.record.training_end), town)
    assert len(twins) > 1
    for row in twins["row"]:
        query, truth = case_at(town, row)
        stored = open_run(run.id).case(town, query.user, query.time, town.dataset.place_ids[truth])
        assert (stored.row, stored.truth) == (row, truth)
        assert stored.trace == predictor.trace(query, town.before(query.time))
    assert run.case(town, "u0", 5) is None


def test_a_run_follows_a_renamed_dataset_and_never_a_replaced_one(town):
    run = evaluate("random", MARKOV)
    rename_dataset("random", "moved")
    assert evaluate("moved", MARKOV).id == run.id

    save_dataset(random_city(4).dataset)
    with pytest.raises(MobilityError, match="made on other data"):
        run.case(open_timeline("random"), "u0", 0)
    with pytest.raises(MobilityError, match="made on other data"):
        Plan.like(run, open_timeline("random"))

    delete_dataset("moved")
    assert open_run(run.id).metrics == run.metrics
    assert len(list(open_run(run.id).predictions())) == run.answered


def test_a_run_that_is_being_written_cannot_be_deleted(town):
    def delete(label, done, total):
        delete_run(stored_runs()[0][0].id)

    with pytest.raises(MobilityError, match="still being evaluated"):
        evaluate(town, MARKOV, progress=delete)
    assert len(stored_runs()[0]) == 1


@pytest.mark.parametrize("kept_bytes", [0, 50, 5000])
def test_a_damaged_run_harms_no_other(town, kept_bytes):
    broken, sound = evaluate(town, MARKOV), evaluate(town, configure("last-place"))
    broken.file.path.write_bytes(broken.file.path.read_bytes()[:kept_bytes])
    runs, unreadable = stored_runs()
    assert [run.metrics for run in runs] == [sound.metrics]
    assert f"mobility runs {broken.id} --delete" in unreadable[broken.id]
    with pytest.raises(MobilityError, match="is damaged"):
        evaluate(town, MARKOV)
    delete_run(broken.id)
    assert evaluate(town, MARKOV).finished


def test_a_run_from_a_newer_release_is_left_alone(town):
    path = evaluate(town, MARKOV, limit=3).file.path
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(MobilityError, match="newer Mobility Lab"):
        evaluate(town, MARKOV, limit=3)
    assert path.read_bytes() == before


def test_a_full_disk_keeps_what_was_stored(town, monkeypatch):
    connect = sqlite3.connect

    def on_a_small_disk(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 16")
        return db

    with monkeypatch.context() as patch, pytest.raises(MobilityError, match=r"disk is full.*free space"):
        patch.setattr(sqlite3, "connect", on_a_small_disk)
        evaluate(town, MARKOV)
    assert stored_runs()[0][0].answered > 0
    assert evaluate(town, MARKOV).metrics == evaluate(town, MARKOV, fresh=True).metrics


def test_a_run_follows_its_datasets_name_and_never_takes_that_of_other_data(town):
    run = evaluate("random", MARKOV, limit=5)
    rename_dataset("random", "renamed")
    save_dataset(random_city(9).dataset)
    assert open_run(run.id).record.dataset == "renamed"
    delete_dataset("renamed")
    assert open_run(run.id).record.dataset == "random (earlier data)"


def test_a_runs_cases_come_with_its_task(town):
    hidden = evaluate(town, MARKOV, limit=20, hide_time=True, frozen=True)
    assert evaluate(town, "last-place", cases=hidden).record.task == hidden.record.task
    told = evaluate(town, "last-place", cases=hidden, hide_time=False)
    assert told.record.task != hidden.record.task and told.record.cases == hidden.record.cases


def test_a_cancelled_scoring_leaves_nothing_behind_and_starts_again(town, tmp_path):
    run = evaluate(town, MARKOV)
    run.write_predictions(path := tmp_path / "answers.jsonl", town)

    def cancel(label, done, total):
        if total:
            raise CancelledError("Cancelled.")

    with pytest.raises(CancelledError):
        evaluate_predictions(town, path, progress=cancel)
    assert [each.name for each in run.file.path.parent.glob("*.*") if each.is_file()] == [run.file.path.name]
    assert evaluate_predictions(town, path).metrics["all"]["acc@1"] == run.metrics["all"]["acc@1"]
