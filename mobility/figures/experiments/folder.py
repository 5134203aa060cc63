"""The folder that an experiment writes. It replaces only its own files, and only while they are unedited."""

import base64
import codecs
import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.table import to_csv
from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.experiments.tables import TABLE_NAMES, ResultTable, tables_of
from mobility.evaluation.sharing import IN_A_FOLDER, packed_runs
from mobility.figures.experiments import charts
from mobility.figures.experiments.tables import csv_file, laid_out, latex_file, table_styles
from mobility.figures.markup import Html, asset, join, tag
from mobility.figures.paper.sheet import saved
from mobility.figures.tables import as_html

RECORD = "record.json"
_NAMES = (
    "results.csv",
    "report.html",
    IN_A_FOLDER,
    *(f"{name}.{end}" for name in TABLE_NAMES for end in ("csv", "tex", "pdf", "svg")),
)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_TERMS = (
    "A case asks where one user is at one time, from what was known before it. Acc@k is the share of cases "
    "with the true place among the first k, and MRR the mean of one over its rank. The leak audit reruns a "
    "sample of a method's cases with the future shuffled. Hover over a number for its interval."
)
_WIDEST = 125  # characters of a table, in a laptop's window
_POINTS_TO_PIXELS = 1.35  # a figure is drawn for print, and is small on a screen


def check_folder(folder: Path, title: str, cells: Iterable[tuple[str, str]]) -> None:
    """Raise unless an experiment can write here without replacing anyone's work.

    Two files can have one title, so it must also share one of its `cells`, a dataset and a row's label.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        present = {name: (folder / name).read_bytes() for name in _NAMES if (folder / name).exists()}
    except OSError as error:
        raise workspace.write_error(folder, error) from error
    earlier = _earlier_record(folder)
    if earlier and (earlier["title"] != title or _cells(earlier).isdisjoint(cells)):
        how = "on other data or with other methods" if earlier["title"] == title else f"“{earlier['title']}”"
        raise MobilityError(
            f"{folder} holds the results of another experiment, {how}. "
            "Choose another folder, or delete that one."
        )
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
    record = json.loads(results.record.to_json())
    check_folder(folder, results.record.title, _cells(record))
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
    numbers = results.table.astype(object).where(results.table.notna(), None)
    written = to_csv(list(numbers), numbers.itertuples(index=False))
    files["results.csv"] = written.removeprefix(codecs.BOM_UTF8)
    files["report.html"] = _report(results, [_section(table, files[f"{table.name}.svg"]) for table in tables])
    return files


def _report(results: ExperimentResults, sections: list[Html]) -> bytes:
    """The experiment as one HTML page, which needs no network and runs no script."""
    record = results.record
    failures = [f"{label} on {name} has no figures. {why}" for (name, label), why in results.failed.items()]
    sources = []
    for label, data in record.datasets.items():
        synthetic = "synthetic, with no real person or place. " if data.synthetic else ""
        sources.append(tag("li", "", f"{label}: {synthetic}{data.credit} Fingerprint {data.fingerprint}."))
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    head = join(
        Html(f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        Html('<meta name="viewport" content="width=device-width">'),
        tag("title", "", record.title),
        tag("style", "", asset("experiments/report.css")),
        table_styles(),
    )
    body = join(
        tag("h1", "", record.title),
        tag("p", "soft", _TERMS),
        [tag("p", "problem", failure) for failure in failures],
        sections,
        tag("h2", "", "Data and versions"),
        tag("ul", "", sources),
        tag("p", "soft", f"{versions}. record.json has each run's seeds, settings and fingerprints."),
    )
    page = tag("html", "", tag("head", "", head), tag("body", "", body), lang="en")
    return f"<!doctype html>{page}\n".encode()


def _section(table: ResultTable, svg: bytes) -> Html:
    """The report's part on one table, with its figure."""
    parts = [
        tag("div", "scroll", as_html(part, classes="experiment")) for part in laid_out(table).parts(_WIDEST)
    ]
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    image = tag("img", src=source, alt=f"{table.title}, as a figure", style=f"zoom:{_POINTS_TO_PIXELS}")
    figure = Html(image.removesuffix("</img>"))
    return tag("section", "", tag("h2", "", table.title), parts, tag("p", "soft", table.caption), figure)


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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
