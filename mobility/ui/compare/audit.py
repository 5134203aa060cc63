"""The leak audit's panel."""

from dataclasses import replace

import streamlit as st

from mobility import api
from mobility.core.jobs import Job
from mobility.core.table import Table
from mobility.evaluation.analysis.tables import control_table
from mobility.evaluation.audit import AUDITED_CASES, Audit, stored_audit
from mobility.evaluation.runs.plan import Plan
from mobility.figures import result_charts as charts
from mobility.figures.tables import as_html
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.history.splits import own_split_end
from mobility.ui import address, methods
from mobility.ui.compare.method_form import configured, typed_parameters
from mobility.ui.compare.output import downloads, show
from mobility.ui.model import cancelled_with, model_picker
from mobility.ui.widgets import job_progress, jobs, show_error

KIND = "audit"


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
    last = next((job for job in reversed(jobs().of_kind(KIND)) if job.about == request.id), None)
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
