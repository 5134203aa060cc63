"""The traces that a tab shows. Each is made by a background job, so touching a widget loses nothing."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from mobility.cases.running import Play
from mobility.cases.scene import build_scene
from mobility.figures.frame import Stage
from mobility.figures.text import markdown
from mobility.jobs import Job
from mobility.methods import METHODS
from mobility.trace import Trace
from mobility.ui.explore.address import Address, write
from mobility.ui.resources import jobs
from mobility.ui.widgets import show_error

KEPT_IN_A_TAB = 32
PATIENCE_SECONDS = 0.5  # rules finish well within this, and are drawn without a second pass
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Shown:
    """A trace as it stands now."""

    play: Play
    trace: Trace
    job: Job[None] | None = None
    running: bool = False

    @classmethod
    def of(cls, play: Play, job: Job[None] | None) -> "Shown":
        running = bool(job and job.running)  # read first, so that a finished job's events are all here
        return cls(play, Trace(tuple(job.partial) if job else ()), job, running)


def start(address: Address, play: Play) -> Job[None]:
    timeline, query = address.finder.timeline, address.target.query

    def work(job: Job[None]) -> None:
        for event in play.run(timeline, [query], job.report):
            job.partial.append(event)
            job.report("Working", 0, None)

    kind = "model case" if play.recipe.model else "case"
    job = jobs().start(kind, play.recipe.method, work, None if play.fork else _about(address, play))
    if not play.recipe.model:
        job.wait(PATIENCE_SECONDS)
    return job


def current(address: Address, play: Play, *, again: bool = False) -> Shown:
    """Rules run unasked. A model is called only with `again`, which is the user's click."""
    about, asked = _about(address, play), remembered("model_jobs")
    if play.recipe.model or METHODS[play.recipe.method].model == "required":
        if again and play.recipe.model:
            asked[about, play] = start(address, play)
        return Shown.of(play, asked.get((about, play)))
    job = next((job for job in reversed(jobs().of_kind("case")) if job.about == about), None)
    return Shown.of(play, start(address, play) if not job or (again and job.error) else job)


def current_or_linked(address: Address, play: Play, *, again: bool) -> Shown:
    """A model's run is named in the URL, so that a reloaded tab, which has forgotten its model, finds it."""
    linked = jobs().get(st.query_params.get("job"))
    ours = linked in remembered("model_jobs").values()
    if linked and not ours and not again and linked.about == _about(address, play):
        return Shown.of(play, linked)
    shown = current(address, play, again=again)
    write({"job": shown.job.id if shown.job and play.recipe.model else None})
    return shown


def stage_of(address: Address, shown: Shown, slot: str, picked: int | None = None) -> Stage:
    """Stepping through a case reuses its geometry."""
    identity = (address.finder.dataset.fingerprint, address.target, shown.play, shown.trace)
    held, stage = st.session_state.get(f"stage-{slot}", (None, None))
    if held != identity or (picked is not None and picked not in stage.at):
        stage = Stage(build_scene(address.finder, address.target, shown.play.recipe, shown.trace, picked))
        st.session_state[f"stage-{slot}"] = identity, stage
    return stage


def status(shown: Shown) -> None:
    """Follow a running job, or say why it stopped."""
    if shown.job and shown.running:
        _follow(shown.job, len(shown.trace.events), shown.play.recipe.model is not None)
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


def _about(address: Address, play: Play) -> tuple[object, ...]:
    """What a job works on. Other tabs can see it, so the model and its key are left out."""
    recipe = play.recipe
    conditions = (recipe.method, recipe.without, recipe.settings, play.training_end, play.frozen)
    return address.finder.dataset.fingerprint, address.target.query, *conditions
