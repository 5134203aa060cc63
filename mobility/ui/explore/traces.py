"""The traces that Explore shows. Each is made by a background job, so touching a widget loses nothing."""

from collections import Counter
from dataclasses import dataclass, replace

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.trials import Revision
from mobility.explain.saved_traces import TraceRecord, TraceStore
from mobility.explain.scene import Scene, build_scene
from mobility.figures.frame import SceneLayout
from mobility.figures.text import markdown
from mobility.history.case import Case
from mobility.llm import Model
from mobility.llm.sending import waiting_notice
from mobility.methods.host import Host
from mobility.methods.interface import Method
from mobility.methods.predictor import RunContext
from mobility.tracing.trace import Trace
from mobility.ui import address, methods
from mobility.ui.explore.selection import ChosenCase, secrets_of
from mobility.ui.model import cancelled_with
from mobility.ui.widgets import jobs

ORIGINAL = "original"
PATIENCE_SECONDS = 0.5  # rules finish well within this, and are drawn without a second pass
POLL_SECONDS = 0.25
_NOTHING = Trace(())
TAB = "tab"


@dataclass(frozen=True)
class LiveTrace:
    """A trace as it stands now."""

    context: RunContext  # with no model
    trace: Trace = _NOTHING
    job: Job[None] | None = None
    running: bool = False
    error: str | None = None
    id: str = ORIGINAL
    record: TraceRecord | None = None  # of a fork or a model's run

    @classmethod
    def of(cls, context: RunContext, job: Job[None]) -> "LiveTrace":
        running = job.running  # read first, so that a finished job's events are all here
        return cls(context, Trace(tuple(job.partial)), job, running, job.error)


def original(selection: ChosenCase) -> LiveTrace:
    """The stored run's decision, or else what the method does with no model."""
    if not selection.run or not selection.stored:
        return unasked(selection, selection.context)
    plan = Plan.like(selection.run, selection.finder.timeline)
    return LiveTrace(plan.context(selection.config), selection.stored)


def unasked(selection: ChosenCase, context: RunContext, pressed: bool = False) -> LiveTrace:
    """The method's trace with no model. It starts at once, or if it is costly when Run is `pressed`."""
    try:
        if methods.runnable(context.config.name).model == "required":
            return LiveTrace(context)
    except MobilityError as error:
        return LiveTrace(context, error=str(error))
    about = (selection.saved, context)
    job = jobs().latest("case", about)
    if not job and context.config.method.costly and not pressed:
        return LiveTrace(context)
    return LiveTrace.of(context, job or _start("case", selection, context, about))


def forget_doubtful(method: Method) -> None:
    """Have the next look at a case run it again, if it failed or if a user's code answered it.

    That code may read a file that has changed since.
    """
    for job in (*jobs().of_kind("case"), *jobs().of_kind("period")):
        if job.error or (method.origin == "user" and not job.running):
            jobs().forget(job.id)


def start_trace(
    selection: ChosenCase,
    context: RunContext,
    change: str = "",
    parent: str = "",
    everywhere: Revision | None = None,
) -> str:
    """Start a fork or a model's run, and return its id. A second press joins the one under way."""
    context.config.check()
    record = replace(TraceRecord.of(context, change, parent), everywhere=everywhere or Revision())
    model = context.config.model  # other tabs can see what a job is about, so the key is left out
    about = (selection.saved, record, context.fork, model and str(model.provenance()))
    job = jobs().latest("saved", about)
    return (job if job and job.running else _start("saved", selection, context, about, record)).id


def listed_traces(selection: ChosenCase, also: str = "") -> dict[str, TraceRecord]:
    """The case's forks and models' runs, oldest first. `also` is listed even if it came to nothing."""
    store = selection.saved
    live = {job.id: record for job, record in _jobs_of(store) if job.running or job.id == also}
    return dict(sorted((store.listed() | live).items(), key=lambda each: each[1].created))


def titles(listed: dict[str, TraceRecord]) -> dict[str, str]:
    """Each saved trace's title, such as "Fork 2: no Rerank". Each method's are numbered apart."""
    counts, found = Counter[tuple[str, str]](), {}
    for trace_id, record in listed.items():
        kind = "Case study" if record.study else "Fork" if record.change else "Model run"
        counts[record.method, kind] += 1
        found[trace_id] = (
            f"{kind} {counts[record.method, kind]}: {record.study or record.change or record.model}"
        )
    return found


def open_trace(selection: ChosenCase, trace_id: str) -> LiveTrace:
    live = next(((job, record) for job, record in _jobs_of(selection.saved) if job.id == trace_id), None)
    try:
        record, trace = (live[1], _NOTHING) if live else selection.saved.open(trace_id)
    except MobilityError as error:
        return LiveTrace(selection.context, error=str(error), id=trace_id)
    context = record.context(method := methods.named(record.method))
    context = context.with_config(parameters={**record.parameters, **secrets_of(method)})
    return replace(
        LiveTrace.of(context, live[0]) if live else LiveTrace(context, trace), id=trace_id, record=record
    )


def layout_of(selection: ChosenCase, shown: LiveTrace, slot: str, picked: int | None = None) -> SceneLayout:
    """A trace's scene, laid out for the map. It is kept, so that a step does not redo it."""
    identity = (selection.finder, selection.target, TraceRecord.of(shown.context), shown.trace)
    drawn_for, layout = st.session_state.get(f"layout-{slot}", (None, None))
    if drawn_for != identity or (picked is not None and picked not in layout.at):
        scene = build_scene(selection.finder, selection.target, shown.context.config, shown.trace, picked)
        st.session_state[f"layout-{slot}"] = identity, (layout := SceneLayout(scene))
    return layout


def follow(shown: LiveTrace, model: Model | None) -> None:
    """A running job's progress and its Cancel button. The page is drawn again with each new event."""
    if shown.job and shown.running:
        _follow(shown.job, len(shown.trace.events), model if shown.record and shown.record.model else None)


def _start(
    kind: str,
    selection: ChosenCase,
    context: RunContext,
    about: tuple[object, ...],
    kept: TraceRecord | None = None,
) -> Job[None]:
    timeline, query, store = selection.finder.timeline, selection.target.query, selection.saved

    def work(job: Job[None]) -> None:
        stoppable = context.with_config(model=cancelled_with(job, context.config.model))
        with Host(stoppable, timeline, job.report) as host:
            for event in host.events(query):
                job.partial.append(event)
                job.report("Working", 0, None)
        if kept:
            store.add(job.id, kept, Trace(tuple(job.partial)))

    job = jobs().start(kind, context.config.name, work, about)
    if not context.config.model:
        job.wait(PATIENCE_SECONDS)
    return job


def _jobs_of(store: TraceStore) -> list[tuple[Job[None], TraceRecord]]:
    abouts = ((job, job.about) for job in jobs().of_kind("saved"))
    return [(job, about[1]) for job, about in abouts if isinstance(about, tuple) and about[0] == store]


@st.fragment(run_every=POLL_SECONDS)
def _follow(job: Job[None], events_drawn: int, model: Model | None) -> None:
    if not job.running or len(job.partial) != events_drawn:
        st.rerun()
    label, done, total = job.progress
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if total:
            st.progress(min(done / total, 1.0), markdown(f"{label}. This happens once for a dataset."))
        else:
            words = markdown(waiting_notice(model) or "Waiting for the model…") if model else "Working…"
            st.caption(words, width="content")
        st.button("Cancel", key=f"cancel-{job.id}", on_click=job.cancel, disabled=job.cancelled)


@dataclass(frozen=True)
class CaseView:
    selection: ChosenCase
    shown: LiveTrace  # the original, or the fork or model's run on display
    layout: SceneLayout
    position: int
    picked: int | None
    show_truth: bool
    model: Model | None  # the header's choice

    @property
    def scene(self) -> Scene:
        return self.layout.scene

    @property
    def case(self) -> Case:
        context, query = self.shown.context, self.selection.target.query
        return Case(query, context.history_of(self.selection.finder.timeline, query), context.config.settings)

    @property
    def title(self) -> str:
        return trace_titles(self.selection, self.shown.id).get(self.shown.id, "")

    def pick(self, place: int) -> None:
        """Mark a place on the map and in the tables, and open a tab that shows it."""
        tab = address.get(TAB) if address.get(TAB) in ("why-not", "prompt") else "ranking"
        address.go(pick=self.selection.finder.dataset.place_ids[place], tab=tab)


def trace_titles(selection: ChosenCase, shown: str) -> dict[str, str]:
    """The original and the chosen method's other traces of the case, by id."""
    listed = listed_traces(selection, shown)
    own = {
        trace_id: each
        for trace_id, each in listed.items()
        if each.method == selection.config.name or trace_id == shown
    }
    return {ORIGINAL: "Stored decision" if selection.stored else "Original", **titles(own)}
