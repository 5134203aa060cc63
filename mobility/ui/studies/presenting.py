"""Presentation mode: one case fills the window, and the truth waits until it is revealed."""

from pathlib import Path

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.studies.demo import DemoCollection
from mobility.explain.studies.model import Collection
from mobility.explain.studies.privacy import shareable
from mobility.explain.studies.store import CollectionStore, Entry
from mobility.figures.caption import heading
from mobility.figures.markup import join, tag
from mobility.figures.rank_panel import funnel, ranking_table
from mobility.figures.step_panel import legend, step_list, verdict_bar
from mobility.ui.panel import panel
from mobility.ui.scene_view import draw_map
from mobility.ui.street_map import Mapped
from mobility.ui.studies import address
from mobility.ui.studies.address import Opened
from mobility.ui.studies.mapped import mapped_case
from mobility.ui.widgets import show_error

MAP_HEIGHT = 620  # what the camera assumes; the style fits the map to the window
_STYLE = Path(__file__).with_suffix(".css")


def presentation(collection_store: CollectionStore | DemoCollection, entries: list[Entry]) -> None:
    st.html(_STYLE)
    entry = address.current_entry(entries)
    slide = st.container(gap="xsmall")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="talk-keys"):
        try:
            saved = collection_store.study(entry.id)
            # An audience is told no user id either. Each case has a letter of its own.
            study = shareable(Collection(entry.title, (saved,)), skip=entries.index(entry)).studies[0]
        except MobilityError as error:
            with slide:
                show_error(error)
        else:
            opened = Opened(study, presenting=True)
            opened.step_buttons()
            revealed = _switch("revealed", "Reveal truth", "Hide truth", "T")
            ranking = _switch("talk_ranking", "Ranking", "Steps", "N")
            with slide:
                _slide(opened, mapped_case(saved.scene, collection_store), revealed, ranking)
        st.space("stretch")
        _case_buttons(entries, entries.index(entry))
        st.button("Exit", shortcut="Esc", on_click=address.go, kwargs={"present": None, "step": None})


def _switch(name: str, to_turn_on: str, to_turn_off: str, shortcut: str) -> bool:
    def flip() -> None:
        st.session_state[name] = not st.session_state.get(name)

    on = bool(st.session_state.get(name))
    st.button(to_turn_off if on else to_turn_on, key=f"{name}-switch", shortcut=shortcut, on_click=flip)
    return on


def _slide(opened: Opened, mapped: Mapped, revealed: bool, ranking: bool) -> None:
    study, scene, at = opened.study, opened.study.scene, opened.position
    panel(heading(study), "talk-heading")
    left, right = st.columns(2 if ranking else [11, 9])
    with left:
        frame = draw_map(opened.layout, mapped, at, "talk", revealed, MAP_HEIGHT)
        panel(legend(frame), "talk-legend")
    with right:
        outcome = verdict_bar(scene, revealed, finished=revealed or at == opened.last)
        notes = tag("p", "soft", study.notes, style="white-space:pre-wrap") if revealed else None
        tables = (funnel(scene, at, revealed), ranking_table(scene, at, revealed))
        body = tables if ranking else step_list(scene, at, revealed)
        panel(join(outcome, body, notes), "talk-steps", address.move_to, height="var(--beside-map)")


def _case_buttons(entries: list[Entry], at: int) -> None:
    st.text(f"Case {at + 1} of {len(entries)}")
    for name, to, shortcut in (("Previous case", at - 1, "Up"), ("Next case", at + 1, "Down")):
        there = 0 <= to < len(entries)
        case = (entries[to].id if there else None,)
        st.button(name, shortcut=shortcut, disabled=not there, on_click=address.open_case, args=case)
