"""The time and memory that the scorer's fit takes: `python -m benchmarks.fitting`.

Each fit runs in a fresh process, with an empty workspace. The time includes indexing and the first case.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.accuracy import imported
from benchmarks.importing import measure
from mobility.core.progress import silent
from mobility.history.case import Case, Query
from mobility.history.splits import default_training_end
from mobility.methods.fits import fit_once
from mobility.methods.scorer.scorer import Scorer

DATASETS = {"New York": "nyc/checkins.csv.gz", "City A": "yjmob/city_a.csv.gz"}


def first_case(path: Path) -> Callable[[], int]:
    timeline = imported(str(path))
    training, now = timeline.before(default_training_end(timeline)), timeline.whole()

    def work() -> int:
        scored = fit_once(Scorer(), training, silent).score(Case(Query(now.user_id(0), now.time), now))
        assert scored.fitted
        return len(training)

    return work


def main() -> None:
    print("| Dataset | Training visits | CPU seconds | Peak memory (MB) |\n|---|---|---|---|")
    for name, path in DATASETS.items():
        with tempfile.TemporaryDirectory() as home:
            os.environ["MOBILITY_HOME"] = home
            visits, seconds, peak_mb = measure(first_case, Path(path))
        print(f"| {name} | {visits:,} | {seconds:.0f} | {peak_mb:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
