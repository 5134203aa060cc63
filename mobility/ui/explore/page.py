"""Explore: the controls, the case on its map, the player, and the tabs below."""

from dataclasses import replace

import streamlit as st

from mobility.api import open_finder
from mobility.core.errors import MobilityError
from mobility.datasets.store import DEMO
from mobility.evaluation.runs import recorded
from mobility.figures.caption import disclosure
from mobility.figures.frame import legend
from mobility.figures.markup import join
from mobility.figures.step_panel import step_list, verdict_bar
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.tracing.events import Scored
from mobility.tracing.steps import steps_of
from mobility.ui import address, methods
from mobility.ui.explore import header, traces
from mobility.ui.explore.player import advance, current_step, is_playing, move_to, play_from, player_buttons
from mobility.ui.explore.selection import ChosenCase, go_to, read, show_trace
from mobility.ui.explore.tabs import tabs
from mobility.ui.explore.traces import ORIGINAL, TAB, CaseView, LiveTrace, trace_titles
from mobility.ui.maps import MapSubject, draw_map
from mobility.ui.model_picker import model_picker
from mobility.ui.studies.menus import save_and_export
from mobility.ui.widgets import dataset_picker, panel, show_error

MAP_HEIGHT = 400  # what the camera assumes. The style sheet fits the map to the window
_OF_THE_TABS = ("span", "beside", "other", "parting", "protocol", "limit", "model_limit")
_BELOW_THE_CONTROLS = ("step", "pick", address.TILES, TAB, *_OF_THE_TABS)


def explore_page() -> None:
    methods.reload()  # a worker would load the file as it is now, so the page must describe that
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="controls")
    with row:
        name = dataset_picker(width=152, keeps=("method", "truth", TAB))
    try:
        finder = open_finder(name)
        header.open_found_case(finder)
        selection = read(finder)
    except MobilityError as error:
        show_error(error)
        with st.container(horizontal=True):
            st.button("Open another case", on_click=address.replace, kwargs={"dataset": name})
            st.button("Try again")
        return
    shown = traces.open_trace(selection, address.get("trace") or ORIGINAL)
    with row:
        header.method_picker(selection)
        with st.container(width=130):
            model = model_picker(selection.method, "explore") if selection.method.is_loaded else None
        header.user_picker(selection)
        header.time_picker(selection)
        header.find_menu(selection)
        header.options_menu(selection)
        needs_a_model = selection.method.model == "required" and not model
        blocked = shown.running or needs_a_model
        pressed = st.button("Run", type="primary", disabled=blocked and not methods.load_errors())
    if pressed:
        address.reporting(_run)(selection, shown, model)
        st.rerun()
    _case(selection, shown, model, _controls_parameters())


def _run(selection: ChosenCase, shown: LiveTrace, model: Model | None) -> None:
    """Ask the model, if one is chosen. Otherwise the case is already answered, so play its steps back."""
    traces.forget_outdated(selection.method)
    if model and selection.method.is_loaded:
        methods.runnable(selection.config.name)
        show_trace(run=None, trace=traces.start_trace(selection, selection.context.with_config(model=model)))
        return
    if selection.method.costly:
        traces.without_model(selection, selection.context, pressed=True)
    keeps_fork = shown.change and selection.method.origin != "user"  # a user's code may have been edited
    if not keeps_fork and selection.method.is_loaded:
        show_trace(run=None)
    play_from(0)


@st.fragment
def _case(selection: ChosenCase, shown: LiveTrace, model: Model | None, controls: dict[str, str]) -> None:
    """Draw everything below the controls. It is a fragment, so that a step or a tab leaves them alone."""
    if controls != _controls_parameters():
        st.rerun()
    dataset, show_truth = selection.finder.dataset, address.get_flag("truth", default=True)
    picked = dataset.place_numbers.get(address.get("pick"))
    layout = traces.layout_of(selection, shown, "main", picked)
    scene = layout.scene
    at = current_step(scene, show_truth)
    view = CaseView(selection, shown, layout, position=at, picked=picked, show_truth=show_truth, model=model)
    playing = is_playing(at, len(scene.steps))

    st.caption(markdown(_caption(view)), wrap=False)
    with st.container(key="scene"):
        left, right = st.columns([11, 9])
    with left:
        frame = draw_map(
            layout,
            MapSubject.of(dataset),
            position=at,
            key="case",
            show_truth=show_truth,
            height=MAP_HEIGHT,
            on_place=view.pick,
            picked=picked,
            handles=address.get(TAB) == "prompt",
        )
        panel(legend(frame), "case-legend")
    with right, st.container(key="case-side", gap="xsmall"):
        errors = [str(error) for error in (shown.error, *methods.load_errors()) if error]
        for error in dict.fromkeys(errors):
            show_error(error)
        outcome = verdict_bar(scene, show_truth, finished=not playing)
        steps = step_list(scene, at, show_truth, later=not playing)
        height = None if errors else "var(--scene)"
        panel(join(outcome, steps), "case-steps", on_step=move_to, on_place=view.pick, height=height)
    _player_row(view, playing)
    tabs(view)


def _player_row(view: CaseView, playing: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="player"):
        player_buttons(view.position, len(view.scene.steps))
        address.toggle("Show truth", "truth", default=True)
        header.search_progress()
        traces.follow(view.shown, view.model)
        if playing:
            advance(view.position)
        with st.container(horizontal=True, horizontal_alignment="right", gap="xsmall", wrap=False):
            _recorded_button(view)
            _trace_picker(view)
            if view.shown.trace.finished:
                fork = view.shown.change
                save_and_export(replace(view.scene, fork=fork) if fork else view.scene, "explore")


def _recorded_button(view: CaseView) -> None:
    """On the demo, offer a recorded run, which shows a model at work with no key."""
    selection = view.selection
    if selection.finder.dataset.info.name != DEMO or view.model or view.shown.id != ORIGINAL or selection.run:
        return
    if selection.config.name in recorded.RECORDED_METHODS and st.button(
        "Watch a recorded model", type="tertiary"
    ):
        run = recorded.recorded_runs(selection.finder.timeline)[
            recorded.RECORDED_METHODS.index(selection.config.name)
        ]
        row, trace, *_ = recorded.first_success(selection.finder.timeline, selection.config.name)
        go_to(selection.finder, selection.finder.at_row(row))
        show_trace(run=run.id, tab="prompt")
        move_to(max(at for at, step in enumerate(steps_of(trace)) if step.by == "model"))
        st.rerun()


def _trace_picker(view: CaseView) -> None:
    def changed(trace_id: str) -> None:
        show_trace(trace=None if trace_id == ORIGINAL else trace_id)

    titles = trace_titles(view.selection, view.shown.id)
    titles.setdefault(view.shown.id, "Not in this workspace")
    if len(titles) > 1:
        address.choice(
            "Version", "version", titles, view.shown.id, changed, width=290, label_visibility="collapsed"
        )


def _caption(view: CaseView) -> str:
    """Where the trace on screen comes from, and who decided in it."""
    selection, shown, scene = view.selection, view.shown, view.scene
    words = []
    if record := shown.record:
        words.append(f"{view.title}, from {record.parent}." if record.change else f"{view.title}.")
    elif view.model and not selection.stored:
        words.append(f"Press Run to ask {view.model.name}.")
    elif selection.method.model == "required" and not selection.stored:
        words.append("Choose a model under Controller.")
    elif selection.method.costly and not (shown.job or selection.stored):
        words.append("Press Run to start.")
    if selection.run and shown.id == ORIGINAL:
        where = "The decision stored in" if selection.stored else "This case is not in"
        words.append(f"{where} the run “{selection.run.label}”.")
    if shown.context.hide_time and not scene.trace.finished:  # afterwards, the disclosure says so
        words.append("The target time is hidden from the method.")
    if scene.without:
        words.append(f"Without {', '.join(scene.without)}.")
    if scene.trace.finished:
        words.append(disclosure(scene))
        scored = scene.trace.first(Scored)
        if scored and not scored.fitted:
            words.append("The history is too short for a fit, so hand-set weights score this case.")
    return " ".join((*words, selection.method.summary))


def _controls_parameters() -> dict[str, str]:
    return {name: text for name, text in st.query_params.to_dict().items() if name not in _BELOW_THE_CONTROLS}
