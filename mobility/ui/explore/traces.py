"""The traces that Explore shows. Each is made by a background job, so touching a widget loses nothing."""

from collections import Counter
from dataclasses import dataclass, replace

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.explain.saved_traces import TraceRecord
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
from mobility.ui.model_picker import cancelled_with
from mobility.ui.widgets import jobs

ORIGINAL = "original"
PATIENCE_SECONDS = 0.5  # rules finish well within this, and are drawn without a second pass
POLL_SECONDS = 0.25
_NOTHING = Trace(())
TAB = "tab"


@dataclass(frozen=True)
class LiveTrace:
    """A trace that may still be growing, with the job that makes it."""

    context: RunContext  # with no model
    trace: Trace = _NOTHING
    job: Job[None] | None = None
    running: bool = False
    error: str | None = None
    id: str = ORIGINAL
    record: TraceRecord | None = None  # of a fork or a model's run

    @property
    def change(self) -> str:
        """What a fork changed, in words. It is empty for any other trace."""
        return self.record.change if self.record else ""

    @classmethod
    def of(cls, context: RunContext, job: Job[None]) -> "LiveTrace":
        running = job.running  # read first, so that a finished job's events are all here
        return cls(context, Trace(tuple(job.partial)), job, running, job.error)


def original(selection: ChosenCase) -> LiveTrace:
    """The stored run's decision, or else what the method does with no model."""
    if not selection.run or not selection.stored:
        return without_model(selection, selection.context)
    return LiveTrace(selection.context, selection.stored)


def without_model(selection: ChosenCase, context: RunContext, pressed: bool = False) -> LiveTrace:
    """What a method does with no model. It starts at once, unless it is costly and no button is `pressed`."""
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


def forget_outdated(method: Method) -> None:
    """Forget the cases that failed, or that a user's code answered, so that they are run again.

    That code may read a file that has changed since.
    """
    for job in (*jobs().of_kind("case"), *jobs().of_kind("period")):
        if job.error or (method.origin == "user" and not job.running):
            jobs().forget(job.id)


def start_trace(selection: ChosenCase, context: RunContext, record: TraceRecord | None = None) -> str:
    """Start a fork or a model's run, and return its id. A second press joins the one under way."""
    context.config.check()
    record = record or TraceRecord.of(context)
    model = context.config.model  # other tabs can see what a job is about, so the key is left out
    about = (selection.saved, record, context.fork, model and str(model.provenance()))
    job = jobs().latest("saved", about)
    if not job or not job.running:
        job = _start("saved", selection, context, about, save_as=record)
    return job.id


def open_trace(selection: ChosenCase, trace_id: str) -> LiveTrace:
    """The trace with this id: from its job while the server has that, and otherwise from the workspace."""
    if trace_id == ORIGINAL:
        return original(selection)
    job, record = _saving_jobs(selection).get(trace_id, (None, None))
    trace = _NOTHING
    if record is None:
        try:
            record, trace = selection.saved.open(trace_id)
        except MobilityError as error:
            return LiveTrace(selection.context, error=str(error), id=trace_id)
    method = methods.named(record.method)
    context = record.context(method).with_config(parameters={**record.parameters, **secrets_of(method)})
    found = LiveTrace.of(context, job) if job else LiveTrace(context, trace)
    return replace(found, id=trace_id, record=record)


def trace_titles(selection: ChosenCase, shown: str, other: str | None = None) -> dict[str, str]:
    """The titles of the case's traces by id, such as "Original" and "Fork 2: no Rerank".

    They are the chosen method's, oldest first. Side by side gives its choice as `other`, and then other
    methods' traces follow. `shown` and `other` are listed even if they failed.
    """
    records = selection.saved.listed()
    for job, record in _saving_jobs(selection).values():
        if job.running or job.id in (shown, other):
            records[job.id] = record
    own = {ORIGINAL: "Stored decision" if selection.stored else "Original"}
    others = {}
    numbers: Counter[tuple[str, str]] = Counter()
    for trace_id, record in sorted(records.items(), key=lambda each: each[1].created):
        kind = "Case study" if record.study else "Fork" if record.change else "Model run"
        numbers[record.method, kind] += 1
        title = f"{kind} {numbers[record.method, kind]}: {record.study or record.change or record.model}"
        if record.method == selection.config.name or trace_id == shown:
            own[trace_id] = title
        elif other is not None:
            others[trace_id] = f"{record.method} · {title}"
    return own | others


def layout_of(selection: ChosenCase, shown: LiveTrace, slot: str, picked: int | None = None) -> SceneLayout:
    """A trace's scene, laid out for the map. The last in each `slot` is kept, so that a step reuses it."""
    identity = (selection.finder, selection.target, TraceRecord.of(shown.context), shown.trace)
    drawn_for, layout = st.session_state.get(f"layout-{slot}", (None, None))
    if drawn_for != identity or (picked is not None and picked not in layout.at):
        scene = build_scene(selection.finder, selection.target, shown.context.config, shown.trace, picked)
        layout = SceneLayout(scene)
        st.session_state[f"layout-{slot}"] = identity, layout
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
    save_as: TraceRecord | None = None,
) -> Job[None]:
    timeline, query, store = selection.finder.timeline, selection.target.query, selection.saved

    def work(job: Job[None]) -> None:
        stoppable = context.with_config(model=cancelled_with(job, context.config.model))
        with Host(stoppable, timeline, job.report) as host:
            for event in host.events(query):
                job.partial.append(event)
                job.report("Working", 0, None)
        if save_as:
            store.add(job.id, save_as, Trace(tuple(job.partial)))

    job = jobs().start(kind, context.config.name, work, about)
    if not context.config.model:
        job.wait(PATIENCE_SECONDS)
    return job


def _saving_jobs(selection: ChosenCase) -> dict[str, tuple[Job[None], TraceRecord]]:
    """The jobs that `start_trace` began on this case, by id, each with its record."""
    found, store = {}, selection.saved
    for job in jobs().of_kind("saved"):
        if isinstance(job.about, tuple) and job.about[0] == store:
            found[job.id] = job, job.about[1]
    return found


@address.timer(POLL_SECONDS)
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
    """What Explore has on screen, which the player and every tab are given."""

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

    @property
    def short_title(self) -> str:
        """The title up to its colon, such as "Fork 2"."""
        return self.title.partition(":")[0]

    def pick(self, place: int) -> None:
        """Mark a place on the map and in the tables, and open a tab that shows it."""
        tab = address.get(TAB) if address.get(TAB) in ("why-not", "prompt") else "ranking"
        address.go(pick=self.selection.finder.dataset.place_ids[place], tab=tab)
