"""The tabs under the map. Only the open one is drawn."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from mobility.core.wording import distance
from mobility.explain import why_not
from mobility.explain.studies.model import Study
from mobility.figures import rank_panel
from mobility.figures.markup import join, tag
from mobility.figures.step_panel import handle_key, place_link, verdict_bar
from mobility.figures.text import markdown
from mobility.methods.config import MethodConfig
from mobility.tracing.events import Failed, Started
from mobility.tracing.steps import first_difference
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.forks import fork_tab
from mobility.ui.explore.period import period_tab
from mobility.ui.explore.selection import move_to
from mobility.ui.explore.traces import ORIGINAL, TAB, CaseView, LiveTrace, trace_titles
from mobility.ui.maps import MapSubject, draw_map
from mobility.ui.model import model_picker, model_steps, preview
from mobility.ui.studies.menus import export_menu
from mobility.ui.widgets import errors_shown, panel, show_error

MAP_HEIGHT = 360


def tabs(view: CaseView) -> None:
    with st.container(key="below-the-window"):
        chosen, box = address.tabs(TAB, {name: title for name, (title, _) in _TABS.items()})
    with box, errors_shown():
        _TABS[chosen][1](view)


def _funnel(view: CaseView) -> None:
    at = (view.scene, view.position, view.show_truth)
    ranks = tag("div", "wide", rank_panel.rank_chart(*at, view.picked))
    panel(tag("div", "pair", rank_panel.funnel(*at), ranks), "funnel", move_to, view.pick)


def _ranking(view: CaseView) -> None:
    scene = view.scene
    table = rank_panel.ranking_table(scene, view.position, view.show_truth, view.picked)
    rival = scene.trace.ranking[1:2] if view.picked is None else (view.picked,)
    why = rank_panel.why_this_place(scene, (*scene.trace.ranking[:1], *rival))
    beside = tag("div", "", why, rank_panel.new_places(scene, view.show_truth)) if why else None
    panel(tag("div", "pair", tag("div", "wide", table), beside), "ranking", on_place=view.pick)


def _why_not(view: CaseView) -> None:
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
    panel(tag("div", "pair", left, right), "why-not", on_place=view.pick)


def _place_search(view: CaseView, origin: int) -> None:
    finder = view.selection.finder
    places = finder.timeline.whole().places
    with st.container(horizontal=True, vertical_alignment="bottom"):
        words = st.text_input("Find a place", placeholder="Name, category, area or id", width=300)
        matches = why_not.search(finder.dataset.places, places, origin, words) if words.strip() else []
        if matches:
            kilometres = places.distance_km(origin, matches)  # type: ignore[arg-type]
            labels = {
                p: f"{places.label(p)} · {distance(km, 2)}" for p, km in zip(matches, kilometres, strict=True)
            }
            chosen = view.picked if view.picked in labels else None
            address.choice("Matches, nearest first", "match", labels, chosen, view.pick, width=400)
        else:
            st.caption(
                "No place matches. Try fewer letters." if words.strip() else "Or click one on the map."
            )


def _prompts(view: CaseView) -> None:
    steps, shown, selection = view.scene.steps, view.shown, view.selection
    failed = shown.trace.first(Failed)
    trouble = shown.error or (failed.reason if failed else None)
    if steps and (step := steps[view.position]).notes:
        panel(handle_key(view.scene, step), "handles", on_place=view.pick)
        model_steps(step.notes)
    elif asked := [str(number) for number, step in enumerate(steps, 1) if step.notes]:
        st.caption(f"This step called no model. These did: {', '.join(asked)}.")
    elif shown.trace.model and (shown.running or trouble):
        outcome = f"No reply came. {trouble}" if trouble else "The reply is awaited."
        st.caption(markdown(f"{shown.trace.model} was asked. {outcome}"))
    elif view.model:
        preview(selection.config, view.model, selection.finder.timeline, selection.target.query)
    else:
        st.caption("No model was called. Choose one under Controller to see what would be sent to it.")


def _trace(view: CaseView) -> None:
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


def _side_by_side(view: CaseView) -> None:
    other, title = _other(view)
    traces.follow(other, view.model)
    if other.error:
        show_error(other.error)
    if not other.running and not other.trace.finished:
        return
    layouts = (view.layout, traces.layout_of(view.selection, other, "other"))
    first, second = (layout.scene.steps for layout in layouts)
    at = first_difference(first, second)
    done = view.shown.trace.finished and other.trace.finished
    with st.container(horizontal=True, vertical_alignment="center"):
        if not done:
            st.markdown("Waiting for both to finish.")
        elif at is None:
            st.markdown("**They never part:** every step leaves the same candidates in the same order.")
        else:
            titles = [steps[at].title if at < len(steps) else "no further step" for steps in (first, second)]
            st.markdown(f"**They part at step {at + 1}:** " + markdown(" against ".join(titles)) + ".")
        at_difference = address.toggle("Show that step", "parting", disabled=at is None or not done)
        if done:
            export_menu(Study.of(view.scene), "both", beside=layouts[1].scene)
    subject = MapSubject.of(view.selection.finder.dataset)
    names = (view.title, title)
    for side, (column, layout) in enumerate(zip(st.columns(2), layouts, strict=True)):
        scene = layout.scene
        last = len(scene.steps) - 1
        position = min(at, last) if at_difference and at is not None else last
        with column:
            heading = join(tag("strong", "", names[side]), tag("span", "soft", f" · {scene.decider}"))
            panel(tag("div", "name", heading), f"side-{side}-title")
            draw_map(layout, subject, position, f"side-{side}", view.show_truth, MAP_HEIGHT)
            below = join(
                verdict_bar(scene, view.show_truth), rank_panel.funnel(scene, position, view.show_truth)
            )
            panel(below, f"side-{side}-funnel")


def _other(view: CaseView) -> tuple[LiveTrace, str]:
    """The trace to compare with, and its title."""
    selection, mine = view.selection, view.shown.context
    listed = traces.listed_traces(selection, address.get("other"))
    titles = trace_titles(selection, view.shown.id)
    titles |= {
        trace_id: f"{listed[trace_id].method} · {title}"
        for trace_id, title in traces.titles(listed).items()
        if trace_id not in titles
    }
    if (asked := address.get("other")) and asked not in (*titles, *methods.offered()):
        titles[asked] = "Not in this workspace"
    titles.pop(view.shown.id, None)
    names = sorted(methods.offered(), key=lambda name: name == mine.config.name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        labels = titles | {name: methods.label(name) for name in names}
        chosen = address.select("Compare with", "other", labels, width=320)
        if chosen in titles:
            found = traces.original(selection) if chosen == ORIGINAL else traces.open_trace(selection, chosen)
            return found, titles[chosen]
        config = MethodConfig(methods.named(chosen), settings=mine.config.settings)
        with st.container(width=200):
            model = model_picker(config.method, "other", apart=True)
        if model and st.button("Ask the model", type="primary"):
            asking = replace(mine, config=replace(config, method=methods.runnable(chosen), model=model))
            address.go(other=traces.start_trace(selection, asking))
            st.rerun()
        pressed = config.method.costly and st.button("Run it", help=markdown(config.method.summary))
    if config.method.model == "required" and not model:
        st.caption("This method needs a model. Choose one under Controller.")
    return traces.unasked(selection, replace(mine, config=config), pressed), "Other method"


_TABS: dict[str, tuple[str, Callable[[CaseView], None]]] = {
    "funnel": ("Funnel and ranks", _funnel),
    "ranking": ("Ranking", _ranking),
    "why-not": ("Why not this place?", _why_not),
    "fork": ("Fork", fork_tab),
    "side-by-side": ("Side by side", _side_by_side),
    "week": ("This user's week", period_tab),
    "prompt": ("Prompt and reply", _prompts),
    "json": ("JSON", _trace),
}
