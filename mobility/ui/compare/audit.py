"""The leak audit's panel."""

import streamlit as st

from mobility.api import audit
from mobility.evaluation.analysis.tables import Table, control_table
from mobility.evaluation.audit import AUDITED_CASES, Audit
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.methods.config import MethodConfig
from mobility.methods.registry import METHODS
from mobility.ui.compare.parts import heading, table
from mobility.ui.model import model_picker
from mobility.ui.resources import jobs
from mobility.ui.widgets import job_progress, show_error


def audit_tab(timeline: Timeline) -> None:
    heading(
        "Can a method see the future?",
        f"The audit reruns {AUDITED_CASES} cases, some from inside the training split, after giving every "
        "later visit another user, place and time. No step of an honest method can change.",
    )
    first, second, third, fourth = st.columns([3, 3, 2, 4], vertical_alignment="bottom")
    method = METHODS[first.selectbox("Method", list(METHODS), key="audit-method", persist_state="session")]
    with second:
        model = model_picker(method, "audit-model")
    kind = f"audit of {timeline.dataset.fingerprint}"
    job = next(reversed(jobs().of_kind(kind)), None)
    frozen = fourth.checkbox("Frozen statistics")
    blocked = bool(job and job.running) or (method.model == "required" and not model)
    if third.button("Run the audit", type="primary", disabled=blocked, width="stretch"):
        config = MethodConfig(method, model=model)
        jobs().start(kind, "Audit", lambda job: audit(timeline, config, frozen=frozen, progress=job.report))
        st.rerun()
    if model:
        st.caption(f"It calls the model on {AUDITED_CASES} cases. Their reruns are answered from the cache.")
    if job and job.running:
        job_progress(job)
    elif job and job.result:
        _report(job.result)
    elif job and not job.cancelled:
        show_error(job.error)


def _report(report: Audit) -> None:
    (st.success if report.passed else st.error)(markdown(report.sentence))
    if report.changes:
        rows = [(change.user, change.time, change.step) for change in report.changes]
        table(Table(("User", "Time", "First step to change"), rows), "audit-changes")
    heading(
        "The control: a leak on purpose",
        "Tool4POI on rules, with its transition graph built honestly, and built from all the data as its "
        "authors' was. The audit must catch the second. That graph is used nowhere else.",
    )
    table(control_table(report), "audit-control")
