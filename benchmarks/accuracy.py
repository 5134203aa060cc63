"""The scorer's accuracy on real data, with no model: `python -m benchmarks.accuracy [PART]...`.

It imports New York and cities A and B from MOBILITY_TEST_DATA. Each figure is a mean over seeds.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mobility.datasets.importing import prepare_import
from mobility.evaluation.analysis.intervals import bootstrap, clusters_of
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import run_plan
from mobility.history import Timeline
from mobility.methods.options import configure

BINS = 10
NEW_YORK = "nyc/checkins.csv.gz"
# Each part's data, protocol or cases file, and method.
PARTS = {
    "last-visit": (NEW_YORK, "last-visit", "tool4poi-plus"),
    "llm-mob": (NEW_YORK, "nyc/llm_mob_cases.csv", "scorer"),
    "session-ends": (NEW_YORK, "nyc/session_end_cases.csv", "scorer"),
    "city-a": ("yjmob/city_a.csv.gz", "chronological", "agentmob-plus"),
    "city-b": ("yjmob/city_b.csv.gz", "chronological", "agentmob-plus"),
}
Measure = Callable[[pd.DataFrame], pd.Series]  # a value for each case, or NaN where it does not apply


def data_folder() -> Path:
    if "MOBILITY_TEST_DATA" not in os.environ:
        raise SystemExit("Set MOBILITY_TEST_DATA to a folder that holds nyc/ and yjmob/.")
    return Path(os.environ["MOBILITY_TEST_DATA"])


def imported(path: str) -> Timeline:
    name = Path(path).name.partition(".")[0]
    return Timeline(prepare_import(data_folder() / path, name, {}).dataset)


def calibration_error(cases: pd.DataFrame) -> float:
    """The gap between the top answer's probability and its accuracy, averaged over bins of equal width."""
    confidence = cases["confidence"].fillna(0).to_numpy(float)
    bins = np.minimum(confidence * BINS, BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, confidence - (cases["rank"] == 1))).sum() / len(cases))


def rows(plan: Plan, method: str, seeds: int, workers: int | None) -> Iterator[tuple[str, ...]]:
    markov = run_plan(plan, configure("markov"), workers=workers).outcomes
    runs = [run_plan(plan, configure(method, seed=seed), workers=workers).outcomes for seed in range(seeds)]
    measures: dict[str, Measure] = {
        "Acc@1": lambda cases: cases["rank"] == 1,
        "Acc@1 over `markov`": lambda cases: (cases["rank"] == 1) * 1.0 - (markov["rank"] == 1),
        "Acc@10": lambda cases: cases["rank"].between(1, 10),
        "OOH, among the 10 new places": lambda cases: cases["new_rank"].between(1, 10).mask(cases["ih"]),
    }
    if method != "agentmob-plus":  # its verdicts speak of its own 20 candidates
        measures["Retrieved"] = lambda cases: ~cases["verdict"].isin(("never_retrieved", "unseen_place"))
    for name, measure in measures.items():
        values = np.array([measure(cases).to_numpy(float) for cases in runs])
        ((n, mean, low, high),) = bootstrap(clusters_of(markov)[0], [values.mean(axis=0)])
        each = ", ".join(f"{value:.4f}" for value in np.nanmean(values, axis=1))
        yield name, f"{n:,}", f"{mean:.4f}", f"{low:.3f} to {high:.3f}", each
    errors = list(map(calibration_error, runs))
    each = ", ".join(f"{value:.4f}" for value in errors)
    yield "Calibration error", f"{len(markov):,}", f"{np.mean(errors):.4f}", "", each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; the default is all")
    parser.add_argument("--frozen", action="store_true", help="stop statistics where training ends")
    parser.add_argument("--hide-time", action="store_true", help="withhold the target time")
    parser.add_argument("--seeds", type=int, default=3, help="how many, from 0")
    parser.add_argument("--workers", type=int, help="processes for the cases")
    parser.add_argument("--keep", help="a workspace in which to keep the fits and runs, and so resume")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    print("| Cases | Task | Measure | n | Mean | 95% interval | Seeds |\n" + "|---" * 7 + "|")
    task = ("time hidden" if options.hide_time else "time given") + ", frozen" * options.frozen
    with tempfile.TemporaryDirectory() as home:
        os.environ["MOBILITY_HOME"] = options.keep or home
        for part in options.parts or PARTS:
            data, cases, method = PARTS[part]
            protocol, file = (None, data_folder() / cases) if cases.endswith(".csv") else (cases, None)
            plan = Plan.of(imported(data), protocol, file, frozen=options.frozen, hide_time=options.hide_time)
            for row in rows(plan, method, options.seeds, options.workers):
                print(f"| {' | '.join((part, task, *row))} |", flush=True)


if __name__ == "__main__":
    main()
