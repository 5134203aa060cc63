"""The tabs under the map. Only the open one is drawn."""

from collections.abc import Callable

import streamlit as st

from mobility.explain import why_not
from mobility.figures import rank_panel
from mobility.figures.markup import tag
from mobility.figures.step_panel import place_link
from mobility.figures.text import markdown
from mobility.tracing.events import Started
from mobility.ui.explore.forks import fork_tab
from mobility.ui.explore.period import period_tab
from mobility.ui.explore.player import move_to
from mobility.ui.explore.side_by_side import side_by_side_tab
from mobility.ui.explore.view import View, pick
from mobility.ui.model import model_steps, preview
from mobility.ui.panel import panel


def details(view: View) -> None:
    for tab, draw in zip(st.tabs(list(_TABS), key="details", on_change="rerun"), _TABS.values(), strict=True):
        if tab.open:
            with tab:
                draw(view)


def _funnel(view: View) -> None:
    at = (view.scene, view.position, view.show_truth)
    ranks = tag("div", "wide", rank_panel.rank_chart(*at, view.picked))
    panel(tag("div", "pair", rank_panel.funnel(*at), ranks), "funnel", move_to, pick)


def _ranking(view: View) -> None:
    scene = view.scene
    table = rank_panel.ranking_table(scene, view.position, view.show_truth, view.picked)
    rival = scene.trace.ranking[1:2] if view.picked is None else (view.picked,)
    why = rank_panel.why_this_place(scene, (*scene.trace.ranking[:1], *rival))
    beside = tag("div", "", why, rank_panel.new_places(scene, view.show_truth)) if why else None
    panel(tag("div", "pair", tag("div", "wide", table), beside), "ranking", on_place=pick)


def _why_not(view: View) -> None:
    scene, case = view.scene, view.case
    _place_search(view, case.last_place)
    truth = scene.truth if view.show_truth else None
    # Unasked, explain the truth's fate, or the runner-up's where the truth won or is hidden.
    suggestions = (place for place in (truth, *scene.trace.ranking) if (place,) != scene.trace.ranking[:1])
    place = next((place for place in (view.picked, *suggestions) if place is not None), truth)
    if place is None or not scene.trace.ranking:
        st.caption("Once the case has an answer, click a place on the map or find one by name.")
        return
    compared = tuple(dict.fromkeys((place, scene.trace.ranking[0])))
    facts = [why_not.evidence(case, scene, each) for each in compared]
    roles = {truth: "truth", scene.trace.ranking[0]: "answer"}
    names = (tag("th", "", place_link(scene, p), f" ({roles[p]})" if p in roles else "") for p in compared)
    rows = (
        tag("tr", "", tag("td", "soft", name), (tag("td", "", each[name]) for each in facts))
        for name in facts[0]
    )
    fates = (
        tag("tr", "", tag("td", "soft", step), tag("td", "", fate))
        for step, fate in why_not.fate(scene, place)
    )
    left = tag(
        "div",
        "",
        tag(
            "table", "", tag("tr", "", tag("th", "", "Step"), tag("th", "", place_link(scene, place))), fates
        ),
        rank_panel.why_this_place(scene, compared),
    )
    right = tag("table", "wide", tag("tr", "", tag("th", "", "Evidence before the target time"), names), rows)
    panel(tag("div", "pair", left, right), "why-not", on_place=pick)


def _place_search(view: View, origin: int) -> None:
    finder = view.address.finder
    places = finder.timeline.whole().places
    with st.container(horizontal=True, vertical_alignment="bottom"):
        words = st.text_input("Find a place", placeholder="Name, category, area or id", width=300)
        matches = why_not.search(finder.dataset.places, places, origin, words) if words.strip() else []
        if matches:
            kilometres = places.distance_km(origin, matches)  # type: ignore[arg-type]
            labels = {
                p: f"{places.label(p)} · {km:.2f} km" for p, km in zip(matches, kilometres, strict=True)
            }
            st.selectbox(
                "Matches, nearest first",
                labels,
                index=None,
                format_func=labels.__getitem__,
                key="match",
                on_change=lambda: pick(st.session_state.match),
                width=400,
            )
        else:
            st.caption(
                "No place matches. Try fewer letters." if words.strip() else "Or click one on the map."
            )


def _prompts(view: View) -> None:
    steps, context = view.scene.steps, view.shown.context
    if steps and steps[view.position].notes:
        model_steps(steps[view.position].notes)
    elif asked := [str(number) for number, step in enumerate(steps, 1) if step.notes]:
        st.caption(f"This step called no model. These did: {', '.join(asked)}.")
    elif context.config.model:
        preview(context.config, view.address.finder.timeline, view.address.target.query)
    else:
        st.caption("No model was called. Choose one under Controller to see what would be sent to it.")


def _trace(view: View) -> None:
    if started := view.scene.trace.first(Started):
        label = view.scene.dataset.clock.label
        frozen = (
            f" Statistics stop at {label(started.statistics_end)}."
            if started.statistics_end < started.time
            else ""
        )
        span = f"{label(started.history_start)} to {label(started.history_end)}"
        allowed = f"The history allowed: {started.user_visits:,} visits, from {span}.{frozen}"
        st.caption(markdown(f"{allowed} Places appear by their number in the dataset."))
    st.json(view.scene.trace.to_json().decode(), expanded=2)


_TABS: dict[str, Callable[[View], None]] = {
    "Funnel and ranks": _funnel,
    "Ranking": _ranking,
    "Why not this place?": _why_not,
    "Fork": fork_tab,
    "Side by side": side_by_side_tab,
    "This user's week": period_tab,
    "Prompt and reply": _prompts,
    "JSON": _trace,
}
