"""The tabs for a paper: stored experiments, the leak audit, and the figures that others published."""

from dataclasses import replace
from functools import partial

import streamlit as st

from mobility import api
from mobility.core.jobs import Job
from mobility.core.table import Table
from mobility.datasets.store import current_name, dataset_names
from mobility.evaluation.analysis import published
from mobility.evaluation.analysis.tables import control_table
from mobility.evaluation.audit import AUDITED_CASES, Audit, stored_audit
from mobility.evaluation.experiments.from_runs import experiment_file
from mobility.evaluation.experiments.record import ExperimentRecord, stored_experiments
from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.experiments.tables import ResultTable, tables_of
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.store import run_files
from mobility.figures import result_charts as charts
from mobility.figures.experiments.report import table_styles
from mobility.figures.experiments.tables import csv_file, laid_out, latex_file
from mobility.figures.markup import tag
from mobility.figures.result_charts import section
from mobility.figures.tables import as_html
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.history.splits import own_split_end
from mobility.ui import address, links, methods
from mobility.ui.compare.launch import configured, typed_parameters
from mobility.ui.compare.results import current_runs, download, downloads, labels_of, show
from mobility.ui.model import cancelled_with, model_picker
from mobility.ui.widgets import job_progress, jobs, show_error

KIND = "audit"


def experiments_tab(timeline: Timeline) -> None:
    records, problems = stored_experiments()
    for problem in problems:
        show_error(problem)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if records:
        with row:
            titles = {key: record.title for key, record in records.items()}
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
    if runs := [run for key in chosen for run in current_runs()[0] if run.id == key and run.is_on(timeline)]:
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


def audit_tab(timeline: Timeline) -> None:
    about = (
        f"The audit reruns {AUDITED_CASES} cases, some from inside the training split, after giving every "
        "later visit another user, place and time. No step of an honest method can change."
    )
    show("audit", charts.section("Can a method see the future?", about))
    first, second, third, fourth = st.columns([3, 2, 2, 4.5], vertical_alignment="bottom")
    with first:
        name = address.select("Method", "audited", {each: methods.label(each) for each in methods.offered()})
    with second:
        model = model_picker(methods.named(name), "audit-model")
    with fourth, st.container(horizontal=True):
        frozen, hide_time = (
            address.toggle("Frozen statistics", "frozen"),
            address.toggle("Hide the target time", "hide"),
        )
        in_session = (
            own_split_end(timeline)
            and timeline.dataset.sessions
            and address.toggle("Session history", "session")
        )
    running = [job for job in jobs().of_kind(KIND) if job.running]
    blocked = bool(running) or (methods.named(name).model == "required" and not model)
    if clicked := third.button("Run the audit", type="primary", disabled=blocked, width="stretch"):
        methods.reload()
    typed = typed_parameters([methods.named(name)], "audit")
    config = configured(name, typed, model)
    # A report stands only beside the very data, code and choices that it is about.
    plan = Plan.of(timeline, frozen=frozen, hide_time=hide_time, history="session" if in_session else "all")
    request = plan.request(config)

    def work(job: Job[Audit]) -> Audit:
        return api.audit(plan, replace(config, model=cancelled_with(job, config.model)), progress=job.report)

    if clicked:
        jobs().start(KIND, f"Audit of {name}", work, request.id)
        st.rerun()
    if model:
        st.caption(f"It calls the model on {AUDITED_CASES} cases. Their reruns are answered from the cache.")
    for job in running:
        job_progress(job)
    last = jobs().latest(KIND, request.id)
    if last and last.error and not last.cancelled:
        show_error(last.error)
    elif not running and (report := stored_audit(request)):
        _report(report)


def _report(report: Audit) -> None:
    unchecked = report.outside_files or report.in_process
    (st.error if not report.passed else st.warning if unchecked else st.success)(markdown(report.sentence))
    rows = [(change.user, change.time, change.step) for change in report.changes]
    changes = {"audit-changes": Table(("User", "Time", "First step to change"), rows)} if rows else {}
    about = (
        "Tool4POI on rules, with its transition graph built honestly, and built from all the data as its "
        "authors' was. The audit must catch the second. That graph is used nowhere else."
    )
    control = {"audit-control": control_table(report.control)} if report.control else {}
    leak = [
        charts.section("The control: a leak on purpose", about, as_html(table)) for table in control.values()
    ]
    show("audit-report", map(as_html, changes.values()), leak)
    downloads({**changes, **control}, about=f"{report.dataset}. {report.sentence} {about}")


def published_tab(_: Timeline) -> None:
    st.info(
        "These figures were published by others, and none was measured here. Only the first table's cases "
        "can be made here: a run on them shows those rows in its Overview. Read the others as context."
    )
    getnext = "Fetch getnext-nyc, and evaluate with the same protocol, history and target time."
    withdrawn = "Tool4POI was withdrawn in December 2025. The leak audit shows what its graph held."
    private = "AgentMob's code and its choice of users are not available to us."
    show(
        "published",
        section("New York, as GETNext split it", getnext, as_html(published.GETNEXT_SPLIT)),
        section("Check-ins", withdrawn, as_html(published.CHECK_INS)),
        section("Cells and polygons", private, as_html(published.AREAS)),
        section(
            "Efficiency",
            "The paper's seconds are wall time divided among parallel workers.",
            as_html(published.EFFICIENCY),
        ),
    )
    downloads(
        {
            "published-getnext": published.GETNEXT_SPLIT,
            "published-check-ins": published.CHECK_INS,
            "published-areas": published.AREAS,
            "published-efficiency": published.EFFICIENCY,
        },
        about="Figures that others have published. None was measured here.",
    )
