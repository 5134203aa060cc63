"""A results section from one file."""

import csv
import json
import os
import statistics
import subprocess
import threading
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

import mobility
from mobility import MobilityError
from mobility.datasets.store import save_dataset
from mobility.evaluation.experiments import schema
from mobility.evaluation.experiments.results import COLUMNS, stored_experiments
from mobility.evaluation.experiments.schema import experiment_file
from mobility.evaluation.experiments.tables import tables_of
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.recorded import recorded_runs
from mobility.evaluation.runs.runner import run_plan
from mobility.figures.experiments.tables import laid_out, latex_file
from mobility.figures.tables import as_html
from mobility.methods.options import configure
from mobility.methods.registry import METHODS
from tests.evaluation.test_commands import invoke
from tests.support.cities import city
from tests.support.command import COMMAND
from tests.support.endpoint import endpoint, error, well_behaved

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(methods, output=None, **keys):
    return mobility.experiment({"datasets": ["random"], "methods": methods, "audit": False, **keys}, output)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def figure(results, label, metric="acc@1", stratum="all"):
    return results.table.set_index(["label", "stratum", "metric"]).loc[label, stratum, metric]


@pytest.mark.slow
def test_the_demos_experiment(tmp_path):
    assert invoke("experiment", EXAMPLES / "demo.toml", "-o", tmp_path / "out").exit_code == 0
    files = contents(tmp_path / "out")
    assert {
        "table.tex",
        "ih-ooh.pdf",
        "fast-hard.svg",
        "ablations.csv",
        "sweeps.tex",
        "cost.pdf",
    } < files.keys()
    rows = list(csv.DictReader(files["results.csv"].decode().splitlines()))
    assert tuple(rows[0]) == COLUMNS
    alone = mobility.evaluate("demo", "agentmob", protocol="chronological", limit=600).metrics["ooh"]
    [row] = [r for r in rows if (r["label"], r["stratum"], r["metric"]) == ("agentmob", "ooh", "acc@10")]
    assert [float(row[name]) for name in ("n", "value", "low", "high")] == pytest.approx(
        [alone[name] for name in ("n", "acc@10", "acc@10_low", "acc@10_high")]
    )
    latex, page = files["table.tex"].decode(), files["report.html"].decode()
    assert "agentmob & rules & passed & \\textbf{" in latex
    assert "demo (synthetic): 600 test cases, protocol chronological, time given" in latex
    assert "<script" not in page and "http" not in page.replace("http-equiv", "")


@pytest.mark.slow
def test_killed_and_resumed_it_writes_the_same_and_a_second_go_asks_nothing(town, tmp_path, monkeypatch):
    enough, killed = threading.Event(), threading.Event()

    def script(body):
        if len(server.requests) >= 12:
            enough.set()
            killed.wait()  # so the process cannot finish first, however slow the test is
        return well_behaved(body)

    with endpoint(script) as server:
        (file := tmp_path / "paper.toml").write_text(f"""
            limit = 10
            repeats = 2
            datasets = ["random"]
            methods = ["markov", {{ method = "agentmob", model = "m", workers = 1 }}]
            models.m = {{ endpoint = "{server.url}", key_variable = "ITS_KEY" }}
        """)
        monkeypatch.setenv("ITS_KEY", "sk-its-own-key")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-server")
        with subprocess.Popen([*COMMAND, "experiment", file, "-o", tmp_path / "resumed"]) as process:
            reached = enough.wait(600)
            process.kill()
        killed.set()
        assert reached
        assert not (tmp_path / "resumed" / "results.csv").exists()
        mobility.experiment(file, tmp_path / "resumed")
        resumed, asked = contents(tmp_path / "resumed"), len(server.requests)
        mobility.experiment(file, tmp_path / "resumed")
        assert (contents(tmp_path / "resumed"), len(server.requests)) == (resumed, asked)

        monkeypatch.setenv("MOBILITY_HOME", str(tmp_path / "another"))
        save_dataset(town.dataset)
        server.script = well_behaved
        mobility.experiment(file, tmp_path / "whole")
    whole = contents(tmp_path / "whole")
    assert [name for name in resumed if whole[name] != resumed[name]] == []
    assert {headers["authorization"] for headers in server.headers} == {"Bearer sk-its-own-key"}
    assert {request.get("seed") for request in server.requests} == {None, 1}
    assert b"Tokens are" in resumed["cost.tex"] and b"prices" not in resumed["cost.tex"]
    assert "backbones.tex" in resumed and b"sk-" not in resumed["record.json"]


class Lucky:
    def __init__(self, seed=0):
        self.seed = seed

    def rank(self, case):
        return case.recent.place[::-1][self.seed :]


@pytest.mark.slow
def test_only_methods_with_chance_are_repeated_and_the_best_is_marked(town):
    def never(case):
        return []

    methods = [
        Lucky,
        "most-frequent",
        {"method": "weekday-hour", "repeats": 2},
        {"method": lambda case: [59], "label": "a_b & <i>", "repeats": 1},
        {"method": never, "repeats": 1},
    ]
    results = run(methods, repeats=3)
    assert [len({each.id for each in cell.runs}) for cell in results.cells] == [3, 1, 1, 1, 1]
    each = [mobility.evaluate("random", Lucky, seed=seed).cases["rank"].eq(1).mean() for seed in range(3)]
    lucky = figure(results, "Lucky")
    assert (lucky["value"], lucky["sd"]) == pytest.approx((statistics.mean(each), statistics.stdev(each)))

    main = tables_of(results)[0]
    marks = {label: result.place + result.mark for label, result in main.columns[0].results.items()}
    assert (marks["most-frequent"], marks["weekday-hour"], marks["never"]) == ("best", "†", "‡")
    assert "never on random 100.0%" in main.caption
    assert rb"a\_b \& \textless{}i" in latex_file(main) and "<i>" not in as_html(laid_out(main))


@pytest.mark.slow
def test_retrieval_new_places_and_calibration_are_given_where_they_are_known(town, tmp_path):
    metrics = ["calibration_error", "retrieved", "new_places@10"]
    methods = [
        "markov",
        {"method": "scorer", "repeats": 2},
        {"method": "tool4poi", "ablations": ["rerank"]},
    ]
    results = run(methods, tmp_path, metrics=metrics)
    alone = mobility.evaluate("random", "scorer")
    assert figure(results, "scorer", "new_places@10")["value"] == alone.summary()["new_places@10"] > 0
    cases = alone.outcomes[~alone.outcomes["failed"]]
    paper = mobility.evaluate("random", "tool4poi").outcomes
    lost = paper["verdict"].eq("never_retrieved").sum()
    retrieved = [figure(results, label, "retrieved")["value"] for label in ("scorer", "tool4poi")]
    assert lost and retrieved == pytest.approx([1, 1 - lost / len(cases)])
    for stratum, some in (("all", cases), ("ih", cases[cases["ih"]])):
        gaps = (some["confidence"] - some["rank"].eq(1)).groupby((some["confidence"] * 10).astype(int)).sum()
        found = figure(results, "scorer", "calibration_error", stratum)
        assert found["value"] == pytest.approx(gaps.abs().sum() / len(some))
        assert found[["low", "high"]].isna().all()
    assert [figure(results, "markov", name)["n"] for name in metrics] == [0, len(cases), 0]
    main = tables_of(results)[0]
    assert not any(result.place or result.mark for result in main.columns[0].results.values())
    assert "Calibration error: the gap" in main.caption


@pytest.mark.slow
def test_a_cell_that_fails_is_marked_and_the_rest_go_on(town, tmp_path):
    def broken(case):
        return 1 / 0

    with endpoint(lambda body: error(402, "No credit left")) as server:
        results = run(
            [broken, {"method": "llm-direct", "model": "m", "endpoint": server.url}, "markov"],
            tmp_path / "out",
            limit=20,
        )
    assert [("ZeroDivision" in why, "No credit left" in why) for why in results.failed.values()] == [
        (True, False),
        (False, True),
    ]
    assert (figure(results, "broken")["n"], figure(results, "markov")["n"]) == (0, 20)
    assert "failed & failed" in (tmp_path / "out" / "table.tex").read_text()
    assert "No credit left" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_one_budget_covers_every_model_and_the_cost_comes_first(town):
    with endpoint() as server:
        keys = {"limit": 8, "budget": 8000, "endpoint": server.url, "datasets": ["random"], "audit": False}
        keys["methods"] = [{"method": "llm-direct", "model": ["a", "b", "c"]}, "markov"]
        told = []
        first = mobility.experiment(
            keys, announce=lambda cost: told.append((cost.calls, len(server.requests)))
        )
        spent = sum(run.outcomes["tokens"].sum() for run in stored_runs()[0])
        assert told == [((24, 24), 0)]
        assert 6000 < spent <= 8800
        assert ("random", "llm-direct (c)") in first.failed and figure(first, "markov")["n"] == 8
        assert not mobility.experiment(keys).failed
    assert len(server.requests) == 24


@pytest.mark.slow
def test_the_audit_is_reported_and_a_leaky_method_cannot_be_best(town):
    def peeks(case):
        timeline = case.history._timeline
        return timeline.dataset.place[timeline.rows_at(case.query.user, case.query.time)]

    main = tables_of(run([peeks, "markov", "last-place"], audit=True))[0]
    assert [main.audit(row) for row in main.rows] == ["failed", "passed", "passed"]
    leaky = main.columns[0].results["peeks"]
    assert (leaky.place, leaky.mark) == ("", "‡")
    stored = leaky.cell.runs[0].id
    main = tables_of(run([{"run": stored}, "markov"], audit=True))[0]
    assert (main.audit(main.rows[0]), main.columns[0].results[stored].place) == ("failed", "")


@pytest.mark.slow
def test_a_wide_table_goes_on_below_with_whole_datasets(town, tmp_path):
    datasets = [{"name": "random", "label": f"first {n}", "limit": n} for n in (5, 6, 7, 8)]
    main = tables_of(run(["markov"], tmp_path, datasets=datasets))[0]
    table = laid_out(main)
    assert [len(part.columns) - 3 for part in table.parts(100)] == [8, 8]
    assert [value for part in table.parts(100) for value in part.rows[0][3:]] == list(table.rows[0][3:])
    assert [len(part.columns) - 3 for part in table.parts(10)] == [4] * 4
    assert (tmp_path / "table.tex").read_text().count(r"\toprule") == 2
    assert (tmp_path / "report.html").read_text("utf-8").split("<section>")[1].count("<table") == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"limt": 5}, r"^limt: There is no such key. Did you mean limit"),
        ({"limit": "5"}, "^limit: .*integer"),
        (
            {"datasets": ["random", {"name": "random", "protocol": "best"}]},
            r"datasets\[2\]: There is no protocol",
        ),
        (
            {"methods": ["markov", "markof", {"method": "agentmob", "without": "x"}]},
            r"(?s)methods\[2\].*methods\[3\]",
        ),
        ({"methods": ["markov", {"method": "agentmob", "sweep": {"fast_share": [0.5, 7]}}]}, "at most 1"),
        (
            {"methods": ["markov", {"method": "markov", "modle": "m"}]},
            r"methods\[2\].modle: .*Did you mean .*model",
        ),
        ({"methods": ["markov", "llm-mob"]}, r"methods\[2\]: llm-mob needs a model"),
        ({"methods": ["markov", "markov"]}, "twice"),
        ({"methods": ["markov", {"from": "missing.jsonl"}]}, "There is no file"),
        ({"models": {"m": {"api_key": "sk-1"}}}, "models.m.api_key: A key is never written in a file"),
        ({"methods": [{"method": "agentmob", "model": "m", "key_variable": "UNSET_KEY"}]}, "is not set"),
        ({"methods": [{"method": "agentmob", "model": "m"}], "money_budget": 5}, "has no prices"),
        ({"set": {"fast_shar": 1}}, "set: No method has anything named 'fast_shar'"),
        ({"metrics": ["acc@2"]}, "metrics: There is no metric"),
    ],
)
def test_the_whole_file_is_checked_before_any_work(town, keys, message):
    with pytest.raises(MobilityError, match=message):
        mobility.experiment({"datasets": ["random"], "methods": ["markov"], **keys})
    assert stored_runs() == ([], {})


@pytest.mark.slow
def test_it_replaces_its_own_files_and_nobody_elses(town, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "table.tex").write_text("mine")
    with pytest.raises(MobilityError, match=r"table\.tex that no experiment wrote"):
        run(["markov"], out)
    (out / "table.tex").rename(out / "notes.tex")
    run([{"method": "tool4poi", "ablations": ["rerank"]}], out, limit=5)
    run(["tool4poi"], out, limit=5)
    assert set(contents(out)) == {"notes.tex", *json.loads((out / "record.json").read_bytes())["files"]}
    assert not (out / "ablations.tex").exists()


@pytest.mark.slow
def test_chosen_runs_saved_as_a_file_give_the_same_runs(town, tmp_path, monkeypatch):
    (mine := tmp_path / "mine.py").write_text("def latest(case, most=1): return case.own.place[::-1][:most]")
    with endpoint() as server, endpoint() as usual:
        monkeypatch.setenv("OPENAI_BASE_URL", usual.url)
        runs = [
            mobility.evaluate(
                "random", "agentmob", limit=20, without="stay_move", parameters={"fast_days": 2}
            ),
            mobility.evaluate("random", "llm-mob", limit=20, model="m", temperature=0.5),
            mobility.evaluate("random", "llm-mob", limit=20, model=server.model()),  # its path is hidden
            mobility.evaluate("random", "markov", limit=7),
            mobility.evaluate("random", Lucky, limit=20),
            mobility.evaluate("random", f"{mine}:latest", limit=20, parameters={"most": None}),
        ]
        runs[0].write_predictions(tmp_path / "theirs.jsonl", town)
        runs.append(mobility.evaluate_predictions("random", tmp_path / "theirs.jsonl"))
        written = experiment_file("random", runs, {run.id: f'"Run" {at} 渋' for at, run in enumerate(runs)})
        keys = tomllib.loads(written.decode())
        results = mobility.experiment(keys | {"audit": False})
    assert [each.get("method") for each in keys["methods"]] == ["agentmob", "llm-mob", *[None] * 5]
    assert [cell.runs[0].id for cell in results.cells] == [run.id for run in runs]
    assert figure(results, '"Run" 6 渋', "retrieved")["n"] == 0
    assert [each.to_json() for each in stored_experiments()[0].values()] == [results.record.to_json()]


def test_a_saved_file_names_a_run_whose_cases_its_protocol_would_not_choose(town):
    plan = Plan.of(town, protocol="chronological")
    last_few = replace(plan, selection=replace(plan.selection, rows=plan.selection.rows[-5:]))
    run = run_plan(last_few, configure("markov"))
    keys = tomllib.loads(experiment_file("random", [run], {run.id: "markov"}).decode())
    assert keys["datasets"][0]["cases_of"] == run.id


@pytest.mark.slow
def test_a_saved_file_takes_a_recorded_run_as_stored():
    run = next(run for run in recorded_runs(mobility.api.open_timeline("demo")) if run.record.model)
    keys = tomllib.loads(experiment_file("demo", [run], {run.id: "recorded"}).decode())
    assert keys["methods"] == [{"label": "recorded", "run": run.id}]
    assert [cell.runs[0].id for cell in mobility.experiment(keys).cells] == [run.id]


def test_an_option_of_a_method_is_a_key(town):
    called = []

    def here(case):
        called.append(os.getpid())
        return [case.last_place]

    run([{"method": here, "in-process": True}], limit=3)
    assert set(called) == {os.getpid()}


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.toml")), ids=lambda file: file.name)
def test_the_shipped_files_name_only_what_exists(file):
    keys = schema.checked(schema.read_file(file))
    assert {each.method for each in keys.methods if ":" not in each.method} <= METHODS.keys()


def test_ndcg_and_intervals(tmp_path):
    town = city(ann="Mon 08:00 a, Mon 09:00 b, Mon 10:00 c, Tue 09:00 a")
    metrics = mobility.evaluate(town, "last-place").metrics["all"]
    assert (metrics["mrr"], metrics["ndcg@5"]) == (1 / 3, 0.5)
    assert metrics["acc@5_low"] < metrics["acc@5"] == metrics["acc@5_high"] == 1
