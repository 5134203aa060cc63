"""The folder that an experiment writes. It replaces only its own files, and only while they are unedited."""

import codecs
import hashlib
import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.table import to_csv
from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.experiments.tables import TABLE_NAMES, tables_of
from mobility.evaluation.sharing import IN_A_FOLDER, packed_runs
from mobility.figures.experiments import charts
from mobility.figures.experiments.report import report
from mobility.figures.experiments.tables import csv_file, latex_file
from mobility.figures.paper.sheet import saved

RECORD = "record.json"
_NAMES = (
    "results.csv",
    "report.html",
    IN_A_FOLDER,
    *(f"{name}.{end}" for name in TABLE_NAMES for end in ("csv", "tex", "pdf", "svg")),
)


def check_folder(folder: Path, title: str) -> None:
    """Raise unless the experiment of this `title` can write here and lose nothing. It precedes any work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        present = {name: (folder / name).read_bytes() for name in _NAMES if (folder / name).exists()}
    except OSError as error:
        raise workspace.write_error(folder, error) from error
    earlier = _earlier_record(folder)
    if earlier and earlier.get("title") != title:
        raise _another_experiment(folder, earlier)
    for name, content in present.items():
        if name not in earlier.get("files", ()):
            raise MobilityError(f"{folder} holds a {name} that no experiment wrote. Choose another folder.")
        if "sha256" not in earlier:
            raise MobilityError(
                f"Mobility Lab 0.2 wrote {folder}, so there is no telling whether its files were edited "
                "since. Delete it, or choose another folder."
            )
        if earlier["sha256"].get(name) != _digest(content):
            raise MobilityError(
                f"{folder / name} was edited after the experiment wrote it, and would be overwritten. "
                "Rename or delete it, or choose another folder."
            )


def write_folder(results: ExperimentResults, folder: Path, *, with_runs: bool = False) -> None:
    """Write the tables, figures, report and record. If any cannot be written, none is replaced."""
    check_folder(folder, results.record.title)
    record, earlier = json.loads(results.record.to_json()), _earlier_record(folder)
    if earlier and _cells(earlier).isdisjoint(_cells(record)):  # two files can have one name
        raise _another_experiment(folder, earlier)

    files = _files(results)
    if with_runs:
        runs = [run for cell in results.cells for run in cell.runs]
        files[IN_A_FOLDER] = packed_runs(runs, experiment=results.record)
    record["files"] = sorted([RECORD, *files])
    record["sha256"] = {name: _digest(files[name]) for name in sorted(files)}
    files[RECORD] = f"{json.dumps(record, indent=1, ensure_ascii=False)}\n".encode()
    workspace.write_together({folder / name: content for name, content in files.items()})
    for name in set(_NAMES) - files.keys():  # those of a table that the experiment no longer has
        (folder / name).unlink(missing_ok=True)


def _files(results: ExperimentResults) -> dict[str, bytes]:
    tables, files = tables_of(results), dict[str, bytes]()
    datasets = results.record.datasets
    synthetic = {label for label, data in datasets.items() if data.synthetic}
    credit = " ".join(dict.fromkeys(data.credit for data in datasets.values()))
    for table in tables:
        files |= {f"{table.name}.csv": csv_file(table), f"{table.name}.tex": latex_file(table)}
        for form in ("pdf", "svg"):
            files[f"{table.name}.{form}"] = saved(partial(charts.chart_of, table, synthetic), form, credit)
    rows = (
        [None if pd.isna(cell) else cell for cell in row] for row in results.table.itertuples(index=False)
    )
    files["results.csv"] = to_csv(list(results.table), rows).removeprefix(codecs.BOM_UTF8)
    files["report.html"] = report(
        results, tables, {table.name: files[f"{table.name}.svg"] for table in tables}
    )
    return files


def _earlier_record(folder: Path) -> dict[str, Any]:
    """The record that an experiment left in the folder. It is empty if there is none."""
    if not (path := folder / RECORD).exists():
        return {}
    with suppress(OSError, ValueError):
        record = json.loads(path.read_bytes())
        if isinstance(record, dict) and {"title", "cells", "files"} <= record.keys():
            return record
    raise MobilityError(f"{folder} holds a {RECORD} that no experiment wrote. Choose another folder.")


def _cells(record: dict[str, Any]) -> set[tuple[str, str]]:
    return {(cell["dataset"], cell["row"]["label"]) for cell in record["cells"]}


def _another_experiment(folder: Path, earlier: dict[str, Any]) -> MobilityError:
    return MobilityError(
        f"{folder} holds the results of another experiment, “{earlier['title']}”. "
        "Choose another folder, or delete that one."
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
