"""Import speed and memory: `python -m benchmarks.importing [stays] [growth] [readers] [splits] [yjmob]`.

Each measurement runs in a fresh process. Times are CPU seconds, on all threads, after libraries have loaded.
"""

import gzip
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil

import mobility
from benchmarks import layouts
from benchmarks.generated import NEW_YORK_VISITS, write_checkins
from mobility.datasets.gps import StayRule
from mobility.datasets.importing import prepare_import
from tests.support.tracks import simulate, write_geolife

YJMOB_USERS, YJMOB_ROWS = 100_000, 100_000_000


class Measured(NamedTuple):
    found: int
    seconds: float
    peak_mb: float


def ours(path: Path, **options: Any) -> Callable[[], int]:
    return lambda: len(prepare_import(path, "benchmark", options).dataset)


def of_frame(path: Path) -> Callable[[], int]:
    frame = pd.read_parquet(path)
    return lambda: len(prepare_import(frame, "benchmark", {}).dataset)


def with_own_reader(path: Path) -> Callable[[], int]:
    return ours(path, reader=pd.read_csv)


def trackintel(path: Path) -> Callable[[], int]:
    from trackintel.io import read_geolife

    warnings.simplefilter("ignore")
    rule = StayRule()
    same = {"dist_threshold": rule.metres, "time_threshold": rule.minutes, "gap_threshold": rule.gap_minutes}
    return lambda: len(read_geolife(str(path / "Data"))[0].generate_staypoints(include_last=True, **same)[1])


def _run(prepare: Callable[..., Callable[[], int]], path: Path, options: dict[str, Any]) -> tuple[int, float]:
    work = prepare(path, **options)
    start = time.process_time()
    return work(), time.process_time() - start


def measure(prepare: Callable[..., Callable[[], int]], path: Path, **options: Any) -> Measured:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (worker,), peak = multiprocessing.active_children(), 0
        result = pool.apply_async(_run, (prepare, path, options))
        while not result.ready():
            peak = max(peak, psutil.Process(worker.pid).memory_info().rss)
            result.wait(0.01)
        pool.close()
        pool.join()
        return Measured(*result.get(), peak / 1e6)


def stays(folder: Path) -> None:
    fixes, truth = simulate(users=12, days=14, every=5)
    write_geolife(fixes, folder / "geolife")
    mine, peer = measure(ours, folder / "geolife", stays=True), measure(trackintel, folder / "geolife")
    print(f"Reading {len(fixes):,} GeoLife-format fixes and finding their {len(truth):,} stays")
    for name, result in (("Mobility Lab", mine), ("trackintel", peer)):
        print(f"  {name}: {result.seconds:.2f} s, {result.peak_mb:,.0f} MB, {result.found:,} stays")
    print(f"  {peer.seconds / mine.seconds:.1f} times as fast")


def growth(folder: Path) -> None:
    print("Importing a CSV of check-ins")
    for times in (1, 10, 30):
        rows = NEW_YORK_VISITS * times
        result = measure(ours, write_checkins(folder / "checkins.csv", rows, min(20_000 * times, 200_000)))
        each = f"{result.seconds / rows * 1e6:.1f} µs and {result.peak_mb * 1e6 / rows:,.0f} bytes a row"
        print(f"  {result.found:,} rows: {result.seconds:.2f} s, {result.peak_mb:,.0f} MB ({each})")


def readers(folder: Path) -> None:
    print("| Input | Rows | Time | Peak memory | At ten times the rows | Peak memory |\n" + "|---" * 6 + "|")
    for title, write, rows, prepare in (
        ("CSV", layouts.csv, 100_000, ours),
        ("Excel", layouts.excel, 20_000, ours),
        ("Parquet", layouts.parquet, 100_000, ours),
        ("A DataFrame", layouts.parquet, 100_000, of_frame),
        ("A plug-in reader, `pandas.read_csv`", layouts.csv, 100_000, with_own_reader),
        ("Massive-STEPS", layouts.massive_steps, 100_000, ours),
        ("LibCity's atomic files", layouts.atomic, 100_000, ours),
        ("GPX, a file for each day", layouts.gpx, 100_000, ours),
        ("GeoJSON points", layouts.geojson, 100_000, ours),
        ("GeoPackage points", layouts.geopackage, 100_000, ours),
        ("GeoParquet points", layouts.geoparquet, 100_000, ours),
        ("Google's `Records.json`", layouts.google_records, 100_000, ours),
        ("Google's `Timeline.json`", layouts.google_timeline, 10_000, ours),
    ):
        results = [measure(prepare, write(Path(tempfile.mkdtemp(dir=folder)), rows * it)) for it in (1, 10)]
        cells = " | ".join(f"{it.seconds:.2f} s | {it.peak_mb:,.0f} MB" for it in results)
        print(f"| {title} | {rows:,} | {cells} |", flush=True)


def splits(folder: Path) -> None:
    """A dataset with its own split: importing it, choosing its cases, and scoring a file of answers."""
    os.environ["MOBILITY_HOME"] = str(folder / "home")
    for rows in (100_000, 1_000_000):
        visits = pd.read_csv(layouts.csv(Path(tempfile.mkdtemp(dir=folder)), rows), dtype=str)
        visits = visits.sort_values("utc_time").assign(session=visits["utc_time"].str[:10])
        parts = {"train": visits[: rows * 8 // 10], "test": visits[rows * 8 // 10 :]}
        files = [str(folder / f"{name}.csv") for name in parts]
        for file, part in zip(files, parts.values(), strict=True):
            part.to_csv(file, index=False)
        name, answers, cases = f"city-{rows}", folder / "answers.jsonl", folder / "cases.csv"

        print(f"{rows:,} visits")
        _timed("import", mobility.import_dataset, files, name)
        _timed("import, as a command", _command, "import", *files, "--name", f"{name}-again")
        listed = _timed("the cases of llm4poi", mobility.list_cases, name, protocol="llm4poi")
        _timed("the same, as a command", _command, "cases", name, "--protocol", "llm4poi", "-o", cases)
        listed["ranking"] = [mobility.open_dataset(name).places["place"][:20].tolist()] * len(listed)
        listed.drop(columns="case").to_json(answers, orient="records", lines=True, date_format="iso")
        _timed(f"scoring {len(listed):,} answers", mobility.evaluate_predictions, name, answers)
        scoring = ("evaluate", f"{name}-again", "--from", answers, "--protocol", "llm4poi", "--json")
        _timed("the same, as a command", _command, *scoring)


def _command(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "mobility", *map(str, words)], check=True, capture_output=True)


def _timed(title: str, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    start = sum(os.times()[:4])  # CPU seconds, with those of child processes
    result = work(*arguments, **options)
    print(f"  {title}: {sum(os.times()[:4]) - start:.2f} s", flush=True)
    return result


def yjmob(folder: Path) -> None:
    rng, path = np.random.default_rng(0), folder / "yjmob.csv.gz"
    slots = np.arange(75 * 48)
    cells = rng.integers(1, 201, size=(len(slots), 2))
    rows = [f",{slot // 48},{slot % 48},{x},{y}\n" for slot, (x, y) in zip(slots, cells, strict=True)]
    activity = rng.uniform(0.2, 1.8, YJMOB_USERS)
    with gzip.open(path, "wt", compresslevel=1, encoding="ascii") as file:
        file.write("uid,d,t,x,y\n")
        for user, count in enumerate(rng.multinomial(YJMOB_ROWS, activity / activity.sum())):
            start = int(rng.integers(len(rows) - count))
            file.write(str(user).join(["", *rows[start : start + count]]))
    result = measure(ours, path, top_users=100)
    print(f"Picking the 100 most active users from {YJMOB_ROWS:,} YJMob rows")
    print(f"  {result.seconds:.0f} s, {result.peak_mb:,.0f} MB, {result.found:,} visits")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stays, growth, readers, splits, yjmob)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch))
