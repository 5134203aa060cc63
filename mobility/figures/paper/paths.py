"""One user's day or week as a figure: the path as lived, and a panel for each method's."""

import math
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase

import numpy as np

from mobility.core.arrays import Floats
from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.explain.period import PredictedVisit, score_in_words
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.ground import NO_MAP, Point, Projection, arc, bounds_of, degrees, meridian_of
from mobility.figures.paper.sheet import COLUMN, INK, PAGE, SMALL, SOFT, Sheet, saved
from mobility.history import Timeline

PredictedPath = tuple[str, Sequence[PredictedVisit]]  # a method's label, and its answers
_GAP, _MARGIN = 6.0, 1.0
_HEIGHT = 0.9  # of a panel, as a share of its width
_LIVED = "#8a8f98"
_KEY = (
    "Grey is the path as lived, and blue the path as predicted, each visit one step ahead from the real "
    "history. A dot is a right answer, and a cross a wrong one. The strip has the visits in order, with "
    "the right ones filled."
)


def path_figure(timeline: Timeline, predicted: Sequence[PredictedPath], form: str, title: str = "") -> bytes:
    """The figure as "pdf", "svg" or "png". `predicted` has the same visits under each method."""
    return saved(lambda: draw_paths(timeline, predicted, title), form, timeline.dataset.info.credit)


def draw_paths(timeline: Timeline, predicted: Sequence[PredictedPath], title: str = "") -> Sheet:
    visits, info = predicted[0][1], timeline.dataset.info
    lived = [visit.lived for visit in visits]
    at = _positions(timeline, {*lived, *(visit.predicted for _, each in predicted for visit in each)})
    for label, path in predicted:
        if all(visit.failure for visit in path):
            raise MobilityError(f"No visit has an answer from {label}. {path[0].failure}")
    if not at:
        raise MobilityError(NO_MAP)

    panels = len(predicted) + 1
    across = panels if panels <= 4 else 3
    sheet = Sheet(COLUMN if panels == 2 else PAGE)
    full = sheet.width - 2 * _MARGIN
    width = (full - _GAP * (across - 1)) / across
    projection = Projection(bounds_of(list(at.values())), width, _HEIGHT * width)

    y = sheet.paragraph(_MARGIN, _MARGIN, title, full, 8, bold=True) if title else _MARGIN
    span = " to ".join(timeline.clock.label(visits[end].time) for end in (0, -1))
    about = f"One user's {counted(len(visits), 'visit')}, {span} · {dataset_label(info.name, info.synthetic)}"
    y = sheet.paragraph(_MARGIN, y, about, full, color=SOFT) + 3

    labels = ["As lived", *(label for label, _ in predicted)]
    for row in range(math.ceil(panels / across)):
        ends = []
        for number in range(row * across, min((row + 1) * across, panels)):
            x, label = _MARGIN + number % across * (width + _GAP), labels[number]
            panel = _Panel(sheet, projection, at, x, y, width)
            answers = predicted[number - 1][1] if number else None
            panel.draw(lived, answers)
            end = sheet.paragraph(
                x, y + _HEIGHT * width + 2, f"({ascii_lowercase[number]}) {label}", width, bold=True
            )
            ends.append(sheet.paragraph(x, end, score_in_words(answers), width, SMALL) if answers else end)
        y = max(ends) + _GAP
    sheet.cut_at(sheet.paragraph(_MARGIN, y - 3, _KEY, full, SMALL, color=SOFT) + _MARGIN)
    return sheet


def _positions(timeline: Timeline, places: set[int | None]) -> dict[int, Point]:
    """Where to draw each of the places that has coordinates."""
    known = timeline.whole().places
    located = [place for place in places if place is not None and not np.isnan(known.x[place])]
    points = np.c_[known.x[located], known.y[located]]
    return dict(zip(located, degrees(known.surface, points, meridian_of(points[:, 0])), strict=True))


class _Panel:
    """One small map. All of a figure's have the same view."""

    def __init__(
        self, sheet: Sheet, projection: Projection, at: dict[int, Point], x: float, y: float, width: float
    ) -> None:
        self._sheet, self._projection, self._at = sheet, projection, at
        self._corner, self._width = np.array([x, y]), width
        self._border = sheet.box(x, y, width, _HEIGHT * width, facecolor="#faf9f6", edgecolor=SOFT, lw=0.5)

    def draw(self, lived: list[int], answers: Sequence[PredictedVisit] | None) -> None:
        self._route(lived, _LIVED, 0.5 if answers else 0.9)
        self._marks("own", lived)
        if answers is None:
            self._scale_bar()
            return
        given = [visit.predicted for visit in answers if visit.predicted is not None]
        self._route(given, palette.CANDIDATE, 0.9)
        self._marks(
            "candidate", [visit.lived for visit in answers if visit.lived == visit.predicted], ms=4, zorder=7
        )
        wrong = [visit.predicted for visit in answers if visit.lived != visit.predicted]
        self._marks("removed", wrong, ms=5, mec=palette.WRONG, mew=0.8)
        self._in_order(answers)

    def _in_order(self, answers: Sequence[PredictedVisit]) -> None:
        """A strip along the foot, with a cell for each visit, which is filled if it is right."""
        step, y = (self._width - 8) / len(answers), self._corner[1] + _HEIGHT * self._width - 7
        for number, visit in enumerate(answers):
            fill = palette.CANDIDATE if visit.lived == visit.predicted else "white"
            self._sheet.box(
                self._corner[0] + 4 + number * step, y, step, 4, facecolor=fill, edgecolor=SOFT, lw=0.2
            )

    def _flat(self, points: Sequence[Point]) -> Floats:
        return self._projection(points) + self._corner

    def _route(self, places: list[int], colour: str, width: float) -> None:
        for start, end in dict.fromkeys(pairwise(place for place in places if place in self._at)):
            if start != end:
                curve = self._flat(arc(self._at[start], self._at[end]))
                self._sheet.line(curve, colour, width, clip_path=self._border)

    def _marks(self, kind: str, places: Sequence[int | None], **style: object) -> None:
        self._sheet.marks(
            kind, self._flat([self._at[it] for it in dict.fromkeys(places) if it in self._at]), **style
        )

    def _scale_bar(self) -> None:
        length, label = self._projection.scale_bar(self._width / 3)
        x, y = self._corner[0] + 5, self._corner[1] + _HEIGHT * self._width - 5
        self._sheet.line([(x, y - 2.5), (x, y), (x + length, y), (x + length, y - 2.5)], INK, 0.7)
        self._sheet.text(x + length + 3, y - 1.2, label, SMALL)
