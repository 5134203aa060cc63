"""Stepping and playback."""

import time

import streamlit as st

from mobility.ui.explore.address import write

SECONDS_A_STEP = 1.5


def position(steps: int) -> int:
    """The current step, counted from 0. With none in the URL it is the latest, so a live run is followed."""
    asked = st.query_params.get("step", "")
    return (
        max(min(int(asked), steps), min(steps, 1)) - 1 if asked.isdecimal() and len(asked) < 5 else steps - 1
    )


def move_to(step: int) -> None:
    st.session_state.playing = False
    write({"step": step + 1})


def play_from(step: int) -> None:
    st.session_state.update(playing=True, next_step_at=time.monotonic() + SECONDS_A_STEP)
    write({"step": step + 1})


def is_playing(at: int, steps: int) -> bool:
    return bool(st.session_state.get("playing")) and at < steps - 1


def controls(at: int, steps: int) -> None:
    last = steps - 1

    def mover(name: str, icon: str, to: int, shortcut: str | None = None) -> None:
        stuck = to == at or not 0 <= to <= last
        icon = f":material/{icon}:"
        st.button(
            "",
            key=name,
            icon=icon,
            help=name,
            shortcut=shortcut,
            disabled=stuck,
            on_click=move_to,
            args=(to,),
        )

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
    if st.session_state.playing and time.monotonic() >= st.session_state.next_step_at:
        play_from(at + 1)
        st.rerun()
