"""The tab that predicts each visit of the user's day or week, and sets it beside what they did."""

import json
from collections.abc import Hashable
from functools import partial

import streamlit as st

from mobility.core.jobs import Job
from mobility.core.wording import counted
from mobility.explain.finder import Finder
from mobility.explain.period import PredictedVisit, method_in_words, predict_rows, rows_around, score_in_words
from mobility.figures.text import markdown
from mobility.methods.predictor import RunContext
from mobility.ui import address, methods
from mobility.ui.explore.selection import ChosenCase, for_method, go_to
from mobility.ui.explore.traces import PATIENCE_SECONDS, CaseView
from mobility.ui.maps import MapSubject, show_deck
from mobility.ui.model_picker import cancelled_with
from mobility.ui.widgets import job_progress, jobs, lazy_menu, show_error, theme

HEIGHT = 320
PeriodJob = Job[list[PredictedVisit]]


def period_tab(view: CaseView) -> None:
    if not view.show_truth:
        st.caption("The week shows where the user really went. Switch on Show truth to see it.")
        return
    finder, query = view.selection.finder, view.selection.target.query
    context = view.selection.context.with_config(model=view.model)
    with st.container(horizontal=True, vertical_alignment="center"):
        spans = {"week": "Week", "day": "Day"}
        span = address.select(
            "Span", "span", spans, widget=st.segmented_control, required=True, label_visibility="collapsed"
        )
        rows = rows_around(finder, query.user, query.time, whole_week=span == "week")
        if not rows:
            st.caption("The user has no visit to predict in this span. Choose another time.")
            return
        if not (job := _job(finder, context, rows)):
            return
        running = job.running  # read first, so that a finished job's result is here
        visits, note = job.result or [], ""
        if view.shown.change and view.shown.trace.ranking:
            visits = _with_answer(visits, query.time, view.shown.trace.ranking[0])
            note = f" This visit has the answer of {view.short_title}."
        if visits:
            st.caption(markdown(f"{job.title}: {score_in_words(visits)}{note}"))
            _figure_menu(view.selection, job, rows)
    if running:
        job_progress(job)
    elif problem := job.error or next((visit.failure for visit in visits if visit.failure), ""):
        show_error(problem)
        st.button("Try again", on_click=address.reporting(_start), args=(finder, context, rows))
    if any(not visit.failure for visit in visits):
        _figures(view.selection, visits)


def _with_answer(visits: list[PredictedVisit], time: int, answer: int) -> list[PredictedVisit]:
    """The visits, with a fork's answer for the one at `time`."""
    return [
        PredictedVisit(visit.row, time, visit.lived, answer) if visit.time == time else visit
        for visit in visits
    ]


def _job(finder: Finder, context: RunContext, rows: list[int]) -> PeriodJob | None:
    """The job that predicts these visits. One that asks a model, or is costly, starts only at a click."""
    method, model = context.config.method, context.config.model
    if not method.is_loaded or (method.model == "required" and not model):
        st.caption("Choose a method that can run here, with a model if it needs one.")
        return None
    if job := jobs().latest("period", _about(finder, context, rows)):
        return job
    verb = "Ask the model about" if model else "Run on"
    if (model or method.costly) and not st.button(f"{verb} {counted(len(rows), 'visit')}"):
        return None
    return _start(finder, context, rows)


def _about(finder: Finder, context: RunContext, rows: list[int]) -> Hashable:
    """What identifies a job. Other tabs can see it, so the model's key is left out."""
    model = context.config.model and json.dumps(context.config.model.provenance())
    return finder.dataset.fingerprint, context.with_config(model=None), tuple(rows), model


def _start(finder: Finder, context: RunContext, rows: list[int]) -> PeriodJob:
    methods.runnable(context.config.name)

    def work(job: PeriodJob) -> list[PredictedVisit]:
        stoppable = context.with_config(model=cancelled_with(job, context.config.model))
        return predict_rows(finder, stoppable, rows, job.report)

    job = jobs().start("period", method_in_words(context), work, _about(finder, context, rows))
    job.wait(PATIENCE_SECONDS)
    return job


def _figure_menu(selection: ChosenCase, first: PeriodJob, rows: list[int]) -> None:
    """Offer the path as a figure for a paper, beside other methods that need no model."""
    if not (menu := lazy_menu("Figure", "period-figure")):
        return
    from mobility.figures.paper.paths import path_figure

    offered = {
        name: methods.label(name)
        for name, each in methods.offered().items()
        if each.model != "required" and not each.costly
    }
    paths = [(first.title, first.result or [])]
    with menu, st.container(width=400):
        for name in address.multiselect("Beside it, with no model", "beside", offered, max_selections=5):
            context = for_method(selection.context, name)
            if not (job := _job(selection.finder, context, rows)):
                continue
            if job.running:
                job_progress(job)
            elif all(visit.failure for visit in job.result or ()):
                show_error(f"{name}: {job.error or 'It gave no answer.'}")
            paths.append((job.title, job.result or []))
        ready = all(any(not visit.failure for visit in visits) for _, visits in paths)
        with st.container(horizontal=True, gap="xsmall"):
            for form in ("pdf", "svg", "png"):
                draw = partial(path_figure, selection.finder.timeline, paths, form)
                st.download_button(form.upper(), draw, f"path.{form}", on_click="ignore", disabled=not ready)
        st.caption(
            "It shows the method without any fork. It has no id, but places and times can identify a person."
        )


def _figures(selection: ChosenCase, visits: list[PredictedVisit]) -> None:
    from mobility.figures.period import period_map, period_timeline  # Plotly loads only when this tab opens

    finder, target = selection.finder, selection.target
    key = f"period-{hash(target)}"  # a point that stayed selected would ignore a second click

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
