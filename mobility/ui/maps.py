"""Every map is drawn here, so that none fetches street tiles before the user has agreed for its data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.datasets import tile_consent
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.figures.case_map import case_map
from mobility.figures.deck import Deck
from mobility.figures.frame import Frame, SceneLayout
from mobility.figures.ground import NO_MAP
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.widgets import OnClick, theme

MAP_WIDTH = 620  # what the camera assumes, since the server cannot know the window's width
_OFF = "tiles_off"


@dataclass(frozen=True)
class MapSubject:
    """The data that a map shows, for which the user agrees to street tiles or does not."""

    info: DatasetInfo
    fingerprint: str
    alike: Callable[[], Iterable[str]] = tuple  # other fingerprints that the same answer is for

    @classmethod
    def of(cls, dataset: Dataset) -> "MapSubject":
        return cls(dataset.info, dataset.fingerprint)


def follow_url() -> None:
    """Keep `tiles=off` in this tab's address from page to page. No link can turn tiles on."""
    if address.get(address.TILES) == "off":
        st.session_state[_OFF] = True
    elif st.session_state.get(_OFF):
        st.query_params[address.TILES] = "off"


def show_deck(
    subject: MapSubject,
    figure: Callable[[bool], Deck],
    *,
    key: str,
    height: int,
    alt: str,
    on_pick: Callable[[int], None] | None = None,
) -> None:
    """Draw a map, with its button for street tiles.

    `figure` is told whether it has tiles. `on_pick` gets the `n` of the row that was clicked.
    """
    has_streets = subject.info.has_street_map
    tiles = has_streets and not st.session_state.get(_OFF) and tile_consent.allows(subject.fingerprint)
    # With tiles, a map has its own key and its own box, so the browser never reuses it, or its camera,
    # for data that may have none.
    chart = f"{key}-tiled" if tiles else key

    def selected() -> None:
        for rows in st.session_state[chart]["selection"]["objects"].values():
            if on_pick and rows:
                on_pick(int(rows[0]["n"]))

    drawn = figure(tiles)
    if not any(layer.data for layer in drawn.layers):
        with st.container(height=height, vertical_alignment="center", horizontal_alignment="center"):
            st.caption(NO_MAP, width="content")
        return
    with st.container(gap=None):
        on_select: Any = selected if on_pick else "ignore"
        box = st.container() if tiles else st
        box.pydeck_chart(drawn, height=height, key=chart, on_select=on_select, alt=alt)
        if has_streets:
            _streets_button(subject, tiles, key)


def _streets_button(subject: MapSubject, tiles: bool, key: str) -> None:
    def answered() -> None:
        try:
            tile_consent.answer((subject.fingerprint, *subject.alike()), not tiles)
            st.session_state[_OFF] = False
        except MobilityError as error:
            st.toast(markdown(str(error)), duration="long")
            st.session_state[_OFF] = True
        address.go(tiles=None)

    with st.container(
        key=f"map-question-{key}", horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False
    ):
        # The key ties a click to the data and the words that were on screen.
        button = f"streets-{key}-{subject.fingerprint}-{tiles}"
        label = "Hide streets" if tiles else "Show streets"
        st.button(label, key=button, on_click=answered, type="tertiary", size="small")
        if not tiles:
            st.caption("This tells CARTO, the tile server, where the data lies.", wrap=False)


def draw_map(
    layout: SceneLayout,
    subject: MapSubject,
    position: int,
    key: str,
    show_truth: bool,
    height: int,
    *,
    on_place: OnClick = None,
    picked: int | None = None,
    handles: bool = False,
) -> Frame:
    """Draw a step of a case. The key never changes, so the camera holds between steps."""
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
