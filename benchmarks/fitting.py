"""What a method that fits costs: `python -m benchmarks.fitting [METHOD]... [--dataset NAME]...`.

Each fit runs in a fresh process, whose memory is measured. Its time includes the indexes that it needs.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mobility
from benchmarks.importing import measure
from benchmarks.workspace import DATASETS, data_folder, scratch_workspace
from mobility.api import open_timeline
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import CASES_AT_ONCE
from mobility.history.case import Query
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor

TITLES = DATASETS | {"city_b": "City B"}
CASES = 480  # the latest are timed


def ready(dataset: str, method: str, epochs: int | None, **cases: Any) -> tuple[Predictor, list[Query]]:
    plan = Plan.of(open_timeline(dataset), **cases)
    bound = {"epochs": epochs, "final_epochs": 0} if epochs and method in TRAINED else {}
    predictor = Predictor(plan.context(configure(method, parameters=bound)), plan.timeline)
    return predictor, [case_at(plan.timeline, row)[0] for row in plan.selection.rows.tolist()]


def fitting(dataset: Path, **options: Any) -> Callable[[], int]:
    predictor, queries = ready(dataset.name, **options)

    def work() -> int:
        for query in queries:
            predictor.prepare(query)
        return predictor.timeline.rows_before(predictor.context.training_end)

    return work


def case_ms(predictor: Predictor, queries: list[Query], together: int) -> float:
    """CPU time for all of a case's events."""
    began = time.process_time()
    for start in range(0, len(queries), together):
        some = queries[start : start + together]
        list(predictor.traces(some))
    return (time.process_time() - began) * 1000 / len(queries)


def row(dataset: str, method: str, **options: Any) -> str:
    visits, seconds, peak_mb = measure(fitting, Path(dataset), method=method, **options)
    predictor, queries = ready(dataset, method, **options)
    predictor.trace(queries[-1])
    cases = " | ".join(f"{case_ms(predictor, queries[-CASES:], each):.2f}" for each in (CASES_AT_ONCE, 1))
    return f"| {TITLES[dataset]} | {visits:,} | `{method}` | {seconds:.0f} | {peak_mb:,.0f} | {cases} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", default=["scorer", *TRAINED])
    parser.add_argument("--dataset", action="append", choices=TITLES, help="the default is nyc")
    parser.add_argument("--cases", type=Path, help="a cases file, before which training ends")
    parser.add_argument("--hide-time", action="store_true", help="withhold the target time")
    parser.add_argument("--epochs", type=int, help="stop a trained baseline early, with no final epochs")
    options = vars(parser.parse_args())
    datasets, methods = options.pop("dataset") or ["nyc"], options.pop("methods")
    print("| Dataset | Training visits | Method | Fit (CPU s) | Peak (MB) | In a run (ms) | Alone (ms) |")
    print("|---" * 7 + "|")
    with scratch_workspace() as files:
        files["city_b"] = data_folder() / "yjmob" / "city_b.csv.gz"
        for dataset in dict.fromkeys(datasets):
            if dataset in files:
                mobility.import_dataset(files[dataset], dataset)
            for method in dict.fromkeys(methods):
                print(row(dataset, method, **options), flush=True)


if __name__ == "__main__":
    main()
