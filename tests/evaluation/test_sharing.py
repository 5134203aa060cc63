"""Runs go to a co-author's workspace whole, with no path of ours, and replace nothing there."""

import zipfile

import pytest

import mobility
from mobility.api import open_timeline
from mobility.datasets.store import save_dataset
from mobility.evaluation.experiments.results import ExperimentResults, stored_experiments
from mobility.evaluation.runs.catalogue import stored_runs
from tests.support.cities import random_city
from tests.support.command import refusal, run
from tests.support.endpoint import endpoint


@pytest.fixture
def move_to_coauthor(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("MOBILITY_HOME", str(tmp_path / "coauthor"))


def test_a_models_run_is_browsed_elsewhere_with_no_endpoint(town, tmp_path, move_to_coauthor):
    with endpoint() as server:
        ours = mobility.evaluate("random", "tool4poi", model=server.model(), limit=4)
    summary, case = ours.summary(), ours.outcomes.iloc[0]
    trace = ours.case(town, case["user"], case["time"]).trace
    assert not run("export-runs", ours.id, "-o", tmp_path / "runs.zip", "--with-data").returncode

    move_to_coauthor()
    save_dataset(random_city(9).dataset)  # other data under the same name
    assert "Imported 2 runs, with the data random-" in run("import-runs", tmp_path / "runs.zip").stdout
    theirs = mobility.open_run(ours.id)
    assert theirs.summary() | {"dataset": "random"} == summary
    assert theirs.case(open_timeline(theirs.record.dataset), case["user"], case["time"]).trace == trace
    assert not mobility.import_runs(tmp_path / "runs.zip").datasets and len(stored_runs()[0]) == 2


@pytest.mark.slow
def test_an_experiments_folder_holds_its_runs_only_on_request(town, tmp_path, move_to_coauthor):
    keys = {"datasets": ["random"], "methods": ["markov", "last-place"], "limit": 20, "audit": False}
    mobility.experiment(keys, tmp_path / "out")
    assert not (tmp_path / "out" / "runs.zip").exists()
    table = mobility.experiment(keys, tmp_path / "out", with_runs=True).table

    move_to_coauthor()
    own = mobility.evaluate(town, "markov", limit=20)  # the same request, so the same id
    imported = mobility.import_runs(tmp_path / "out")
    assert imported.missing == ["random"] and own.id not in [each.id for each in imported.runs]
    [record] = stored_experiments()[0].values()
    assert ExperimentResults(record).table.equals(table)


@pytest.mark.slow
def test_no_path_of_the_authors_is_exported(town, tmp_path):
    (table := tmp_path / "table.txt").write_text("3")
    (tmp_path / "mine.py").write_text(f"def mine(case): return [int(open({str(table)!r}).read())]")
    mobility.export_runs(
        [mobility.evaluate("random", f"{tmp_path}/mine.py:mine", limit=2)], tmp_path / "a.zip"
    )
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"table.txt" in content and str(tmp_path).encode() not in content


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"version": 9}', "newer Mobility Lab"),
        ('{"version": 1, "runs": ["../up"], "datasets": {}, "experiment": null}', "damaged"),
        ('{"version": 1, "runs": ["bad"], "datasets": {}, "experiment": null}', "Nothing was imported"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(tmp_path, contents, message):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("contents.json", contents)
        archive.writestr("runs/bad.sqlite", "no database")
    assert message in refusal("import-runs", tmp_path / "a.zip")
    assert stored_runs() == ([], {})
