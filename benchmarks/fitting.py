"""What the scorer costs: `python -m benchmarks.fitting [DATASET]...`.

Each fit runs in a fresh process, with an empty workspace. Its time includes indexing and the first case.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.accuracy import imported
from benchmarks.importing import measure
from mobility.api import open_timeline
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.runner import CASES_AT_ONCE
from mobility.history.case import Query
from mobility.history.splits import default_training_end
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext

DATASETS = {"demo": "", "nyc": "nyc/checkins.csv.gz", "city-a": "yjmob/city_a.csv.gz"}
CASES = 960


def latest_cases(name: str) -> tuple[Predictor, list[Query]]:
    timeline = imported(DATASETS[name]) if DATASETS[name] else open_timeline(name)
    predictor = Predictor(RunContext(configure("scorer"), default_training_end(timeline)), timeline)
    return predictor, [case_at(timeline, row)[0] for row in timeline.answerable_rows[-CASES:]]


def first_case(name: Path) -> Callable[[], int]:
    predictor, queries = latest_cases(str(name))

    def work() -> int:
        began = time.perf_counter()
        assert predictor.trace(queries[0]).ranking
        return round(time.perf_counter() - began)

    return work


def case_ms(predictor: Predictor, queries: list[Query], together: int) -> float:
    """CPU time for all of a case's events."""
    began = time.process_time()
    for start in range(0, len(queries), together):
        some = queries[start : start + together]
        list(map(predictor.trace, some, predictor.histories(some)))
    return (time.process_time() - began) * 1000 / len(queries)


def main() -> None:
    print("| Dataset | Fit (s) | Its CPU time (s) | Peak memory (MB) | A case in a run (ms) | Alone (ms) |")
    print("|---" * 6 + "|")
    for name in sys.argv[1:] or DATASETS:
        with tempfile.TemporaryDirectory() as home:
            os.environ["MOBILITY_HOME"] = home
            seconds, cpu, peak_mb = measure(first_case, Path(name))
            predictor, queries = latest_cases(name)
            predictor.trace(queries[0])
            cases = " | ".join(f"{case_ms(predictor, queries, each):.2f}" for each in (CASES_AT_ONCE, 1))
        print(f"| {name} | {seconds} | {cpu:.0f} | {peak_mb:,.0f} | {cases} |", flush=True)


if __name__ == "__main__":
    main()
