"""Every stored run: naming, resuming, exporting and deleting."""

import json
from datetime import datetime
from functools import partial

import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis.tables import Table, strata_table
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import IMPORTED
from mobility.evaluation.runs.run import LONGEST_NAME, Run, delete_run, stored_runs
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.ui import confirming
from mobility.ui.compare import evaluations
from mobility.ui.compare.parts import download, grid, pick_run, table
from mobility.ui.compare.results import labels_of
from mobility.ui.widgets import errors_shown, show_error

_CHOSEN = "managed-run"


def runs_tab(runs: list[Run], unreadable: dict[str, str], timeline: Timeline) -> None:
    for run_id, problem in unreadable.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            show_error(problem)
            _delete_button(run_id)
    if not runs:
        st.info("No run is stored yet. Start one with New run.")
        return

    key = f"run-list-{hash(tuple(run.id for run in runs))}"  # a selected row must never pass to another run

    def picked() -> None:
        for row, _ in st.session_state[key]["selection"]["cells"]:
            st.session_state[_CHOSEN] = runs[row].id

    left, right = st.columns([8, 7], gap="large")
    with left:
        headers = ("Run", "Dataset", "Protocol", "Answered", "Started")
        grid(
            Table(headers, [_row(run, timeline) for run in runs]),
            key,
            picked,
            "content" if len(runs) < 17 else 560,
        )
    with right:
        _details(pick_run("Run", runs, labels_of(runs), _CHOSEN), timeline)


def _row(run: Run, timeline: Timeline) -> tuple[str, ...]:
    record, name = run.record, timeline.dataset.info.name
    dataset = name if run.is_on(timeline) else record.dataset + " (earlier data)" * (record.dataset == name)
    cases = f"{record.size:,}" if run.answered == record.size else f"{run.answered:,} of {record.size:,}"
    return run.label, dataset, record.protocol, cases, f"{datetime.fromtimestamp(record.created):%d %b %H:%M}"


def _details(run: Run, timeline: Timeline) -> None:
    record, here = run.record, run.is_on(timeline)
    key = f"name-{run.id}-{run.name}"

    def rename() -> None:
        with errors_shown():
            Run(run.file).rename(st.session_state[key])

    st.text_input("Name", run.name, LONGEST_NAME, key, on_change=rename, placeholder=record.description)
    with st.container(horizontal=True):
        download("Predictions", lambda: run.predictions_file(timeline if here else None), f"{run.id}.jsonl")
        download("Summary", lambda: json.dumps(run.summary(), indent=2).encode(), f"{run.id}.json")
        _delete_button(run.id)
    about = f"{run.id}. Mobility Lab {record.version}, source {record.code}, data {record.fingerprint}."
    elsewhere = (
        "" if here else "Its cases open only while the data that it was made on is the chosen dataset."
    )
    st.caption(markdown(" ".join((about, *run.cautions, run.impairment().sentence, elsewhere))))
    unsettled = (not run.finished or run.to_retry) and record.method != IMPORTED
    if (
        here
        and unsettled
        and not evaluations.is_busy()
        and (config := evaluations.config_again(run, "resume"))
    ):
        plan = Plan.like(run, timeline)
        same = plan.record_of(config).id == run.id
        if not same:
            st.caption("Mobility Lab has changed since, so this run cannot go on.")
        if clicked := evaluations.start_button(
            "Resume" if same else "Evaluate again", plan, [config], "resume"
        ):
            evaluations.start_runs(plan, *clicked, shown=1)
            st.rerun()
    table(strata_table(run.outcomes), "run-metrics")


def _delete_button(run_id: str) -> None:
    st.button(
        "Delete", f"delete-{run_id}", on_click=confirming.ask, args=("Delete", partial(_deletion, run_id))
    )


def _deletion(run_id: str) -> confirming.Loss | None:
    runs, unreadable = stored_runs()
    delete = partial(delete_run, run_id)
    if run := next((run for run in runs if run.id == run_id), None):
        record = run.record
        detail = (
            f"It is {run_id}, started on {datetime.fromtimestamp(record.created):%d %b at %H:%M}, with "
            f"{counted(run.answered, 'case')} of {record.dataset}. Its traces go too."
        )
        return confirming.Loss(f"the run “{run.label}”", detail, record.created, delete)
    if run_id in unreadable:
        return confirming.Loss(f"the run {run_id}", "It cannot be read.", None, delete)
    return None
