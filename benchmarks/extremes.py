"""Very many places or visits: `python -m benchmarks.extremes`. All the data is generated."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import mobility
from benchmarks.generated import NEW_YORK_VISITS, write_checkins
from benchmarks.operations import CASES, case_seconds, written
from benchmarks.workspace import scratch_workspace
from mobility.api import open_timeline
from mobility.evaluation.protocols import select
from tests.support.command import COMMAND

Row = tuple[str, str]  # the work, and what was measured


def generate(name: str, visits: int, places: int, busiest: int = 0) -> None:
    with TemporaryDirectory() as folder:
        mobility.import_dataset(write_checkins(Path(folder, "in.csv"), visits, places, busiest=busiest), name)


def command(*arguments: object) -> str:
    """Its time, and the most memory that it was seen to hold."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise SystemExit(f"This failed: {arguments}")
    return f"{written(time.perf_counter() - start)}, {peak / 1e6:,.0f} MB"


def many_places() -> Iterator[Row]:
    for visits, places in ((10 * NEW_YORK_VISITS, 300_000), (3_000_000, 1_000_000)):
        generate(name := f"places-{places}", visits, places)
        run = mobility.evaluate(name, "tool4poi", protocol="chronological", limit=CASES)
        size = f"{run.file.path.stat().st_size / CASES / 1000:.1f} KB"
        yield f"A stored `tool4poi` case among {places:,} places", size
    audit = command("audit", name, "--method", "tool4poi", "--limit", 2)
    yield f"`audit --limit 2` among {places:,} places and {visits:,} visits", audit


def busy_user() -> Iterator[Row]:
    generate("busy", NEW_YORK_VISITS + 100_000, 5135, busiest=100_000)
    timeline = open_timeline("busy")
    rows = select(timeline, "chronological").rows
    is_busy = np.isin(rows, timeline.rows_of("0"))
    busy, usual = (case_seconds("busy", "agentmob", rows[among]) for among in (is_busy, ~is_busy))
    times = f"{written(busy)}, which is {busy / usual:.1f} times the other users'"
    yield "An `agentmob` case for a user with 100,000 visits", times


def main() -> None:
    print("| Work | Measured |\n|---|---|")
    with scratch_workspace():
        for part in (many_places, busy_user):
            for work, measured in part():
                print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
