"""Explore: pickers, the case on its map, the player, and the tabs below."""

from dataclasses import replace
from typing import NoReturn

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.scene import Scene
from mobility.figures.caption import provenance
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.methods.registry import METHODS, stored_method
from mobility.tracing.events import Scored
from mobility.tracing.trace import Trace
from mobility.ui import resources
from mobility.ui.explore import address as url
from mobility.ui.explore import forks, header, player, traces
from mobility.ui.explore.address import Address
from mobility.ui.explore.details import details
from mobility.ui.explore.traces import LiveTrace
from mobility.ui.explore.view import View, pick
from mobility.ui.model import model_picker
from mobility.ui.scene_view import draw_scene
from mobility.ui.street_map import Mapped
from mobility.ui.studies import save_and_export
from mobility.ui.widgets import dataset_picker, show_error

MAP_HEIGHT = 560


def pickers() -> tuple[Address, Model | None]:
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
    with row:
        name = dataset_picker(lambda: url.go(user=None, time=None, place=None, run=None), width=160)
    try:
        address = url.read(resources.finder(name))
    except MobilityError as error:
        _dead_end(error, name)
    with row:
        header.method_picker(address)
        with st.container(width=150):
            model = model_picker(METHODS[address.method], "explore") if address.method in METHODS else None
        header.user_picker(address)
        header.time_picker(address)
        header.random_case_menu(address)
        header.options_menu(address)
        st.button("Run", type="primary", on_click=_run, args=(model,), disabled=not _can_run(address, model))
    return address, model


def case(address: Address, model: Model | None) -> None:
    try:
        original, note = _original(address, model)
    except MobilityError as error:
        _dead_end(error, address.finder.dataset.info.name)
    with st.container(horizontal=True, vertical_alignment="center"):
        caption = st.container()
        shown = forks.chosen(address, original)

    picked = st.session_state.get("picked")
    layout = traces.layout_of(address, shown, "main", picked)
    caption.caption(markdown(f"{note} {_who_decides(layout.scene, shown)}"))
    steps = len(layout.scene.steps)
    at = player.position(steps)
    playing = player.is_playing(at, steps)
    above = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", width="content"):
            player.controls(at, steps)
        show_truth = st.toggle("Show truth", value=True, key="show_truth")
        with st.container():
            traces.status(shown)
            if playing:
                player.advance(at)
        if shown.trace.finished:
            save_and_export(layout.scene, "explore")
    with above:
        draw_scene(
            layout,
            Mapped.of(address.finder.dataset),
            at,
            key="case",
            height=MAP_HEIGHT,
            on_step=player.move_to,
            on_place=pick,
            show_truth=show_truth,
            picked=picked,
            playing=playing,
        )
    details(View(address, original, shown, layout, at, picked, show_truth, model))


def _original(address: Address, model: Model | None) -> tuple[LiveTrace, str]:
    """The case's own trace, and a line that says where it comes from."""
    note = ""
    if address.run:
        from mobility.ui.explore.stored import stored_decision

        stored, note = stored_decision(address)
        if stored:
            return stored, note
    config = MethodConfig(stored_method(address.method), address.without, address.settings)
    context, again = RunContext(config, address.finder.training_end), st.session_state.pop("run_asked", False)
    method = METHODS.get(address.method)
    if not method:
        return LiveTrace(context, Trace(())), note
    if model:
        context = replace(context, config=replace(config, model=model))
    shown = traces.current_or_linked(address, context, again=again)
    return shown, f"{note} {method.summary}"


def _who_decides(scene: Scene, shown: LiveTrace) -> str:
    """It describes the trace on screen, which may be a fork under another controller."""
    words = [f"Without {', '.join(scene.without)}."] if scene.without else []
    if scene.trace.finished:
        words.append(provenance(scene))
    elif not shown.job and scene.method in METHODS:
        words.append(
            f"Press Run to ask {scene.model}." if scene.model else "Choose a model under Controller."
        )
    if (scored := scene.trace.first(Scored)) and not scored.fitted:
        words.append("This case is too early for a fit, or the data too small, so built-in weights score it.")
    return " ".join(words)


def _can_run(address: Address, model: Model | None) -> bool:
    return address.method in METHODS and (model is not None or METHODS[address.method].model != "required")


def _run(model: Model | None) -> None:
    """A model's steps appear as they happen. Rules finish at once, so theirs are played back."""
    url.go(run=None)
    st.session_state.run_asked = True
    if not model:
        player.play_from(0)


def _dead_end(error: MobilityError, dataset: str) -> NoReturn:
    show_error(error)
    st.button("Open another case", on_click=lambda: st.query_params.from_dict({"dataset": dataset}))
    st.stop()
