"""Stepping and playback."""

import time

import streamlit as st

from mobility.explain.scene import Scene
from mobility.ui import address
from mobility.ui.widgets import icon_button

SECONDS_A_STEP = 1.5
_PLAYED = ("dataset", "method", "user", "time", "trace", "step")


def position(scene: Scene, show_truth: bool) -> int:
    """The current step, counted from 0. A live run is followed, and a miss opens at the step at fault."""
    last = len(scene.steps) - 1
    if (asked := address.get_step(len(scene.steps))) is not None:
        return asked
    if not scene.trace.finished:
        return last
    at_fault = scene.verdict.step if show_truth and scene.verdict else None
    move_to(at := last if at_fault is None else at_fault)
    return at


def move_to(step: int) -> None:
    st.session_state.playing = None
    address.go_to_step(step)


def play_from(step: int) -> None:
    move_to(step)
    st.session_state.update(playing=_place(), next_step_at=time.monotonic() + SECONDS_A_STEP)


def is_playing(at: int, steps: int) -> bool:
    """Going anywhere else, by Back too, ends playback."""
    if st.session_state.get("playing") != _place():
        st.session_state.playing = None
    return bool(st.session_state.playing) and at < steps - 1


def controls(at: int, steps: int) -> None:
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


@st.fragment(run_every=0.15)
def advance(at: int) -> None:
    if st.session_state.playing == _place() and time.monotonic() >= st.session_state.next_step_at:
        play_from(at + 1)
        st.rerun()


def _place() -> tuple[str, ...]:
    return tuple(map(address.get, _PLAYED))
