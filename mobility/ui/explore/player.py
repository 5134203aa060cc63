"""Explore's player: the step on screen, the buttons that move it, and playing the steps back."""

import time

import streamlit as st

from mobility.explain.scene import Scene
from mobility.ui import address
from mobility.ui.widgets import icon_button

SECONDS_A_STEP = 1.5
# While steps are played back, `st.session_state.playing` has these parameters' values.
_PLAYED = ("dataset", "method", "user", "time", "trace", "step")


def current_step(scene: Scene, show_truth: bool) -> int:
    """The current step, counted from 0. A live run is followed, and a miss opens at the step at fault."""
    asked = address.get_step(len(scene.steps))
    if asked is not None:
        return asked
    step = len(scene.steps) - 1
    if scene.trace.finished:
        if show_truth and scene.verdict and scene.verdict.step is not None:
            step = scene.verdict.step
        move_to(step)
    return step


def move_to(step: int) -> None:
    st.session_state.playing = None
    address.go_to_step(step)


def play_from(step: int) -> None:
    address.go_to_step(step)
    st.session_state.playing = address.get_all(_PLAYED)
    st.session_state.next_step_at = time.monotonic() + SECONDS_A_STEP


def is_playing(at: int, steps: int) -> bool:
    """Whether the steps are being played back. Going anywhere else, even by Back, ends that."""
    if st.session_state.get("playing") != address.get_all(_PLAYED):
        st.session_state.playing = None
    return bool(st.session_state.playing) and at < steps - 1


def player_buttons(at: int, steps: int) -> None:
    last = steps - 1

    def mover(name: str, icon: str, to: int) -> None:
        stuck = to == at or not 0 <= to <= last
        icon_button(name, icon, on_click=move_to, args=(to,), disabled=stuck)

    mover("First step", "first_page", 0)
    mover("Previous step", "chevron_left", at - 1)
    if is_playing(at, steps):
        st.button("Pause", icon=":material/pause:", width=92, on_click=move_to, args=(at,))
    else:
        start = (0 if at == last else at,)
        st.button(
            "Play", icon=":material/play_arrow:", width=92, disabled=steps < 2, on_click=play_from, args=start
        )
    mover("Next step", "chevron_right", at + 1)
    mover("Last step", "last_page", last)
    st.text(f"Step {at + 1} of {steps}" if steps else "No steps yet", width=90)


@address.timer(0.15)
def advance(at: int) -> None:
    """Go on to the next step once it is due."""
    due = time.monotonic() >= st.session_state.next_step_at
    if due and st.session_state.playing == address.get_all(_PLAYED):
        play_from(at + 1)
        st.rerun()
