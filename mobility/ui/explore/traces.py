"""The traces that a tab shows. Each is made by a background job, so touching a widget loses nothing."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from mobility.core.jobs import Job
from mobility.explain.scene import build_scene
from mobility.figures.frame import SceneLayout
from mobility.figures.text import markdown
from mobility.methods.predictor import RunContext
from mobility.tracing.trace import Trace
from mobility.ui.explore.address import Address, write
from mobility.ui.resources import jobs
from mobility.ui.widgets import show_error

KEPT_IN_A_TAB = 32
PATIENCE_SECONDS = 0.5  # rules finish well within this, and are drawn without a second pass
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class LiveTrace:
    """A trace as it stands now."""

    context: RunContext
    trace: Trace
    job: Job[None] | None = None
    running: bool = False

    @classmethod
    def of(cls, context: RunContext, job: Job[None] | None) -> "LiveTrace":
        running = bool(job and job.running)  # read first, so that a finished job's events are all here
        return cls(context, Trace(tuple(job.partial) if job else ()), job, running)


def start(address: Address, context: RunContext) -> Job[None]:
    timeline, query = address.finder.timeline, address.target.query

    def work(job: Job[None]) -> None:
        for event in context.run(timeline, [query], job.report):
            job.partial.append(event)
            job.report("Working", 0, None)

    kind = "model case" if context.config.model else "case"
    job = jobs().start(kind, context.config.name, work, None if context.fork else _about(address, context))
    if not context.config.model:
        job.wait(PATIENCE_SECONDS)
    return job


def current(address: Address, context: RunContext, *, again: bool = False) -> LiveTrace:
    """Rules run unasked. A model is called only with `again`, which is the user's click."""
    about, asked = _about(address, context), remembered("model_jobs")
    if context.config.model or context.config.method.model == "required":
        if again and context.config.model:
            asked[about, context] = start(address, context)
        return LiveTrace.of(context, asked.get((about, context)))
    job = next((job for job in reversed(jobs().of_kind("case")) if job.about == about), None)
    return LiveTrace.of(context, start(address, context) if not job or (again and job.error) else job)


def current_or_linked(address: Address, context: RunContext, *, again: bool) -> LiveTrace:
    """A model's run is named in the URL, so that a reloaded tab, which has forgotten its model, finds it."""
    linked = jobs().get(st.query_params.get("job"))
    ours = linked in remembered("model_jobs").values()
    if linked and not ours and not again and linked.about == _about(address, context):
        return LiveTrace.of(context, linked)
    shown = current(address, context, again=again)
    write({"job": shown.job.id if shown.job and context.config.model else None})
    return shown


def layout_of(address: Address, shown: LiveTrace, slot: str, picked: int | None = None) -> SceneLayout:
    """Stepping through a case reuses its geometry."""
    identity = (address.finder.dataset.fingerprint, address.target, shown.context, shown.trace)
    held, layout = st.session_state.get(f"stage-{slot}", (None, None))
    if held != identity or (picked is not None and picked not in layout.at):
        layout = SceneLayout(
            build_scene(address.finder, address.target, shown.context.config, shown.trace, picked)
        )
        st.session_state[f"stage-{slot}"] = identity, layout
    return layout


def status(shown: LiveTrace) -> None:
    """Follow a running job, or say why it stopped."""
    if shown.job and shown.running:
        _follow(shown.job, len(shown.trace.events), shown.context.config.model is not None)
    elif shown.job and shown.job.error:
        show_error(shown.job.error)


def remembered(name: str) -> dict[Any, Any]:
    """A dictionary in this tab's state that forgets its oldest entries."""
    entries: dict[Any, Any] = st.session_state.setdefault(name, {})
    for old in list(entries)[:-KEPT_IN_A_TAB]:
        del entries[old]
    return entries


@st.fragment(run_every=POLL_SECONDS)
def _follow(job: Job[None], events_drawn: int, has_model: bool) -> None:
    if not job.running or len(job.partial) != events_drawn:
        st.rerun()
    label, done, total = job.progress
    with st.container(horizontal=True, vertical_alignment="center"):
        if total:
            st.progress(min(done / total, 1.0), markdown(f"{label}. This happens once for a dataset."))
        else:
            st.caption("Waiting for the model…" if has_model else "Working…")
        st.button("Cancel", key=f"cancel-{job.id}", on_click=job.cancel, disabled=job.cancelled)


def _about(address: Address, context: RunContext) -> tuple[object, ...]:
    """What a job works on. Other tabs can see it, so the model and its key are left out."""
    config = context.config
    conditions = (config.method, config.without, config.settings, context.training_end, context.frozen)
    return address.finder.dataset.fingerprint, address.target.query, context.hide_time, *conditions
