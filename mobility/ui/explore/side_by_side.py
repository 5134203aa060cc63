"""Two methods, models, prompts or forks on one case."""

from dataclasses import replace

import streamlit as st

from mobility.figures import rank_panel
from mobility.figures.markup import join, tag
from mobility.figures.step_panel import verdict_bar
from mobility.figures.text import markdown
from mobility.methods.config import MethodConfig
from mobility.methods.registry import METHODS
from mobility.tracing.steps import parting
from mobility.ui.explore import traces
from mobility.ui.explore.forks import forks_of
from mobility.ui.explore.header import method_label
from mobility.ui.explore.traces import LiveTrace
from mobility.ui.explore.view import View
from mobility.ui.model import model_picker
from mobility.ui.panel import panel
from mobility.ui.scene_view import draw_map
from mobility.ui.street_map import Mapped

MAP_HEIGHT = 360


def side_by_side_tab(view: View) -> None:
    other = _other(view)
    if not other:
        return
    traces.status(other)
    layouts = (view.layout, traces.layout_of(view.address, other, "other"))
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
        at_parting = st.toggle("Show that step", disabled=at is None or not done)
    mapped = Mapped.of(view.address.finder.dataset)
    for side, (column, layout) in enumerate(zip(st.columns(2), layouts, strict=True)):
        scene = layout.scene
        last = len(scene.steps) - 1
        position = min(at, last) if at_parting and at is not None else last
        with column:
            panel(tag("strong", "", scene.decider), f"side-{side}-title")
            draw_map(layout, mapped, position, f"side-{side}", view.show_truth, MAP_HEIGHT)
            below = join(
                verdict_bar(scene, view.show_truth), rank_panel.funnel(scene, position, view.show_truth)
            )
            panel(below, f"side-{side}-funnel")


def _other(view: View) -> LiveTrace | None:
    versions = {"Original": view.original}
    versions |= {
        fork.name: LiveTrace.of(fork.context, fork.job) for fork in forks_of(view.address, view.original)
    }
    versions = {name: shown for name, shown in versions.items() if shown.job is not view.shown.job}
    methods = sorted(METHODS, key=lambda name: name == view.scene.method)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Compare with", [*versions, *methods], format_func=method_label, width=300)
        if name in versions:
            return versions[name]
        with st.container(width=200):
            model = model_picker(METHODS[name], "other", apart=True)
        again = model is not None and st.button("Ask the model", type="primary")
    if METHODS[name].model == "required" and not model:
        st.caption("This method needs a model. Choose one under Controller.")
        return None
    context = replace(
        view.original.context, config=MethodConfig(METHODS[name], settings=view.address.settings, model=model)
    )
    other = traces.current(view.address, context, again=again)
    return other if other.job else None
