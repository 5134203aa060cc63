"""A case as a figure for a paper: map, funnel and ranking, at their printed size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from mobility.core.wording import one_line
from mobility.explain.scene import CANDIDATES_DRAWN, Scene
from mobility.figures import palette
from mobility.figures.caption import disclosure, whereabouts
from mobility.figures.frame import TOP, SceneLayout
from mobility.figures.paper.map_panel import MapPanel
from mobility.figures.paper.sheet import COLUMN, INK, LINE, PAGE, RULE, SMALL, SOFT, Sheet, saved
from mobility.figures.paper.streets import TileServer
from mobility.figures.step_panel import NO_TRUTH
from mobility.tracing.events import Answered, Ranked
from mobility.tracing.steps import Step

MARGIN, GAP = 1.0, 5.0
LONGEST_REASON = 700
ROW = 10.4
NAME_LINE = 7.6
MOST_NAME_LINES = 3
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
        panel = MapPanel(sheet, SceneLayout(self.scene), (MARGIN, top), (width, height), rival)
        panel.draw(TileServer.chosen() if self.streets else None)
        sheet.box(MARGIN + 0.3, top + 0.3, 14.5, 11, facecolor="white", alpha=0.85, lw=0, zorder=6.8)
        sheet.text(MARGIN + 3, top + 5.8, "(a)", bold=True)
        return panel.legend(top + height + 3)

    def _tables(self, sheet: Sheet, x: float, y: float, width: float) -> float:
        y = _ranking(
            sheet, self.scene, "(c) Ranking", x, _funnel(sheet, self.scene, x, y, width) + GAP, width
        )
        if other := self.beside:
            y = _ranking(sheet, other, "(d) Second method", x, y + GAP, width)
            outcome = other.verdict.sentence if other.verdict else ""
            y = sheet.paragraph(x, y + 1, f"{other.decider}. {outcome}", width, SMALL)
        return y

    def _footnote(self) -> str:
        note = f"km: from the last place. Visits: the user's own, before this time. {disclosure(self.scene)}"
        if any(len(step.candidates or ()) > CANDIDATES_DRAWN for step in self.scene.steps):
            note += f" The map draws the first {CANDIDATES_DRAWN} candidates of a step."
        return note


def _funnel(sheet: Sheet, scene: Scene, x: float, y: float, width: float) -> float:
    """Draw a bar for each step, with the truth's rank beside it. Returns where it ends."""
    steps, truth, right = scene.steps, scene.truth, x + width
    whole = steps[0].before
    outcome = scene.verdict
    blamed = outcome.step if outcome and outcome.kind not in ("right", "ranked_low", "not_shown") else None
    names = min(max(70, *(sheet.measure(step.title[:60], bold=True) + 3 for step in steps)), 110)
    bars, longest = x + 10 + names, width - names - 74
    y = _heading(sheet, x, y, width, "(b) Candidates left", {} if truth is None else {right: "Truth's rank"})
    sheet.text(bars, y - 6.5, "log scale", SMALL, color=SOFT)

    def level(name: str, count: int, filled: bool, truth_rank: str, bold: bool = False) -> None:
        nonlocal y
        middle, length = y + LINE / 2, longest * math.log1p(count) / math.log1p(max(whole, count, 1))
        sheet.text(x + 10, middle, name, bold=bold, room=names - 2)
        fill = palette.CANDIDATE if filled else "white"
        sheet.box(bars, middle - 2.6, length, 5.2, facecolor=fill, edgecolor=palette.CANDIDATE, lw=0.5)
        sheet.text(bars + length + 3, middle, f"{count:,}", SMALL)
        wide = sheet.text(
            right, middle, truth_rank, bold=bold, ha="right", color=SOFT if truth_rank == "–" else INK
        )
        if truth_rank not in ("", "–", "lost", "unseen"):
            sheet.marks("truth", [(right - max(wide, 9) - 6, middle)], ms=6.5, mew=0.3)
        y += LINE

    still_in = truth is not None and truth < whole
    level("All places", whole, True, "" if truth is None else "in" if still_in else "unseen")
    # A model can call tools many times. Those calls that change least are left out first.
    telling = sorted(
        range(len(steps)), key=lambda at: (at != blamed, steps[at].after == steps[at].before, -at)
    )
    for at in sorted(telling[:MOST_LEVELS]):
        step, truth_rank = steps[at], ""
        if truth is not None:
            truth_rank = (
                str(step.rank_of(truth) or "in") if step.holds(truth) else "lost" if still_in else "–"
            )
            still_in = step.holds(truth)
        sheet.text(x + 7, y + LINE / 2, str(at + 1), SMALL, ha="right", color=SOFT)
        level(step.title, step.after, step.after != step.before, truth_rank, at == blamed)
    if all(steps[at].after != steps[at].before for at in telling[:MOST_LEVELS]):
        return y
    key, middle = bars, y + LINE / 2
    for fill, words in ((palette.CANDIDATE, "Count changed"), ("white", "Unchanged")):
        sheet.box(key, middle - 2.1, 8, 4.2, facecolor=fill, edgecolor=palette.CANDIDATE, lw=0.5)
        key += 17 + sheet.text(key + 10.5, middle, words, SMALL, color=SOFT)
    return y + LINE


def _ranking(sheet: Sheet, scene: Scene, title: str, x: float, y: float, width: float) -> float:
    """The top five and the truth. On the left, a line for each follows its rank through the steps."""
    answer, truth, right = scene.trace.ranking, scene.truth, x + width
    listed = list(dict.fromkeys((*answer[:TOP], *(() if truth is None else (truth,)))))
    measure, figures = _figures(scene)
    widest = max([20, *(sheet.measure(figure) for place, figure in figures.items() if place in listed)])
    stops = (right - widest - 30, right - widest - 8) if figures else (right - 22, right)
    columns = dict(zip(stops, ("km", "Visits"), strict=True)) | ({right: measure} if figures else {})
    y = _heading(sheet, x, y, width, title, columns) + 1
    decimals = 2 if not any(scene.places[place].km >= 1 for place in listed) else 1
    ordered = [(at, step) for at, step in enumerate(scene.steps) if step.candidates][-MOST_RANK_COLUMNS:]
    badges = x + 5 if len(ordered) < 2 else x + 27.5 + min(13 * (len(ordered) - 1), 44)
    starts, end = {place: badges + (17 if place == truth else 8) for place in listed}, stops[0] - 20
    names = {p: sheet.wrapped(scene.name(p)[:LONGEST_NAME], end - starts[p], bold=p == truth) for p in listed}
    heights = [ROW + NAME_LINE * (min(len(names[place]), MOST_NAME_LINES) - 1) for place in listed]
    rows = list(accumulate([*heights, *[ROW] * TOP], initial=y + ROW / 2))
    bottom = _rank_lines(sheet, scene, listed, ordered, x, badges - 8.5, rows) if len(ordered) > 1 else 0
    cut_short = []
    for place, middle in zip(listed, rows, strict=False):
        shown, rank = scene.places[place], answer.index(place) + 1 if place in answer else None
        if rank and rank <= TOP:
            sheet.badge(badges, middle, rank)
        else:
            sheet.text(badges, middle, str(rank or "–"), SMALL, ha="center", bold=True)
        start, bold = starts[place], place == truth
        if bold:
            sheet.marks("truth", [(start - 5.5, middle)], ms=8, mew=0.35)
        lines = names[place][: MOST_NAME_LINES - 1]
        lines += [" ".join(rest)] if (rest := names[place][MOST_NAME_LINES - 1 :]) else []
        if any(sheet.measure(line, bold=bold) > end - start for line in lines):
            cut_short.append(f"{rank or 'Truth'}: {shown.label[:LONGEST_NAME]}")
        for row, line in enumerate(lines):
            after = start + sheet.text(start, middle + NAME_LINE * row, line, bold=bold, room=end - start) + 4
        kinds = (shown.kind, shown.kind.partition(" · ")[0], "")
        kind = next((kind for kind in kinds if sheet.measure(kind[:100], SMALL) <= end - after), "")
        sheet.text(after, middle + NAME_LINE * (len(lines) - 1), kind, SMALL, color=SOFT)
        km = "–" if math.isnan(shown.km) else f"{shown.km:.{decimals}f}"
        cells = (km, f"{shown.visits:,}", figures.get(place, ""))
        for stop, cell in zip(columns, cells, strict=False):
            sheet.text(stop, middle, cell, ha="right")
    y = max(bottom, y + sum(heights))
    for name in cut_short:
        y = sheet.paragraph(x, y, name, width, SMALL)
    return y


def _rank_lines(
    sheet: Sheet,
    scene: Scene,
    listed: list[int],
    ordered: list[tuple[int, Step]],
    x: float,
    right: float,
    rows: list[float],
) -> float:
    """Returns where the chart ends. Row six is any lower rank."""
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


def _figures(scene: Scene) -> tuple[str, dict[int, str]]:
    """The numbers behind the final order, if a step gave any."""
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
    enough = (n for n in range(fewest, 4) if len({round(value, n) for value in top} - {0}) == len(top - {0}))
    decimals = next(enough, 4)
    return [
        f"{value:.{decimals}f}" if not value or 10**-decimals <= abs(value) < 1e6 else f"{value:.2g}"
        for value in values
    ]


def _heading(sheet: Sheet, x: float, y: float, width: float, title: str, columns: dict[float, str]) -> float:
    sheet.text(x, y + 4.5, title, bold=True)
    for stop, name in columns.items():
        sheet.text(stop, y + 4.8, name, SMALL, ha="right", color=SOFT)
    sheet.line([(x, y + 9.8), (x + width, y + 9.8)], SOFT, 0.4)
    return y + 11.3
