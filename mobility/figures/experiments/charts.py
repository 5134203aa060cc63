"""A results table as a figure for a paper. Shape tells series apart, even in greyscale."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from matplotlib.ticker import MaxNLocator

from mobility.evaluation.experiments.results import TITLES
from mobility.evaluation.experiments.tables import NO_VERDICT, Result, ResultColumn, ResultTable
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.paper.sheet import COLUMN, PAGE, RULE, SMALL, SOFT, Sheet

Point = tuple[float, float]

# Lengths are in points.
_ROW_HEIGHT = 11.0
_PANEL_GAP = 26.0
_TICK_ROOM = 22.0
_SCATTER_HEIGHT = 140.0
_LABELS_SHARE = 0.45  # of a figure's width, at most
# The directions in which to try a point's label. Straight up or down would lie on its bar.
_LABEL_ANGLES = [math.radians(degrees) for degrees in (0, 180, 30, 150, 210, 330, 60, 120, 240, 300)]
_SERIES: tuple[dict[str, Any], ...] = (
    {"marker": "o", "color": palette.CANDIDATE, "ms": 3.2, "mew": 0},
    {"marker": "s", "color": palette.TRUTH, "ms": 3.2, "mew": 0},
)


class _Scale:
    """Places values along a line. It always holds zero, so that no gap looks larger than it is."""

    def __init__(
        self, values: Sequence[float], start: float, length: float, room: float = _TICK_ROOM
    ) -> None:
        low, high = min((0.0, *values)), max((0.0, *values))
        locator = MaxNLocator(min(max(int(abs(length) / room), 2), 5), steps=[1, 2, 2.5, 5, 10])
        self.ticks: list[float] = list(locator.tick_values(low, high if high > low else 1))
        self._start, self._length = start, length

    def __call__(self, value: float) -> float:
        return self._start + self._length * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def chart_of(table: ResultTable, synthetic: set[str]) -> Sheet:
    """The figure, with a panel for each dataset. `synthetic` has the labels of the simulated ones."""
    datasets = list(dict.fromkeys(column.group for column in table.columns))
    sheet, y = Sheet(COLUMN if len(datasets) == 1 else PAGE), 0.0
    is_cost = table.name == "cost"
    across = min(len(datasets), 2 if is_cost else 3)
    for start in range(0, len(datasets), across):
        titles = {name: dataset_label(name, name in synthetic) for name in datasets[start : start + across]}
        y = (_scatter_plots if is_cost else _dot_plots)(sheet, table, titles, across, y)
    if is_cost:
        y = _numbered_key(sheet, [row.short_label for row in table.rows], y)
    note = "Bars are 95% intervals."
    if any(result.mark == NO_VERDICT for result in table.results()):
        note += f" {NO_VERDICT} has no verdict."
    sheet.cut_at(sheet.paragraph(1, y, note, sheet.width - 2, SMALL, color=SOFT) + 1)
    return sheet


def _dot_plots(sheet: Sheet, table: ResultTable, titles: dict[str, str], across: int, top: float) -> float:
    """Draw the rows' labels, and beside them a panel for each of `titles`. Returns where they end."""
    longest = max(sheet.measure(row.short_label, bold=True) for row in table.rows)
    left = min(longest + 12, _LABELS_SHARE * sheet.width)
    width = (sheet.width - left + _PANEL_GAP / 2) / across - _PANEL_GAP
    first = top + 20
    bottom = first + _ROW_HEIGHT * (len(table.rows) - 0.5)
    has_parts = any(row.kind != "method" for row in table.rows)
    for at, row in enumerate(table.rows):
        whole, y = row.kind == "method", first + at * _ROW_HEIGHT
        sheet.text(1 if whole else 7, y, row.short_label, bold=has_parts and whole, room=left - 9)

    for panel, (dataset, title) in enumerate(titles.items()):
        x, series = left + panel * (width + _PANEL_GAP), _series(table, dataset)
        scale = _Scale(_ends(result for column in series for result in column.results.values()), x, width)
        sheet.text(x, top + 7, title, bold=True, room=width)
        for tick in scale.ticks:
            colour = SOFT if abs(tick) < 1e-12 else RULE
            sheet.line([(scale(tick), first - 6), (scale(tick), bottom)], colour, 0.4)
            sheet.text(scale(tick), bottom + 6, _tick_label(tick), SMALL, color=SOFT, ha="center")
        for order, (column, style) in enumerate(zip(series, _SERIES, strict=False)):
            shift = 3.6 * (order - (len(series) - 1) / 2)
            for at, row in enumerate(table.rows):
                if result := column.results.get(row.label):
                    _dot(sheet, result, scale, first + at * _ROW_HEIGHT + shift, style)
            name = f"{TITLES[column.metric]}, minus the whole method's" if column.is_change else column.title
            sheet.axes.plot(x + 2, bottom + 16, **style)
            x += sheet.text(x + 7, bottom + 16, name, SMALL) + 16
    return bottom + 23


def _series(table: ResultTable, dataset: str) -> list[ResultColumn]:
    """The columns to draw: the first of changes, or each stratum's last, or else the first metric."""
    columns = [column for column in table.columns if column.group == dataset and column.metric]
    columns = [column for column in columns if column.is_change] or columns
    by_stratum = {column.stratum: column for column in columns}
    return list(by_stratum.values()) if len(by_stratum) > 1 else columns[:1]


def _ends(results: Iterable[Result]) -> list[float]:
    """The values and bounds that a scale must hold."""
    return [end for result in results for end in result.estimate[1:] if end]


def _dot(sheet: Sheet, result: Result, scale: _Scale, y: float, style: dict[str, Any]) -> None:
    _, value, low, high = result.estimate
    if result.cell.error:
        sheet.text(scale(0) + 3, y, result.cell.error_in_brief, SMALL, color=SOFT)
    if value is None:
        return
    if low is not None and high is not None:
        sheet.line([(scale(low), y), (scale(high), y)], style["color"], 0.8)
    sheet.axes.plot(scale(value), y, zorder=5, **style)
    if result.mark == NO_VERDICT:
        sheet.text(scale(value if high is None else high) + 2, y, result.mark, SMALL)


def _scatter_plots(
    sheet: Sheet, table: ResultTable, titles: dict[str, str], across: int, top: float
) -> float:
    """Draw accuracy against cost, with each row as its number. Returns where the panels end."""
    width, bottom = sheet.width / across, top + 16 + _SCATTER_HEIGHT
    for panel, (dataset, title) in enumerate(titles.items()):
        scores, *extras = (column for column in table.columns if column.group == dataset)
        costs, results = {}, {}
        for number, row in enumerate(table.rows if extras else (), 1):
            cost, result = extras[0].results.get(row.label), scores.results.get(row.label)
            if cost and result and cost.estimate.value is not None and result.estimate.value is not None:
                label = f"{number}{NO_VERDICT}" if result.mark == NO_VERDICT else str(number)
                costs[label], results[label] = cost.estimate.value, result

        left = panel * width + 26
        widest_tick = sheet.measure(_tick_label(round(2 * max(costs.values(), default=0), 2)), SMALL)
        x_of = _Scale(list(costs.values()), left + 16, width - 60, max(widest_tick + 10, _TICK_ROOM))
        y_of = _Scale(_ends(results.values()), bottom, -_SCATTER_HEIGHT)
        sheet.text(left - 25, top + 7, f"{title}: {scores.title}", bold=True, room=width)
        for tick in y_of.ticks:
            sheet.line([(left, y_of(tick)), (x_of(x_of.ticks[-1]), y_of(tick))], RULE, 0.4)
            sheet.text(left - 3, y_of(tick), _tick_label(tick), SMALL, color=SOFT, ha="right")
        for tick in x_of.ticks:
            sheet.text(x_of(tick), bottom + 7, _tick_label(tick), SMALL, color=SOFT, ha="center")
        if extras:
            unit = "Cost of 1,000 cases" if extras[0].title == "Cost" else f"{extras[0].title} a case"
            sheet.text(left, bottom + 17, unit, SMALL)

        points = {}
        for label, result in results.items():
            _, value, low, high = result.estimate
            x, y = points[label] = x_of(costs[label]), y_of(value or 0)
            if low is not None and high is not None:
                sheet.line([(x, y_of(low)), (x, y_of(high))], palette.CANDIDATE, 0.5, alpha=0.6)
            sheet.axes.plot(x, y, zorder=5, **_SERIES[0])
        _label_points(sheet, points, (left + 4, top + 12), ((panel + 1) * width - 6, bottom - 2))
    return bottom + 24


def _label_points(sheet: Sheet, points: dict[str, Point], top_left: Point, bottom_right: Point) -> None:
    """Write each label at the nearest spot in the panel that is clear of the others and of every point."""
    taken: list[Point] = []

    def is_clear(x: float, y: float) -> bool:
        inside = top_left[0] < x < bottom_right[0] and top_left[1] < y < bottom_right[1]
        apart = all(abs(x - other_x) > 12 or abs(y - other_y) > 7 for other_x, other_y in taken)
        return inside and apart and all(math.dist((x, y), point) > 7 for point in points.values())

    def towards(point: Point, angle: float, distance: float) -> Point:
        return point[0] + distance * math.cos(angle), point[1] + distance * math.sin(angle)

    for label, point in points.items():
        spot = point
        for distance, angle in product(range(8, 200, 4), _LABEL_ANGLES):
            if is_clear(*towards(point, angle, distance)):
                spot = towards(point, angle, distance)
                sheet.line([point, towards(point, angle, distance - 4.5)], SOFT, 0.3)
                break
        taken.append(spot)
        sheet.text(*spot, label, SMALL, ha="center", bbox={"fc": "white", "lw": 0, "pad": 0.3})


def _numbered_key(sheet: Sheet, labels: list[str], top: float) -> float:
    """Write each label after its number, in as many columns as fit. Returns where the key ends."""
    longest = max(sheet.measure(label, SMALL) for label in labels) + 20
    columns = max(int(sheet.width // longest), 1)
    width, per_column = sheet.width / columns, math.ceil(len(labels) / columns)
    ends = [top] * columns
    for at, label in enumerate(labels):
        column = at // per_column
        x, y = column * width, ends[column]
        sheet.text(x + 10, y + 0.625 * SMALL, str(at + 1), SMALL, ha="right", bold=True)
        ends[column] = sheet.paragraph(x + 13, y, label, width - 15, SMALL)
    return max(ends) + 2


def _tick_label(value: float) -> str:
    return f"{round(value, 9) + 0:,g}".replace("-", "−")  # adding 0 turns -0 into 0
