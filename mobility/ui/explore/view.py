"""What Explore's tabs are given."""

from dataclasses import dataclass

import streamlit as st

from mobility.case import Case
from mobility.cases.scene import Scene
from mobility.figures.frame import Stage
from mobility.llm import Model
from mobility.ui.explore.address import Address
from mobility.ui.explore.runs import Shown


@dataclass(frozen=True)
class View:
    address: Address
    original: Shown
    shown: Shown  # the original, or the fork on display
    stage: Stage
    position: int
    picked: int | None
    show_truth: bool
    model: Model | None  # the header's choice

    @property
    def scene(self) -> Scene:
        return self.stage.scene

    @property
    def case(self) -> Case:
        play, query = self.shown.play, self.address.target.query
        return Case(query, play.history(self.address.finder.timeline, query), play.recipe.settings)


def pick(place: int) -> None:
    """Mark a place on the map and in the tables, and open a tab that shows it."""
    st.session_state.picked = place
    if st.session_state.get("details") != "Why not this place?":
        st.session_state.details = "Ranking"
