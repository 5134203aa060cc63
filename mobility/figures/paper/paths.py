"""One user's day or week as a figure: the path as lived, and a panel for each method's."""

from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.transforms import Bbox

from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.explain.period import PredictedVisit, score_in_words
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.ground import NO_MAP, Point, arc, bounds_of, degrees, meridian_of
from mobility.figures.paper.map_panel import MapBox
from mobility.figures.paper.sheet import COLUMN, PAGE, SMALL, SOFT, Sheet, saved
from mobility.history import Timeline

PredictedPath = tuple[str, Sequence[PredictedVisit]]  # a method's label, and its answers
_GAP, _MARGIN = 6.0, 1.0
_HEIGHT = 0.9  # of a panel, as a share of its width
_KEY = (
    "Grey is the path as lived, and blue the path as predicted, each visit one step ahead from the real "
    "history. A dot is a right answer, and a cross a wrong one. The strip has the visits in order, with "
    "the right ones filled."
)


def path_figure(timeline: Timeline, predicted: Sequence[PredictedPath], form: str, title: str = "") -> bytes:
    """The figure as "pdf", "svg" or "png". `predicted` has the same visits under each method."""
    return saved(lambda: _draw(timeline, predicted, title), form, timeline.dataset.info.credit)


def _draw(timeline: Timeline, predicted: Sequence[PredictedPath], title: str) -> Sheet:
    visits, info = predicted[0][1], timeline.dataset.info
    lived = [visit.lived for visit in visits]
    at = _positions(timeline, {*lived, *(visit.predicted for _, each in predicted for visit in each)})
    for label, path in predicted:
        if all(visit.failure for visit in path):
            raise MobilityError(f"No visit has an answer from {label}. {path[0].failure}")
    if not at:
        raise MobilityError(NO_MAP)

    panels = [("As lived", ()), *predicted]
    across = len(panels) if len(panels) <= 4 else 3
    sheet = Sheet(COLUMN if len(panels) == 2 else PAGE)
    full = sheet.width - 2 * _MARGIN
    width = (full - _GAP * (across - 1)) / across
    view = bounds_of(list(at.values()))

    y = sheet.paragraph(_MARGIN, _MARGIN, title, full, 8, bold=True) if title else _MARGIN
    span = " to ".join(timeline.clock.label(visits[end].time) for end in (0, -1))
    about = f"One user's {counted(len(visits), 'visit')}, {span} · {dataset_label(info.name, info.synthetic)}"
    y = sheet.paragraph(_MARGIN, y, about, full, color=SOFT) + 3

    for first in range(0, len(panels), across):
        ends = []
        for column, (label, answers) in enumerate(panels[first : first + across]):
            box = Bbox.from_bounds(_MARGIN + column * (width + _GAP), y, width, _HEIGHT * width)
            _draw_panel(MapBox(sheet, box, view), at, lived, answers)
            letter = ascii_lowercase[first + column]
            end = sheet.paragraph(box.x0, box.y1 + 2, f"({letter}) {label}", width, bold=True)
            if answers:
                end = sheet.paragraph(box.x0, end, score_in_words(answers), width, SMALL)
            ends.append(end)
        y = max(ends) + _GAP
    sheet.cut_at(sheet.paragraph(_MARGIN, y - 3, _KEY, full, SMALL, color=SOFT) + _MARGIN)
    return sheet


def _positions(timeline: Timeline, places: set[int | None]) -> dict[int, Point]:
    """Where to draw each of the places that has coordinates."""
    known = timeline.whole().places
    located = [place for place in places if place is not None and not np.isnan(known.x[place])]
    points = np.c_[known.x[located], known.y[located]]
    return dict(zip(located, degrees(known.surface, points, meridian_of(points[:, 0])), strict=True))


def _draw_panel(
    panel: MapBox, at: dict[int, Point], lived: list[int], answers: Sequence[PredictedVisit]
) -> None:
    """Draw the path as lived, and over it a method's `answers`, if there are any."""
    sheet, box = panel.sheet, panel.box

    def route(places: Sequence[int | None], colour: str, width: float) -> None:
        moves = dict.fromkeys(pairwise(place for place in places if place in at))
        curves = [panel.flat(arc(at[start], at[end])) for start, end in moves if start != end]
        panel.add(LineCollection(curves, color=colour, lw=width, zorder=2))

    def marks(kind: str, places: Sequence[int | None], **style: object) -> None:
        sheet.marks(kind, panel.flat([at[place] for place in dict.fromkeys(places) if place in at]), **style)

    route(lived, palette.OWN, 0.5 if answers else 0.9)
    marks("own", lived)
    if not answers:
        panel.scale_bar(box.width / 3)
        return
    right = [visit.predicted for visit in answers if visit.predicted == visit.lived]
    wrong = [visit.predicted for visit in answers if visit.predicted != visit.lived]
    route([visit.predicted for visit in answers], palette.CANDIDATE, 0.9)
    marks("candidate", right, ms=4, zorder=7)
    marks("removed", wrong, ms=5, mec=palette.WRONG, mew=0.8)

    # A strip along the foot has a cell for each visit, which is filled if the answer is right.
    cell = (box.width - 8) / len(answers)
    for number, visit in enumerate(answers):
        fill = palette.CANDIDATE if visit.predicted == visit.lived else "white"
        sheet.box(box.x0 + 4 + number * cell, box.y1 - 7, cell, 4, facecolor=fill, edgecolor=SOFT, lw=0.2)
