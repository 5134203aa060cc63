"""The speed of single cases, of the Python API and of the command line."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mobility
from benchmarks.pages import Timing
from benchmarks.workspace import DATASETS
from mobility.api import open_finder
from mobility.core import workspace
from mobility.evaluation.runs.runner import CASES_AT_ONCE
from mobility.history.case import Query
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from tests.support.command import run

CASES = 1000
METHODS = ("tool4poi", "agentmob", "scorer")


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def command(*arguments: object) -> float:
    def work() -> None:
        run(*arguments).check_returncode()

    return seconds(work)


def time_imports(files: dict[str, Path]) -> Iterator[Timing]:
    for name, path in files.items():
        yield "Command: import", name, command("import", path, "--name", name)
        yield "API: import", name, seconds(partial(mobility.import_dataset, path, name, replace=True))


def time_cases() -> Iterator[Timing]:
    """CPU time for all of a case's events, on a seeded sample of the visits after the training split."""
    for dataset in DATASETS:
        finder, rng = open_finder(dataset), np.random.default_rng(0)
        queries = [finder.random(rng).query for _ in range(CASES)]
        for method in METHODS:
            predictor = Predictor(RunContext(configure(method), finder.training_end), finder.timeline)
            work = partial(_answer, predictor)
            first = seconds(partial(work, queries[:1]))
            if method == "scorer":
                yield "API: first scorer case, with its fit", dataset, first
            yield (
                f"Case: {method}",
                dataset,
                min(seconds(partial(work, queries), time.process_time) for _ in range(2)) / CASES,
            )


def _answer(predictor: Predictor, queries: list[Query]) -> None:
    for start in range(0, len(queries), CASES_AT_ONCE):
        some = queries[start : start + CASES_AT_ONCE]
        list(map(predictor.trace, some, predictor.histories(some)))


def time_operations() -> Iterator[Timing]:
    yield "Command: --help", "", command("--help")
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
    again = ("evaluate", dataset, "--method", "tool4poi", *sample, "--fresh")
    yield from timed(f"evaluate {CASES:,} cases", partial(evaluate, "tool4poi"), *again)
    runs = evaluate("tool4poi").id, evaluate("markov").id
    yield from timed("compare", partial(mobility.compare, *runs), "compare", *runs)
    yield from timed(
        "audit", partial(mobility.audit, dataset, "tool4poi"), "audit", dataset, "--method", "tool4poi"
    )


def time_cores() -> Iterator[Timing]:
    for workers, name in ((1, "one core"), (2, "two cores")):
        work = partial(mobility.evaluate, "city_a", "scorer", workers=workers, fresh=True)
        yield f"Evaluate 27,311 scorer cases on {name}", "city_a", seconds(work)
