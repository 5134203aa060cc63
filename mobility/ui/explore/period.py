"""The user's day or week, as predicted against as lived."""

from dataclasses import replace

import streamlit as st

from mobility.core.jobs import Job
from mobility.core.wording import counted
from mobility.explain.period import PredictedVisit, predict_rows, rows_around
from mobility.figures.text import markdown
from mobility.ui.explore import traces
from mobility.ui.explore.address import go_to
from mobility.ui.explore.view import View
from mobility.ui.resources import jobs
from mobility.ui.street_map import Mapped, show_deck
from mobility.ui.widgets import job_progress, show_error, theme

HEIGHT = 400


def period_tab(view: View) -> None:
    if not view.show_truth:
        st.caption("The week shows where the user really went. Switch on Show truth to see it.")
        return
    finder, query = view.address.finder, view.address.target.query
    with st.container(horizontal=True, vertical_alignment="center"):
        span = st.segmented_control(
            "Span", ("Week", "Day"), default="Week", required=True, label_visibility="collapsed"
        )
        rows = rows_around(finder, query.user, query.time, whole_week=span == "Week")
        job = _job(view, rows) if rows else None
        if not rows:
            st.caption("The user has no visit to predict in this span. Choose another time.")
        elif job and job.result:
            right = sum(visit.lived == visit.predicted for visit in job.result)
            st.caption(
                markdown(
                    f"{job.title}: {right} of {counted(len(rows), 'visit')} right. Click one to open it."
                )
            )
    if job and job.running:
        job_progress(job)
    elif job and job.error:
        show_error(job.error)
        st.button("Try again", on_click=traces.remembered("periods").clear)
    elif job and job.result:
        _figures(view, job.result)


def _job(view: View, rows: list[int]) -> Job[list[PredictedVisit]] | None:
    finder, context = view.address.finder, view.original.context
    method = context.config.method
    context = replace(context, config=replace(context.config, model=view.model))
    about, started = (finder.dataset.fingerprint, context, tuple(rows)), traces.remembered("periods")
    if method.code is None or (method.model == "required" and not view.model):
        st.caption("Choose a method that can run here, with a model if it needs one.")
        return None
    if about not in started and (
        not view.model or st.button(f"Ask the model about {counted(len(rows), 'visit')}")
    ):
        who = (
            f" with {view.model.name}" if view.model else " under rules" if method.model == "optional" else ""
        )
        started[about] = jobs().start(
            "period", method.name + who, lambda job: predict_rows(finder, context, rows, job.report)
        )
        started[about].wait(traces.PATIENCE_SECONDS)
    return started.get(about)


def _figures(view: View, visits: list[PredictedVisit]) -> None:
    from mobility.figures.period import period_map, period_timeline  # Plotly loads only when this tab opens

    finder, query = view.address.finder, view.address.target.query

    def opened() -> None:
        for point in st.session_state.period["selection"]["points"][:1]:
            go_to(finder, finder.target(query.user, finder.clock.iso(int(point["customdata"][0]))))

    left, right = st.columns([3, 2])
    figure = period_timeline(finder.timeline, visits, query.time, HEIGHT)
    left.plotly_chart(figure, key="period", on_select=opened, selection_mode="points")
    with right:
        show_deck(
            Mapped.of(finder.dataset),
            lambda tiles: period_map(finder.timeline, visits, HEIGHT, theme(), tiles=tiles),
            key="period-map",
            height=HEIGHT,
            alt="Map of the visits, as lived and as predicted",
        )
