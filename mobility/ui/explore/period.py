"""The user's day or week, as predicted against as lived."""

import json

import streamlit as st

from mobility.core.jobs import Job
from mobility.core.wording import counted
from mobility.explain.period import PredictedVisit, predict_rows, rows_around
from mobility.figures.text import markdown
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.selection import go_to
from mobility.ui.explore.view import CaseView
from mobility.ui.model import cancelled_with
from mobility.ui.resources import jobs
from mobility.ui.street_map import MapSubject, show_deck
from mobility.ui.widgets import job_progress, show_error, theme

HEIGHT = 400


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
        if not rows:
            st.caption("The user has no visit to predict in this span. Choose another time.")
        elif job and job.result:
            right = sum(visit.lived == visit.predicted for visit in job.result)
            st.caption(
                markdown(
                    f"{job.title}: {right} of {counted(len(rows), 'visit')} right. Click one to open it."
                )
            )
    if job and running:
        job_progress(job)
    elif job and job.error:
        show_error(job.error)
        st.button("Try again", on_click=jobs().forget, args=(job.id,))
    elif job and job.result:
        _figures(view, job.result)


def _job(view: CaseView, rows: list[int]) -> Job[list[PredictedVisit]] | None:
    finder, model, context = view.selection.finder, view.model, view.selection.context
    method = context.config.method
    if method.code is None or (method.model == "required" and not model):
        st.caption("Choose a method that can run here, with a model if it needs one.")
        return None
    methods.runnable(method.name)
    about = (finder.dataset.fingerprint, context, tuple(rows), model and json.dumps(model.provenance()))
    job = next((job for job in jobs().of_kind("period") if job.about == about), None)
    if job or (model and not st.button(f"Ask the model about {counted(len(rows), 'visit')}")):
        return job

    def work(job: Job[list[PredictedVisit]]) -> list[PredictedVisit]:
        return predict_rows(finder, context.with_config(model=cancelled_with(job, model)), rows, job.report)

    who = f" with {model.name}" if model else " with no model" if method.model == "optional" else ""
    job = jobs().start("period", method.name + who, work, about)
    job.wait(traces.PATIENCE_SECONDS)
    return job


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
    with right:
        show_deck(
            MapSubject.of(finder.dataset),
            lambda tiles: period_map(finder.timeline, visits, HEIGHT, theme(), tiles=tiles),
            key="period-map",
            height=HEIGHT,
            alt="Map of the visits, as lived and as predicted",
        )
