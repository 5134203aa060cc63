"""A case as a figure for a paper: map, funnel and ranking, at their printed size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.transforms import Bbox

from mobility.core.wording import one_line
from mobility.explain.scene import CANDIDATES_DRAWN, Scene, ShownPlace
from mobility.figures import palette
from mobility.figures.caption import disclosure, whereabouts
from mobility.figures.frame import TOP, SceneLayout
from mobility.figures.paper.map_panel import BACKING, CaseMap
from mobility.figures.paper.sheet import COLUMN, INK, LINE, PAGE, RULE, SMALL, SOFT, Sheet, saved
from mobility.figures.paper.streets import TileServer
from mobility.figures.step_panel import NO_TRUTH, funnel_share
from mobility.tracing.events import Answered, Ranked
from mobility.tracing.steps import Step

MARGIN, GAP = 1.0, 5.0
LONGEST_REASON = 700
ROW = 10.4
NAME_LINE = 7.6
LONGEST_NAME = 150
MOST_LEVELS = 12
MOST_RANK_COLUMNS = 7


@dataclass(frozen=True)
class CaseFigure:
    """What a case's figure shows.

    Attributes:
        reason: Print the reason that the model gave for its last decision.
        beside: Another method on the same case, whose answer goes on the map, with its ranking below.
        wide: Make it two columns wide.
        streets: Draw the map on street tiles.
    """

    scene: Scene
    title: str = ""
    reason: bool = False
    beside: Scene | None = None
    wide: bool = False
    streets: bool = False

    def file(self, form: str) -> bytes:
        """The figure as "pdf", "svg" or "png"."""
        return saved(lambda: self.draw(fonts_embedded=form != "svg"), form, self.scene.dataset.credit)

    def draw(self, *, fonts_embedded: bool = True) -> Sheet:
        """Draw the figure. Each part is given the height at which to start, and returns where it ends."""
        sheet = Sheet(PAGE if self.wide else COLUMN)
        full, column = sheet.width - 2 * MARGIN, COLUMN - 2 * MARGIN
        top = self._heading(sheet, full)
        if self.wide:
            y = self._tables(sheet, sheet.width - MARGIN - column, top - 1, column)
            y = max(y, self._map(sheet, top, full - column - 12, max(y - top - 21, 150)))
        else:
            y = self._tables(sheet, MARGIN, self._map(sheet, top, column, 165) + GAP, column)
        if self.reason and (step := self.scene.last_reasoned_step):
            words = one_line(self.scene.reason_in_words(step), LONGEST_REASON)
            y = sheet.paragraph(MARGIN, y + 3, f"The model's reason, at {step.title}: {words}", full)
        note = self._footnote()
        if sheet.undrawable and fonts_embedded:
            note += " Boxes stand for characters that no installed font has: install one, or export SVG."
        sheet.cut_at(sheet.paragraph(MARGIN, y + 3, note, full, SMALL, color=SOFT) + MARGIN)
        return sheet

    def _heading(self, sheet: Sheet, width: float) -> float:
        scene = self.scene
        y = sheet.paragraph(MARGIN, MARGIN, self.title or scene.decider, width, 8, bold=True)
        if self.title:
            y = sheet.paragraph(MARGIN, y, scene.decider, width)
        y = sheet.paragraph(MARGIN, y, whereabouts(scene), width, color=SOFT)
        return sheet.paragraph(MARGIN, y, scene.verdict.sentence if scene.verdict else NO_TRUTH, width) + 3

    def _map(self, sheet: Sheet, top: float, width: float, height: float) -> float:
        rival = None
        if self.beside and self.beside.trace.ranking:
            rival = SceneLayout(self.beside).at.get(self.beside.trace.ranking[0])
        panel = CaseMap(sheet, Bbox.from_bounds(MARGIN, top, width, height), SceneLayout(self.scene), rival)
        panel.draw(TileServer.chosen() if self.streets else None)
        sheet.box(MARGIN + 0.3, top + 0.3, 14.5, 11, **BACKING)
        sheet.text(MARGIN + 3, top + 5.8, "(a)", bold=True)
        return panel.legend()

    def _tables(self, sheet: Sheet, x: float, y: float, width: float) -> float:
        y = _funnel(sheet, self.scene, x, y, width)
        y = _ranking(sheet, self.scene, title="(c) Ranking", x=x, y=y + GAP, width=width)
        if other := self.beside:
            y = _ranking(sheet, scene=other, title="(d) Second method", x=x, y=y + GAP, width=width)
            outcome = other.verdict.sentence if other.verdict else ""
            y = sheet.paragraph(x, y + 1, f"{other.decider}. {outcome}", width, SMALL)
        return y

    def _footnote(self) -> str:
        note = f"km: from the last place. Visits: the user's own, before this time. {disclosure(self.scene)}"
        if any(len(step.candidates or ()) > CANDIDATES_DRAWN for step in self.scene.steps):
            note += f" The map draws the first {CANDIDATES_DRAWN} candidates of a step."
        return note


def _funnel(sheet: Sheet, scene: Scene, x: float, y: float, width: float) -> float:
    """Draw a bar for each step's candidates, with the truth's rank beside it."""
    levels, right = _levels(scene), x + width
    whole = levels[0].candidates
    name_width = min(max(70, *(sheet.measure(step.title[:60], bold=True) + 3 for step in scene.steps)), 110)
    bars, longest = x + 10 + name_width, width - name_width - 74
    columns = {} if scene.truth is None else {right: "Truth's rank"}
    y = _table_head(sheet, x, y, width, title="(b) Candidates left", columns=columns)
    sheet.text(bars, y - 6.5, "log scale", SMALL, color=SOFT)

    for level in levels:
        middle, length = y + LINE / 2, longest * funnel_share(level.candidates, whole)
        fill = palette.CANDIDATE if level.changed else "white"
        sheet.text(x + 7, middle, level.number, SMALL, ha="right", color=SOFT)
        sheet.text(x + 10, middle, level.name, bold=level.blamed, room=name_width - 2)
        sheet.box(bars, middle - 2.6, length, 5.2, facecolor=fill, edgecolor=palette.CANDIDATE, lw=0.5)
        sheet.text(bars + length + 3, middle, f"{level.candidates:,}", SMALL)
        colour = SOFT if level.truth_rank == "–" else INK
        wide = sheet.text(right, middle, level.truth_rank, bold=level.blamed, ha="right", color=colour)
        if level.truth_rank == "in" or level.truth_rank.isdecimal():
            sheet.marks("truth", [(right - max(wide, 9) - 6, middle)], ms=6.5, mew=0.3)
        y += LINE
    if all(level.changed for level in levels):
        return y

    key, middle = bars, y + LINE / 2
    for fill, words in ((palette.CANDIDATE, "Count changed"), ("white", "Unchanged")):
        sheet.box(key, middle - 2.1, 8, 4.2, facecolor=fill, edgecolor=palette.CANDIDATE, lw=0.5)
        key += 17 + sheet.text(key + 10.5, middle, words, SMALL, color=SOFT)
    return y + LINE


class _Level(NamedTuple):
    """A row of the funnel."""

    number: str
    name: str
    candidates: int
    truth_rank: str
    changed: bool = True
    blamed: bool = False


def _levels(scene: Scene) -> list[_Level]:
    """The funnel's rows. Of a long trace, it leaves out first the steps that changed no count."""
    steps, truth, outcome = scene.steps, scene.truth, scene.verdict
    blamed = outcome.step if outcome and outcome.kind not in ("right", "ranked_low", "not_shown") else None
    by_interest = sorted(
        range(len(steps)), key=lambda at: (at != blamed, steps[at].after == steps[at].before, -at)
    )
    still_in = truth is not None and truth < steps[0].before
    rank = "" if truth is None else "in" if still_in else "unseen"
    levels = [_Level("", "All places", steps[0].before, rank)]
    for at in sorted(by_interest[:MOST_LEVELS]):
        step = steps[at]
        if truth is not None:
            rank = str(step.rank_of(truth) or "in") if step.holds(truth) else "lost" if still_in else "–"
            still_in = step.holds(truth)
        changed = step.after != step.before
        levels.append(_Level(str(at + 1), step.title, step.after, rank, changed, blamed=at == blamed))
    return levels


def _ranking(sheet: Sheet, scene: Scene, title: str, x: float, y: float, width: float) -> float:
    """Draw a table of the top five and the truth. On its left, lines follow their ranks through the steps."""
    answer, truth, right = scene.trace.ranking, scene.truth, x + width
    listed = [place for place in dict.fromkeys((*answer[:TOP], truth)) if place is not None]
    score_name, scores = _scores(scene)
    if scores:
        widest = max(20, *(sheet.measure(scores.get(place, "")) for place in listed))
        columns = {right - widest - 30: "km", right - widest - 8: "Visits", right: score_name}
    else:
        columns = {right - 22: "km", right: "Visits"}
    y = _table_head(sheet, x, y, width, title, columns) + 1

    ordered = [(at, step) for at, step in enumerate(scene.steps) if step.candidates][-MOST_RANK_COLUMNS:]
    badges = x + 5 if len(ordered) < 2 else x + 27.5 + min(13 * (len(ordered) - 1), 44)
    decimals = 1 if any(scene.places[place].km >= 1 for place in listed) else 2
    rows = []  # the middle of each row's first line
    for place in listed:
        shown, middle = scene.places[place], y + ROW / 2
        rank = answer.index(place) + 1 if place in answer else None
        if rank and rank <= TOP:
            sheet.badge(badges, middle, rank)
        else:
            sheet.text(badges, middle, str(rank or "–"), SMALL, ha="center", bold=True)
        km = "–" if math.isnan(shown.km) else f"{shown.km:.{decimals}f}"
        for edge, cell in zip(columns, (km, f"{shown.visits:,}", scores.get(place, "")), strict=False):
            sheet.text(edge, middle, cell, ha="right")
        rows.append(middle)
        y = _place_name(sheet, shown, badges + 8, min(columns) - 20, middle, is_truth=place == truth)

    if len(ordered) < 2:
        return y
    rows += [y + ROW * (0.5 + extra) for extra in range(TOP + 1)]  # the chart's rows go on past a short list
    return max(y, _rank_lines(sheet, scene, listed, ordered, x, right=badges - 8.5, rows=rows))


def _place_name(
    sheet: Sheet, place: ShownPlace, left: float, right: float, y: float, *, is_truth: bool
) -> float:
    """Write a place's name from the line at `y`, and then as much of its kind as fits."""
    if is_truth:
        sheet.marks("truth", [(left + 3.5, y)], ms=8, mew=0.35)
        left += 9
    for line in sheet.wrapped(place.label[:LONGEST_NAME], right - left, bold=is_truth):
        end = left + sheet.text(left, y, line, bold=is_truth) + 4
        y += NAME_LINE
    for kind in (place.kind, place.kind.partition(" · ")[0]):
        if sheet.measure(kind[:100], SMALL) <= right - end:
            sheet.text(end, y - NAME_LINE, kind, SMALL, color=SOFT)
            break
    return y - NAME_LINE + ROW / 2


def _rank_lines(
    sheet: Sheet,
    scene: Scene,
    listed: list[int],
    ordered: list[tuple[int, Step]],
    x: float,
    right: float,
    rows: list[float],
) -> float:
    """Draw a line for each listed place through the `ordered` steps. The sixth row is any lower rank."""
    stops = np.linspace(x + 19, right, len(ordered)).tolist()
    foot = rows[TOP] + 8.5
    for name, middle in (("1", rows[0]), ("5", rows[TOP - 1]), (">5", rows[TOP]), ("Step", foot)):
        sheet.text(x + 13, middle, name, SMALL, ha="right", color=SOFT)
    for stop, (at, _) in zip(stops, ordered, strict=True):
        sheet.line([(stop, rows[0] - 2), (stop, rows[TOP] + 3)], RULE, 0.35, zorder=1)
        sheet.text(stop, foot, str(at + 1), SMALL, ha="center", color=SOFT)
    for place in reversed(listed):
        ranks = [(stop, step.rank_of(place)) for stop, (_, step) in zip(stops, ordered, strict=True)]
        points = [(stop, rows[min(rank, TOP + 1) - 1]) for stop, rank in ranks if rank]
        if points and place == scene.truth:
            sheet.line(points, palette.TRUTH, 1.5, zorder=4)
            sheet.marks("truth", points, ms=5.5, mew=0.3)
        elif points:
            sheet.line(points, palette.ANSWER if place == listed[0] else "#7fa9d6", 0.7, marker="o", ms=1.6)
    return foot + 4


def _scores(scene: Scene) -> tuple[str, dict[int, str]]:
    """A column's heading, and each place's probability or score. Both are empty if no step gave any."""
    answer, top = scene.trace.first(Answered), scene.trace.ranking[:TOP]
    if answer and answer.probabilities:
        chances = _distinct([100 * chance for chance in answer.probabilities])
        return "Prob.", {place: f"{chance}%" for place, chance in zip(answer.ranking, chances, strict=False)}
    same = [ranked for ranked in scene.trace.all(Ranked) if ranked.scores and ranked.ranking[:TOP] == top]
    if not same or not any(same[-1].scores):
        return "", {}
    return "Score", dict(zip(same[-1].ranking, _distinct(same[-1].scores), strict=False))


def _distinct(values: Sequence[float]) -> list[str]:
    """Numbers as text, with enough decimals to tell the top five apart. Only zero reads as zero."""
    top = set(values[:TOP])
    fewest = 0 if max(map(abs, top)) >= 10 or all(value == round(value) for value in top) else 2
    for decimals in range(fewest, 5):
        if len({round(value, decimals) for value in top} - {0}) == len(top - {0}):
            break
    return [
        f"{value:.{decimals}f}" if not value or 10**-decimals <= abs(value) < 1e6 else f"{value:.2g}"
        for value in values
    ]


def _table_head(
    sheet: Sheet, x: float, y: float, width: float, title: str, columns: dict[float, str]
) -> float:
    """Draw a title over a rule. `columns` has each column's name, by its right edge."""
    sheet.text(x, y + 4.5, title, bold=True)
    for stop, name in columns.items():
        sheet.text(stop, y + 4.8, name, SMALL, ha="right", color=SOFT)
    sheet.line([(x, y + 9.8), (x + width, y + 9.8)], SOFT, 0.4)
    return y + 11.3
