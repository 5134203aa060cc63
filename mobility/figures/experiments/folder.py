"""The folder that an experiment writes. It replaces its own earlier files, and never anyone else's."""

import codecs
import json
from functools import partial
from pathlib import Path

import pandas as pd

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.spreadsheet import to_csv
from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.experiments.tables import TABLE_NAMES, tables_of
from mobility.figures.experiments import charts
from mobility.figures.experiments.report import report
from mobility.figures.experiments.tables import as_csv, as_latex
from mobility.figures.paper.saving import saved

RECORD = "record.json"
_NAMES = (
    "results.csv",
    "report.html",
    *(f"{name}.{end}" for name in TABLE_NAMES for end in ("csv", "tex", "pdf", "svg")),
)


def check_folder(folder: Path) -> None:
    """Before any work, since that may cost money."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise workspace.write_error(folder, error) from error
    ours = _listed(folder / RECORD)
    if taken := [name for name in (RECORD, *_NAMES) if name not in ours and (folder / name).exists()]:
        raise MobilityError(f"{folder} holds a {taken[0]} that no experiment wrote. Choose another folder.")


def write_folder(results: ExperimentResults, folder: Path) -> None:
    check_folder(folder)
    tables, files = tables_of(results), dict[str, bytes]()
    datasets = results.record.datasets
    synthetic = {label for label, data in datasets.items() if data.synthetic}
    credit = " ".join(dict.fromkeys(data.credit for data in datasets.values()))
    for table in tables:
        files |= {f"{table.name}.csv": as_csv(table), f"{table.name}.tex": as_latex(table)}
        for form in ("pdf", "svg"):
            files[f"{table.name}.{form}"] = saved(partial(charts.chart_of, table, synthetic), form, credit)
    rows = (
        [None if pd.isna(cell) else cell for cell in row] for row in results.table.itertuples(index=False)
    )
    files["results.csv"] = to_csv(list(results.table), rows).removeprefix(codecs.BOM_UTF8)
    files["report.html"] = report(
        results, tables, {table.name: files[f"{table.name}.svg"] for table in tables}
    )

    earlier = _listed(folder / RECORD)
    record = json.loads(results.record.to_json()) | {"files": sorted({RECORD, *files, *earlier})}
    # The record goes first, and again last, so that whatever a stop leaves behind is known to be ours.
    workspace.write_whole(folder / RECORD, _json(record))
    for name, content in files.items():
        workspace.write_whole(folder / name, content)
    for name in set(earlier).intersection(_NAMES) - files.keys():
        (folder / name).unlink(missing_ok=True)
    workspace.write_whole(folder / RECORD, _json(record | {"files": sorted({RECORD, *files})}))


def _listed(record: Path) -> list[str]:
    """The files that an earlier go wrote."""
    try:
        return list(json.loads(record.read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _json(value: object) -> bytes:
    return f"{json.dumps(value, indent=1, ensure_ascii=False)}\n".encode()
