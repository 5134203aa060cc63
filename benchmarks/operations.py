"""The speed of single cases, of the Python API and of the command line."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mobility
from benchmarks.workspace import DATASETS
from mobility.api import open_finder, open_timeline
from mobility.core import workspace
from mobility.core.arrays import Ints
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.protocols import select
from mobility.evaluation.runs.runner import CASES_AT_ONCE
from mobility.history.case import Query
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from tests.support.command import COMMAND

CASES = 1000
PLUGIN = f"{Path(__file__).parents[1] / 'examples' / 'recent_habit.py'}:recent_habit"
METHODS = {"`tool4poi`": "tool4poi", "`agentmob`": "agentmob"}
Timing = tuple[str, str, float]  # what, on which dataset, seconds


def written(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def command(*arguments: object) -> float:
    return seconds(partial(subprocess.run, [*COMMAND, *map(str, arguments)], capture_output=True, check=True))


def time_imports(files: dict[str, Path]) -> Iterator[Timing]:
    for name, path in files.items():
        yield "Command: import", name, command("import", path, "--name", name)
        yield "API: import", name, seconds(partial(mobility.import_dataset, path, name, replace=True))


def time_cases() -> Iterator[Timing]:
    for dataset in DATASETS:
        rows = select(open_timeline(dataset), "chronological").rows
        for label, method in METHODS.items():
            yield f"A case: {label}", dataset, case_seconds(dataset, method, rows)


def case_seconds(dataset: str, method: str, rows: Ints) -> float:
    """CPU time for all of a case's events, on a seeded sample of these rows: the best of three passes."""
    timeline = open_timeline(dataset)
    sample = np.sort(np.random.default_rng(0).permutation(rows)[:CASES])
    queries = [case_at(timeline, row)[0] for row in sample.tolist()]
    predictor = Predictor(RunContext(configure(method), queries[0].time), timeline)
    return min(seconds(partial(_answer, predictor, queries), time.process_time) for _ in range(3)) / len(
        sample
    )


def _answer(predictor: Predictor, queries: list[Query]) -> None:
    for start in range(0, len(queries), CASES_AT_ONCE):
        some = queries[start : start + CASES_AT_ONCE]
        list(predictor.traces(some))


def time_operations() -> Iterator[Timing]:
    yield "Command: --help", "demo", command("--help")
    for dataset in DATASETS:
        yield from _operations(dataset)


def _operations(dataset: str) -> Iterator[Timing]:
    finder = open_finder(dataset)
    query, figure = finder.opening.query, workspace.home() / "figure.pdf"
    at = finder.clock.iso(query.time)
    case = (dataset, "--user", query.user, "--at", at, "--method", "tool4poi")
    predict = partial(mobility.predict, dataset, query.user, at, "tool4poi")
    evaluate = partial(mobility.evaluate, dataset, protocol="chronological", limit=CASES)
    sample = ("--protocol", "chronological", "--limit", CASES)

    def timed(what: str, work: Callable[[], object], *arguments: object) -> Iterator[Timing]:
        yield f"API: {what}", dataset, seconds(work)
        yield f"Command: {what}", dataset, command(*arguments)

    yield from timed("predict", predict, "predict", *case)
    yield from timed(
        "export a PDF", lambda: mobility.export(predict(), figure), "export", *case, "-o", figure
    )
    for what, method in ((f"evaluate {CASES:,} cases", "tool4poi"), ("evaluate a plug-in on them", PLUGIN)):
        shutil.rmtree(workspace.home() / "runs", ignore_errors=True)  # so that the baselines are run again
        again = ("evaluate", dataset, "--method", method, *sample, "--fresh")
        yield from timed(what, partial(evaluate, method), *again)
    runs = evaluate("tool4poi").id, evaluate("markov").id
    yield from timed("compare", partial(mobility.compare, *runs), "compare", *runs)
    yield from timed("failures", partial(mobility.failures, runs[0]), "failures", runs[0])
    bundle = workspace.home() / "runs.zip"
    share = partial(mobility.export_runs, runs, bundle)
    yield from timed("export two runs", share, "export-runs", *runs, "-o", bundle)
    change = ("try", dataset, "--method", "tool4poi", "--without", "filterByRegions", *sample, "--fresh")
    trial = partial(
        mobility.try_change,
        dataset,
        "tool4poi",
        without=["filterByRegions"],
        protocol="chronological",
        limit=CASES,
    )
    yield from timed(f"try a change on {CASES:,} cases", trial, *change)
    yield from timed(
        "audit", partial(mobility.audit, dataset, "tool4poi"), "audit", dataset, "--method", "tool4poi"
    )


def time_cores() -> Iterator[Timing]:
    for workers, name in ((1, "one core"), (2, "two cores")):
        work = partial(mobility.evaluate, "city_a", "agentmob", workers=workers, fresh=True)
        yield f"API: all 27,311 cases of `agentmob`, on {name}", "city_a", seconds(work)
