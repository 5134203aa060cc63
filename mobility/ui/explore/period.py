"""The user's day or week, as predicted against as lived."""

import json
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

import streamlit as st

from mobility.core.jobs import Job
from mobility.core.wording import counted
from mobility.explain.period import PredictedVisit, method_in_words, predict_rows, rows_around, score_in_words
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.selection import go_to
from mobility.ui.explore.traces import CaseView
from mobility.ui.maps import MapSubject, show_deck
from mobility.ui.model import cancelled_with
from mobility.ui.widgets import job_progress, jobs, lazy_menu, show_error, theme

HEIGHT = 320
_ASKED = "period-asked-again"


def period_tab(view: CaseView) -> None:
    if not view.show_truth:
        st.caption("The week shows where the user really went. Switch on Show truth to see it.")
        return
    finder, query = view.selection.finder, view.selection.target.query
    with st.container(horizontal=True, vertical_alignment="center"):
        spans = {"week": "Week", "day": "Day"}
        span = address.select(
            "Span", "span", spans, widget=st.segmented_control, required=True, label_visibility="collapsed"
        )
        rows = rows_around(finder, query.user, query.time, whole_week=span == "week")
        job = _job(view, rows) if rows else None
        running = job and job.running
        visits = _with_the_fork(view, job.result) if job and job.result else []
        if not rows:
            st.caption("The user has no visit to predict in this span. Choose another time.")
        elif job and visits:
            fork = f" This visit has the answer of {view.title.partition(':')[0]}." if _is_fork(view) else ""
            st.caption(markdown(f"{job.title}: {score_in_words(visits)}{fork}"))
            _figure_menu(view, job, rows)
    if job and running:
        job_progress(job)
    elif job and (problem := job.error or next((visit.failure for visit in visits if visit.failure), "")):
        show_error(problem)
        st.button("Try again", on_click=_try_again, args=(job,))
    if any(not visit.failure for visit in visits):
        _figures(view, visits)


def _try_again(job: Job[list[PredictedVisit]]) -> None:
    jobs().forget(job.id)
    st.session_state[_ASKED] = True


def _is_fork(view: CaseView) -> bool:
    return bool(view.shown.record and view.shown.record.change and view.shown.trace.ranking)


def _with_the_fork(view: CaseView, visits: list[PredictedVisit]) -> list[PredictedVisit]:
    """The visits, with the answer of the fork on screen for the one case that it changes."""
    if not _is_fork(view):
        return visits
    target, answer = view.selection.target, view.shown.trace.ranking[0]
    return [
        PredictedVisit(visit.row, visit.time, visit.lived, answer)
        if visit.time == target.query.time
        else visit
        for visit in visits
    ]


def _job(view: CaseView, rows: list[int]) -> Job[list[PredictedVisit]] | None:
    """The chosen method on these visits. A model is asked only at a click."""
    model, context = view.model, view.selection.context
    if not context.config.method.is_loaded or (context.config.method.model == "required" and not model):
        st.caption("Choose a method that can run here, with a model if it needs one.")
        return None
    job = jobs().latest("period", _about(view, context, rows, model))
    asked = st.session_state.pop(_ASKED, False)
    if job or (model and not asked and not st.button(f"Ask the model about {counted(len(rows), 'visit')}")):
        return job
    if context.config.method.costly and not asked and not st.button(f"Run on {counted(len(rows), 'visit')}"):
        return None
    return _start(view, context, rows, model)


def _about(view: CaseView, context: RunContext, rows: list[int], model: Model | None) -> Hashable:
    """What identifies a job. Other tabs can see it, so the model's key is left out."""
    fingerprint = view.selection.finder.dataset.fingerprint
    return fingerprint, context, tuple(rows), model and json.dumps(model.provenance())


def _start(
    view: CaseView, context: RunContext, rows: list[int], model: Model | None
) -> Job[list[PredictedVisit]]:
    finder = view.selection.finder
    methods.runnable(context.config.name)

    def work(job: Job[list[PredictedVisit]]) -> list[PredictedVisit]:
        return predict_rows(finder, context.with_config(model=cancelled_with(job, model)), rows, job.report)

    title = method_in_words(context.with_config(model=model))
    job = jobs().start("period", title, work, _about(view, context, rows, model))
    job.wait(traces.PATIENCE_SECONDS)
    return job


def _figure_menu(view: CaseView, first: Job[list[PredictedVisit]], rows: list[int]) -> None:
    """The path as a figure for a paper, beside other methods that need no model."""
    if not (menu := lazy_menu("Figure", "period-figure")):
        return
    from mobility.figures.paper.paths import path_figure

    mine = view.selection.context
    offered = {
        name: methods.label(name)
        for name, each in methods.offered().items()
        if each.model != "required" and not each.costly
    }
    with menu, st.container(width=400):
        found = [first]
        for name in address.multiselect("Beside it, with no model", "beside", offered, max_selections=5):
            context = replace(mine, config=MethodConfig(methods.named(name), settings=mine.config.settings))
            job = jobs().latest("period", _about(view, context, rows, None)) or _start(
                view, context, rows, None
            )
            if job.running:
                job_progress(job)
            elif problem := job.error or (
                all(visit.failure for visit in job.result or ()) and "It gave no answer."
            ):
                show_error(f"{name}: {problem}")
            found.append(job)
        paths = [(job.title, job.result or []) for job in found]
        ready = all(any(not visit.failure for visit in visits) for _, visits in paths)
        with st.container(horizontal=True, gap="xsmall"):
            for form in ("pdf", "svg", "png"):
                draw = partial(path_figure, view.selection.finder.timeline, paths, form)
                st.download_button(form.upper(), draw, f"path.{form}", on_click="ignore", disabled=not ready)
        st.caption(
            "It shows the method without any fork. It has no id, but places and times can identify a person."
        )


def _figures(view: CaseView, visits: list[PredictedVisit]) -> None:
    from mobility.figures.period import period_map, period_timeline  # Plotly loads only when this tab opens

    finder, target = view.selection.finder, view.selection.target
    key = f"period-{hash(target)}"  # so that no point stays selected, and deaf to a second click

    def opened() -> None:
        for point in st.session_state[key]["selection"]["points"][:1]:
            go_to(finder, finder.at_row(int(point["customdata"][0])))

    left, right = st.columns([3, 2])
    figure = period_timeline(finder.timeline, visits, target.query.time, HEIGHT)
    left.plotly_chart(figure, key=key, on_select=opened, selection_mode="points")
    left.caption("Click a visit to open it.")
    with right:
        show_deck(
            MapSubject.of(finder.dataset),
            lambda tiles: period_map(finder.timeline, visits, HEIGHT, theme(), tiles=tiles),
            key="period-map",
            height=HEIGHT,
            alt="Map of the visits, as lived and as predicted",
        )
