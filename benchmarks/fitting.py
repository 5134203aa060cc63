"""What a method that fits costs: `python -m benchmarks.fitting [METHOD]... [--dataset NAME] [--epochs N]`.

Each fit runs in a fresh process, whose memory is measured. Its time includes indexing and the first case.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import mobility
from benchmarks.importing import measure
from benchmarks.workspace import DATASETS, scratch_workspace
from mobility.api import open_timeline
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.runner import CASES_AT_ONCE
from mobility.history.case import Query
from mobility.history.splits import default_training_end
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext

CASES = 480


def latest_cases(dataset: str, method: str, epochs: int | None) -> tuple[Predictor, list[Query]]:
    timeline = open_timeline(dataset)
    bound = {"epochs": epochs, "final_epochs": 0} if epochs and method in TRAINED else {}
    context = RunContext(configure(method, parameters=bound), default_training_end(timeline))
    return Predictor(context, timeline), [
        case_at(timeline, row)[0] for row in timeline.answerable_rows[-CASES:]
    ]


def first_case(dataset: Path, method: str, epochs: int | None) -> Callable[[], int]:
    predictor, queries = latest_cases(dataset.name, method, epochs)

    def work() -> int:
        assert predictor.trace(queries[0]).ranking
        return predictor.timeline.rows_before(predictor.context.training_end)

    return work


def case_ms(predictor: Predictor, queries: list[Query], together: int) -> float:
    """CPU time for all of a case's events."""
    began = time.process_time()
    for start in range(0, len(queries), together):
        some = queries[start : start + together]
        list(map(predictor.trace, some, predictor.histories(some)))
    return (time.process_time() - began) * 1000 / len(queries)


def row(dataset: str, method: str, epochs: int | None) -> str:
    visits, seconds, peak_mb = measure(first_case, Path(dataset), method=method, epochs=epochs)
    predictor, queries = latest_cases(dataset, method, epochs)
    predictor.trace(queries[0])
    cases = " | ".join(f"{case_ms(predictor, queries, each):.2f}" for each in (CASES_AT_ONCE, 1))
    return f"| {DATASETS[dataset]} | {visits:,} | `{method}` | {seconds:.0f} | {peak_mb:,.0f} | {cases} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", default=["scorer", *TRAINED])
    parser.add_argument("--dataset", action="append", choices=DATASETS, help="the default is nyc and tenfold")
    parser.add_argument(
        "--epochs", type=int, help="stop a trained baseline after this many, with no final ones"
    )
    options = parser.parse_args()
    print(
        "| Dataset | Training visits | Method | Fit (CPU s) | Peak (MB) | A case in a run (ms) | Alone (ms) |"
    )
    print("|---" * 7 + "|")
    with scratch_workspace() as files:
        for dataset in dict.fromkeys(options.dataset or ("nyc", "tenfold")):
            if dataset in files:
                mobility.import_dataset(files[dataset], dataset)
            for method in dict.fromkeys(options.methods):
                print(row(dataset, method, options.epochs), flush=True)


if __name__ == "__main__":
    main()
