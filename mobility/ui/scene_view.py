"""A scene on screen: the map, with the verdict and the steps beside it."""

import streamlit as st

from mobility.figures.case_map import case_map
from mobility.figures.frame import Frame, SceneLayout
from mobility.figures.markup import join
from mobility.figures.step_panel import legend, step_list, verdict_bar
from mobility.ui.panel import OnClick, panel
from mobility.ui.street_map import MapSubject, show_deck
from mobility.ui.widgets import theme

MAP_WIDTH = 620  # what the camera assumes, since the server cannot know the window's width


def draw_scene(
    layout: SceneLayout,
    subject: MapSubject,
    position: int,
    *,
    key: str,
    show_truth: bool,
    height: int,
    on_step: OnClick,
    on_place: OnClick = None,
    picked: int | None = None,
    playing: bool = False,
) -> None:
    """While `playing`, the steps to come and the outcome are held back."""
    scene = layout.scene
    left, right = st.columns([3, 2])
    with left:
        frame = draw_map(layout, subject, position, key, show_truth, height, on_place, picked)
        panel(legend(frame), f"{key}-legend")
    with right:
        outcome = verdict_bar(scene, show_truth, finished=not playing)
        steps = step_list(scene, position, show_truth, later=not playing)
        panel(join(outcome, steps), f"{key}-steps", on_step, on_place, height + 36)


def draw_map(
    layout: SceneLayout,
    subject: MapSubject,
    position: int,
    key: str,
    show_truth: bool,
    height: int,
    on_place: OnClick = None,
    picked: int | None = None,
    handles: bool = False,
) -> Frame:
    """The key never changes, so the camera holds between steps and moves only when the case's view does."""
    frame = layout.frame(position, show_truth)
    show_deck(
        subject,
        lambda tiles: case_map(
            layout, frame, (MAP_WIDTH, height), theme(), tiles=tiles, picked=picked, handles=handles
        ),
        key=f"{key}-map",
        height=height,
        alt="Map of the candidates at this step",
        on_pick=on_place or (lambda _: None),  # Streamlit heeds the key only of a map that can be clicked
    )
    return frame
