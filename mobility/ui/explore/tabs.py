"""The tabs under the map. Only the open one is drawn."""

from collections.abc import Callable, Sequence

import streamlit as st

from mobility.core.wording import distance
from mobility.explain import why_not
from mobility.explain.scene import Scene
from mobility.explain.studies.model import Study
from mobility.figures import rank_panel
from mobility.figures.markup import Html, join, tag
from mobility.figures.step_panel import handle_key, place_link, verdict_bar
from mobility.figures.text import markdown
from mobility.history.case import Case
from mobility.tracing.events import Failed, Started
from mobility.tracing.steps import first_difference
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.forks import fork_tab
from mobility.ui.explore.period import period_tab
from mobility.ui.explore.player import move_to
from mobility.ui.explore.selection import for_method
from mobility.ui.explore.traces import TAB, CaseView, LiveTrace, trace_titles
from mobility.ui.maps import MapSubject, draw_map
from mobility.ui.model_calls import model_steps, preview
from mobility.ui.model_picker import model_picker
from mobility.ui.studies.menus import export_menu
from mobility.ui.widgets import errors_shown, panel, show_error

MAP_HEIGHT = 360


def tabs(view: CaseView) -> None:
    with st.container(key="below-the-window"):
        chosen, box = address.tabs(TAB, {name: title for name, (title, _) in _TABS.items()})
    with box, errors_shown():
        _TABS[chosen][1](view)


def _funnel(view: CaseView) -> None:
    funnel = rank_panel.funnel(view.scene, view.position, view.show_truth)
    ranks = rank_panel.rank_chart(view.scene, view.position, view.show_truth, view.picked)
    panel(
        tag("div", "pair", funnel, tag("div", "wide", ranks)), "funnel", on_step=move_to, on_place=view.pick
    )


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
    truth, ranking = scene.truth if view.show_truth else None, scene.trace.ranking
    # With no place picked, explain the truth's fate, or the runner-up's where the truth won or is hidden.
    losers = [place for place in (truth, *ranking) if place not in ranking[:1]]
    place = next((place for place in (view.picked, *losers) if place is not None), truth)
    if place is None or not ranking:
        st.caption("Once the case has an answer, click a place on the map or find one by name.")
        return
    compared = tuple(dict.fromkeys((place, ranking[0])))
    fates = [_row("Step", [place_link(scene, place)], cell="th")]
    fates += [_row(step, [fate]) for step, fate in why_not.fate(scene, place)]
    left = tag("div", "", tag("table", "", fates), rank_panel.why_this_place(scene, compared))
    panel(tag("div", "pair", left, _evidence(case, scene, compared, truth)), "why-not", on_place=view.pick)


def _evidence(case: Case, scene: Scene, places: tuple[int, ...], truth: int | None) -> Html:
    """A table of what the history says, with a column for each place."""
    roles = {truth: " (truth)", scene.trace.ranking[0]: " (answer)"}
    names = [join(place_link(scene, place), roles.get(place)) for place in places]
    facts = [why_not.evidence(case, scene, place) for place in places]
    rows = [_row(name, [each[name] for each in facts]) for name in facts[0]]
    return tag("table", "wide", _row("Evidence before the target time", names, cell="th"), rows)


def _row(title: str, values: Sequence[str], cell: str = "td") -> Html:
    first = tag(cell, "soft" if cell == "td" else "", title)
    return tag("tr", "", first, (tag(cell, "", value) for value in values))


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
    """What a model was sent at this step and what it said, or else what it would be sent."""
    steps, shown, selection = view.scene.steps, view.shown, view.selection
    failed = shown.trace.first(Failed)
    trouble = shown.error or (failed.reason if failed else None)
    if asked := [at for at, step in enumerate(steps) if step.notes]:
        nearest = min(asked, key=lambda at: abs(at - view.position))
        if nearest != view.position:
            st.caption(f"This step called no model. Here is the nearest that did, step {nearest + 1}.")
        panel(handle_key(view.scene, steps[nearest]), "handles", on_place=view.pick)
        model_steps(steps[nearest].notes)
    elif shown.trace.model and (shown.running or trouble):
        outcome = f"No reply came. {trouble}" if trouble else "The reply is awaited."
        st.caption(markdown(f"{shown.trace.model} was asked. {outcome}"))
    elif view.model:
        preview(selection.context, view.model, selection.finder.timeline, selection.target.query)
    else:
        st.caption("No model was called. Choose one under Controller to see what would be sent to it.")


def _trace(view: CaseView) -> None:
    if started := view.scene.trace.first(Started):
        label = view.scene.dataset.clock.label
        span = f"{label(started.history_start)} to {label(started.history_end)}"
        words = f"The history allowed: {started.user_visits:,} visits, from {span}."
        if started.statistics_end < started.time:
            words += f" Statistics stop at {label(started.statistics_end)}."
        st.caption(markdown(f"{words} Places appear by their number in the dataset."))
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
            draw_map(
                layout, subject, position, key=f"side-{side}", show_truth=view.show_truth, height=MAP_HEIGHT
            )
            below = join(
                verdict_bar(scene, view.show_truth), rank_panel.funnel(scene, position, view.show_truth)
            )
            panel(below, f"side-{side}-funnel")


def _other(view: CaseView) -> tuple[LiveTrace, str]:
    """Draw the choice of what to compare with, and return its trace and its title."""
    selection, mine, asked = view.selection, view.shown.context, address.get("other")
    titles = trace_titles(selection, view.shown.id, other=asked)
    if asked and asked not in (*titles, *methods.offered()):
        titles[asked] = "Not in this workspace"
    titles.pop(view.shown.id, None)
    names = sorted(methods.offered(), key=lambda name: name == mine.config.name)  # the same method is last
    with st.container(horizontal=True, vertical_alignment="bottom"):
        labels = titles | {name: methods.label(name) for name in names}
        chosen = address.select("Compare with", "other", labels, width=320)
        if chosen in titles:
            return traces.open_trace(selection, chosen), titles[chosen]
        context = for_method(mine, chosen)
        method = context.config.method
        with st.container(width=200):
            model = model_picker(method, "other", apart=True)
        if model and st.button("Ask the model", type="primary"):
            methods.runnable(chosen)
            address.go(other=traces.start_trace(selection, context.with_config(model=model)))
            st.rerun()
        pressed = method.costly and st.button("Run it", help=markdown(method.summary))
    if method.model == "required" and not model:
        st.caption("This method needs a model. Choose one under Controller.")
    return traces.without_model(selection, context, pressed), "Other method"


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
