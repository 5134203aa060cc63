"""Every method's accuracy, fitting time and memory: `python -m benchmarks.trained [METHOD...]`.

Each fit runs in a fresh process, and the evaluation reads it from the workspace. Methods that need a language
model are left out.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.accuracy import data_folder, imported
from benchmarks.importing import measure
from mobility.evaluation.analysis.intervals import estimates_of
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import run_plan
from mobility.methods.interface import ranker_of
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor
from mobility.methods.registry import METHODS

CITIES = {"nyc": "nyc/checkins.csv.gz", "b": "yjmob/city_b.csv.gz"}
HIDDEN = ":hidden"


def plan_of(city: str, method: str) -> Plan:
    listed = data_folder() / "nyc" / "session_end_cases.csv" if city == "nyc" else None
    return Plan.of(imported(CITIES[city]), cases=listed, hide_time=method.endswith(HIDDEN))


def fitting(city: Path, method: str) -> Callable[[], int]:
    plan = plan_of(city.name, method)
    predictor = Predictor(plan.context(configure(method.removesuffix(HIDDEN))), plan.timeline)

    def work() -> int:
        predictor.prepare(case_at(plan.timeline, row)[0] for row in plan.selection.rows.tolist())
        return len(plan.selection.rows)

    return work


def row(city: str, method: str) -> str:
    config = configure(method.removesuffix(HIDDEN))
    cost = "as `scorer` | " if ranker_of(config.method.code) else "none | "
    if hasattr(config.method.code, "fit"):
        _, seconds, peak_mb = measure(fitting, Path(city), method=method)
        cost = f"{seconds:.0f} | {peak_mb:,.0f}"
    found = estimates_of(run_plan(plan_of(city, method), config, workers=1).outcomes)["all"]
    cases, value, low, high = found["acc@1"]
    label = f"`{config.name}`" + ", time hidden" * method.endswith(HIDDEN)
    accuracy = f"{value:.3f} | {low:.3f} to {high:.3f} | {found['acc@5'].value:.3f}"
    return f"| {city} | {label} | {cases:,} | {accuracy} | {cost} |"


def main() -> None:
    every = [*(name for name, method in METHODS.items() if method.model != "required"), f"scorer{HIDDEN}"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=every, help=f"add {HIDDEN} to hide the target time")
    parser.add_argument("--city", choices=CITIES, help="the default is both")
    options = parser.parse_args()
    print("| City | Method | Cases | Acc@1 | 95% interval | Acc@5 | Fit (CPU s) | Peak (MB) |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["MOBILITY_HOME"] = home
        for city in [options.city] if options.city else CITIES:
            # An agent with the scorer behind it comes after the scorer, whose fit it shares.
            for method in sorted(options.methods, key=lambda name: "-plus" in name):
                print(row(city, method), flush=True)


if __name__ == "__main__":
    main()
