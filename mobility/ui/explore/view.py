"""What Explore's tabs are given."""

from dataclasses import dataclass

import streamlit as st

from mobility.explain.scene import Scene
from mobility.figures.frame import SceneLayout
from mobility.history.case import Case
from mobility.llm import Model
from mobility.ui.explore.address import Address
from mobility.ui.explore.traces import LiveTrace


@dataclass(frozen=True)
class View:
    address: Address
    original: LiveTrace
    shown: LiveTrace  # the original, or the fork on display
    layout: SceneLayout
    position: int
    picked: int | None
    show_truth: bool
    model: Model | None  # the header's choice

    @property
    def scene(self) -> Scene:
        return self.layout.scene

    @property
    def case(self) -> Case:
        context, query = self.shown.context, self.address.target.query
        return Case(query, context.history(self.address.finder.timeline, query), context.config.settings)


def pick(place: int) -> None:
    """Mark a place on the map and in the tables, and open a tab that shows it."""
    st.session_state.picked = place
    if st.session_state.get("details") != "Why not this place?":
        st.session_state.details = "Ranking"
