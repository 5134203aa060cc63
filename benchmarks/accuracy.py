"""Accuracy on real data, with rules and no model: `python -m benchmarks.accuracy [--frozen]`.

It imports New York and cities A and B from MOBILITY_TEST_DATA into a workspace that it then deletes.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats, Ints
from mobility.datasets.importing import prepare_import
from mobility.evaluation.analysis.comparison import compare
from mobility.evaluation.analysis.intervals import (
    RESAMPLES,
    Estimate,
    bootstrap,
    clusters_of,
    estimates_of,
    share_bounds,
)
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import run_plan
from mobility.history import Timeline
from mobility.methods.options import configure

BINS = 10


class Row(NamedTuple):
    measure: str
    estimate: Estimate
    floor: float
    aim: float  # below the floor where less is better

    @property
    def outcome(self) -> str:
        value, sign = self.estimate.value or 0, np.sign(self.aim - self.floor)
        if sign * (value - self.aim) >= 0:
            return "aim met"
        return "floor met" if sign * (value - self.floor) >= 0 else "floor missed"


def data_folder() -> Path:
    if "MOBILITY_TEST_DATA" not in os.environ:
        raise SystemExit("Set MOBILITY_TEST_DATA to a folder that holds nyc/ and yjmob/.")
    return Path(os.environ["MOBILITY_TEST_DATA"])


def imported(path: str) -> Timeline:
    name = Path(path).name.partition(".")[0]
    return Timeline(prepare_import(data_folder() / path, name, {}).dataset)


def calibration_error(cases: pd.DataFrame) -> Estimate:
    """The gap between the top answer's probability and its accuracy, averaged over bins of equal width."""
    confidence = cases["confidence"].fillna(0).to_numpy(float)
    excess = confidence - (cases["rank"] == 1).to_numpy()
    bins, users = np.minimum(confidence * BINS, BINS - 1).astype(np.int64), clusters_of(cases)[0]

    def error(weights: Floats | Ints) -> float:
        return float(np.abs(np.bincount(bins, weights * excess)).sum() / weights.sum())

    size = users.max() + 1
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    low, high = np.quantile([error(draw[users]) for draw in draws], [0.025, 0.975]).tolist()
    return Estimate(len(cases), error(np.ones(len(cases))), low, high)


def new_york(frozen: bool) -> Iterator[Row]:
    timeline = imported("nyc/checkins.csv.gz")
    cases = run_plan(Plan.of(timeline, "last-visit", frozen=frozen), configure("tool4poi-plus")).outcomes
    overall = estimates_of(cases)["all"]
    yield Row("NYC `last-visit`, `tool4poi-plus`, Acc@1", overall["acc@1"], 0.39, 0.42)
    yield Row("NYC `last-visit`, `tool4poi-plus`, Acc@10", overall["acc@10"], 0.65, 0.70)
    unvisited = cases[~cases["ih"]]
    (found,) = bootstrap(clusters_of(unvisited)[0], [unvisited["new_rank"].between(1, 10).to_numpy(float)])
    yield Row("Its OOH cases, truth among the 10 new places", share_bounds(found), 0.08, 0.12)

    def listed(name: str) -> pd.DataFrame:
        plan = Plan.of(timeline, cases=data_folder() / "nyc" / name, frozen=frozen)
        return run_plan(plan, configure("scorer")).outcomes

    cases = listed("session_end_cases.csv")
    yield Row("NYC session ends, `scorer`, Acc@1", estimates_of(cases)["all"]["acc@1"], 0.44, 0.47)
    cases = listed("llm_mob_cases.csv")
    yield Row("LLM-Mob's cases, `scorer`, Acc@1", estimates_of(cases)["all"]["acc@1"], 0.45, 0.48)
    yield Row("LLM-Mob's cases, calibration error", calibration_error(cases), 0.03, 0.015)


def grid_cities(frozen: bool) -> Iterator[Row]:
    for city in "ab":
        plan = Plan.of(imported(f"yjmob/city_{city}.csv.gz"), "chronological", frozen=frozen)
        ours, markov = (run_plan(plan, configure(method)) for method in ("agentmob-plus", "markov"))
        accuracies = " - ".join(f"{run.metrics['all']['acc@1']:.3f}" for run in (ours, markov))
        lead = compare(ours, markov).differences["all"]["acc@1"]
        yield Row(
            f"City {city.upper()}, `agentmob-plus` over `markov`, Acc@1 ({accuracies})", lead, 0.025, 0.05
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--frozen", action="store_true", help="stop statistics at the end of the training split"
    )
    parser.add_argument("--both", action="store_true", help="print both tables, from one set of fits")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["MOBILITY_HOME"] = home
        for frozen in (False, True) if options.both else (options.frozen,):
            # The targets are for history up to the target time, so frozen figures are not held to them.
            print(
                "\n| Cases and measure | n | Result | 95% interval |"
                + ("" if frozen else " Floor | Aim | Outcome |")
            )
            print("|---" * (4 if frozen else 7) + "|")
            for part in (new_york, grid_cities):
                for row in part(frozen):
                    n, value, low, high = row.estimate
                    target = "" if frozen else f" {row.floor} | {row.aim} | {row.outcome} |"
                    print(
                        f"| {row.measure} | {n:,} | {value:.3f} | {low:.3f} to {high:.3f} |{target}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
