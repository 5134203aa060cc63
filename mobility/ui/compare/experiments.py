"""Stored experiments, each as its tables, and the chosen runs as a new one's file."""

from functools import partial

import streamlit as st

from mobility.datasets.store import current_name, dataset_names
from mobility.evaluation.experiments.from_runs import experiment_file
from mobility.evaluation.experiments.record import ExperimentRecord, stored_experiments
from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.experiments.tables import ResultTable, tables_of
from mobility.evaluation.runs.store import run_files
from mobility.figures.experiments.report import table_styles
from mobility.figures.experiments.tables import csv_file, laid_out, latex_file
from mobility.figures.markup import tag
from mobility.figures.tables import as_html
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.ui import address
from mobility.ui.compare import links
from mobility.ui.compare.output import download, show
from mobility.ui.compare.results import current_runs, labels_of
from mobility.ui.widgets import show_error


def experiments_tab(timeline: Timeline) -> None:
    records, problems = stored_experiments()
    for problem in problems:
        show_error(problem)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if records:
        with row:
            titles = {held: record.title for held, record in records.items()}
            record = records[address.select("Experiment", "experiment", titles, clears=["table"], width=380)]
            failed, tables = _tables(record.to_json(), tuple(file.id for file in run_files()), record)
            table = tables[
                address.select("Table", "table", {name: t.title for name, t in tables.items()}, width=260)
            ]
            download("CSV", partial(csv_file, table), f"{table.name}.csv")
            download("LaTeX", partial(latex_file, table), f"{table.name}.tex")
        names = {label: current_name(data.fingerprint, data.name) for label, data in record.datasets.items()}
        printed = laid_out(table)
        link = partial(_link, names, table, len(printed.columns) - len(table.columns))
        caption = tag("p", "soft", f"{table.caption} Click a number for its run and cases.")
        show(
            "experiment-table",
            table_styles(),
            tag("div", "", as_html(printed, link, classes="experiment"), style="overflow-x:auto"),
            caption,
        )
        for (dataset, label), why in failed.items():
            st.warning(markdown(f"{label} on {dataset} has no figures. {why}"))
    else:
        st.info(
            "An experiment is a paper's results section from one file. Save the runs chosen above as one, "
            "then run `mobility experiment FILE.toml -o results`. Its tables will appear here."
        )
    chosen = address.get_list(links.RUNS) or ()
    if runs := [
        run for held in chosen for run in current_runs()[0] if run.id == held and run.is_on(timeline)
    ]:
        with row:
            written = partial(experiment_file, timeline.dataset.info.name, runs, labels_of(runs))
            download("Save the chosen runs as an experiment", written, "experiment.toml")


@st.cache_resource(max_entries=4, show_spinner="Working out the tables")
def _tables(
    written: bytes, stored: tuple[str, ...], _record: ExperimentRecord
) -> tuple[dict[tuple[str, str], str], dict[str, ResultTable]]:
    results = ExperimentResults(_record)
    return results.failed, {table.name: table for table in tables_of(results)}


def _link(names: dict[str, str], table: ResultTable, labels: int, row: int, at: int) -> str | None:
    """Where a number leads. The first `labels` columns hold no numbers."""
    if at < labels:
        return None
    entry, column = table.lines[row].entries[at - labels], table.columns[at - labels]
    if not (entry.cell and entry.cell.runs and (dataset := names[column.dataset]) in dataset_names()):
        return None
    run = entry.cell.runs[0]
    cases = links.to_cases(run, stratum=None if column.stratum == "all" else column.stratum)
    return f"{cases}&{links.link(dataset=dataset, runs=run.id)}"
