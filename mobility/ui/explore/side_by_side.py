"""Two methods, models, prompts or forks on one case."""

from dataclasses import replace

import streamlit as st

from mobility.explain.studies.model import Study
from mobility.figures import rank_panel
from mobility.figures.markup import join, tag
from mobility.figures.text import markdown
from mobility.figures.verdict_panel import verdict_bar
from mobility.methods.config import MethodConfig
from mobility.tracing.steps import parting
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.traces import ORIGINAL, LiveTrace
from mobility.ui.explore.view import CaseView, version_titles
from mobility.ui.maps import MapSubject, draw_map
from mobility.ui.model import model_picker
from mobility.ui.studies.menus import export_menu
from mobility.ui.widgets import panel, show_error

MAP_HEIGHT = 360


def side_by_side_tab(view: CaseView) -> None:
    other, title = _other(view)
    traces.follow(other)
    if other.error:
        show_error(other.error)
    if not other.running and not other.trace.finished:
        return
    layouts = (view.layout, traces.layout_of(view.selection, other, "other"))
    first, second = (layout.scene.steps for layout in layouts)
    at = parting(first, second)
    done = view.shown.trace.finished and other.trace.finished
    with st.container(horizontal=True, vertical_alignment="center"):
        if not done:
            st.markdown("Waiting for both to finish.")
        elif at is None:
            st.markdown("**They never part:** every step leaves the same candidates in the same order.")
        else:
            titles = [steps[at].title if at < len(steps) else "no further step" for steps in (first, second)]
            st.markdown(f"**They part at step {at + 1}:** " + markdown(" against ".join(titles)) + ".")
        at_parting = address.toggle("Show that step", "parting", disabled=at is None or not done)
        if done:
            export_menu(Study.of(view.scene), "both", beside=layouts[1].scene)
    subject = MapSubject.of(view.selection.finder.dataset)
    names = (view.title, title)
    for side, (column, layout) in enumerate(zip(st.columns(2), layouts, strict=True)):
        scene = layout.scene
        last = len(scene.steps) - 1
        position = min(at, last) if at_parting and at is not None else last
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
    listed = traces.versions(selection, address.get("other"))
    titles = version_titles(selection, view.shown.id)
    titles |= {
        held: f"{listed[held].method} · {title}"
        for held, title in traces.titles(listed).items()
        if held not in titles
    }
    if (asked := address.get("other")) and asked not in (*titles, *methods.offered()):
        titles[asked] = "Not in this workspace"
    titles.pop(view.shown.id, None)
    names = sorted(methods.offered(), key=lambda name: name == mine.config.name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        labels = titles | {name: methods.label(name) for name in names}
        chosen = address.select("Compare with", "other", labels, width=320)
        if chosen in titles:
            found = (
                traces.original(selection) if chosen == ORIGINAL else traces.open_version(selection, chosen)
            )
            return found, titles[chosen]
        config = MethodConfig(methods.named(chosen), settings=mine.config.settings)
        with st.container(width=200):
            model = model_picker(config.method, "other", apart=True)
        if model and st.button("Ask the model", type="primary"):
            asking = replace(mine, config=replace(config, method=methods.runnable(chosen), model=model))
            address.go(other=traces.start_version(selection, asking))
            st.rerun()
    if config.method.model == "required" and not model:
        st.caption("This method needs a model. Choose one under Controller.")
    return traces.unasked(selection, replace(mine, config=config)), "Other method"
