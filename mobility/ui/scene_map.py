"""A scene's map, on any page."""

from mobility.figures.case_map import case_map
from mobility.figures.frame import Frame, SceneLayout
from mobility.ui.panel import OnClick
from mobility.ui.street_map import MapSubject, show_deck
from mobility.ui.widgets import theme

MAP_WIDTH = 620  # what the camera assumes, since the server cannot know the window's width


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
