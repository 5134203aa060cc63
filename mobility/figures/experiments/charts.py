"""A results table as a figure for a paper. Shape tells series apart, even in greyscale."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from mobility.evaluation.experiments.tables import NO_VERDICT, ResultColumn, ResultTable, TableEntry
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.paper.sheet import COLUMN, PAGE, RULE, SMALL, SOFT, Sheet

_ROW, _GAP, _TICK = 11.0, 26.0, 22.0  # points; the last is the least room for a tick's label
_SCATTER_HEIGHT = 140.0
_TURNS = (0, 6, 1, 5, 7, 11, 2, 4, 8, 10)  # twelfths of a circle. Straight up or down lies on the point's bar
_LABELS_SHARE = 0.45  # of a figure's width, at most
_SERIES: tuple[dict[str, Any], ...] = (
    {"marker": "o", "color": palette.CANDIDATE},
    {"marker": "s", "color": palette.TRUTH},
)


class _Scale(NamedTuple):
    ticks: list[float]
    start: float
    length: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, length: float, tick_room: float = _TICK) -> "_Scale":
        """A scale for these values. It always holds zero, so that no gap looks larger than it is."""
        low, high = min((0.0, *values)), max((0.0, *values))
        locator = MaxNLocator(min(max(int(abs(length) / tick_room), 2), 5), steps=[1, 2, 2.5, 5, 10])
        return cls(list(locator.tick_values(low, high if high > low else 1)), start, length)

    def __call__(self, value: float) -> float:
        return self.start + self.length * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def chart_of(table: ResultTable, synthetic: set[str]) -> Sheet:
    """A panel for each dataset."""
    datasets = list(dict.fromkeys(column.dataset for column in table.columns))
    sheet, y = Sheet(COLUMN if len(datasets) == 1 else PAGE), 0.0
    titles = {name: dataset_label(name, name in synthetic) for name in datasets}
    draw, most = (_scatters, 2) if table.name == "cost" else (_dots, 3)
    panels = min(len(datasets), most)
    for start in range(0, len(datasets), panels):
        y = draw(sheet, table, {name: titles[name] for name in datasets[start : start + panels]}, panels, y)
    note = "Bars are 95% intervals."
    if any(entry.mark == NO_VERDICT for line in table.lines for entry in line.entries):
        note += f" {NO_VERDICT} has no verdict."
    if table.name == "cost":
        y = _key(sheet, table, y)
    sheet.cut_at(sheet.paragraph(1, y, note, sheet.width - 2, SMALL, color=SOFT) + 1)
    return sheet


def _series(table: ResultTable, dataset: str) -> list[int]:
    """To draw: the changes if there are any, and each stratum's last metric, or else the first."""
    own = [at for at, column in enumerate(table.columns) if column.dataset == dataset and column.metric]
    own = [at for at in own if table.columns[at].is_change] or own
    strata = {table.columns[at].stratum: at for at in own}
    return list(strata.values()) if len(strata) > 1 else own[:1]


def _dots(sheet: Sheet, table: ResultTable, titles: dict[str, str], panels: int, top: float) -> float:
    left = min(
        max(sheet.measure(line.label, bold=True) for line in table.lines) + 12, _LABELS_SHARE * sheet.width
    )
    width, first = (sheet.width - left + _GAP / 2) / panels - _GAP, top + 20
    grouped, bottom = (
        any(line.row.kind != "method" for line in table.lines),
        first + _ROW * (len(table.lines) - 0.5),
    )
    for at, line in enumerate(table.lines):
        whole = line.row.kind == "method"
        sheet.text(1 if whole else 7, first + at * _ROW, line.label, bold=grouped and whole, room=left - 9)
    for panel, (dataset, title) in enumerate(titles.items()):
        x, series = left + panel * (width + _GAP), _series(table, dataset)
        ends = [end for line in table.lines for at in series for end in line.entries[at].estimate[1:] if end]
        scale = _Scale.over(ends, x, width)
        sheet.text(x, top + 7, title, bold=True, room=width)
        for tick in scale.ticks:
            sheet.line(
                [(scale(tick), first - 6), (scale(tick), bottom)], SOFT if abs(tick) < 1e-12 else RULE, 0.4
            )
            sheet.text(scale(tick), bottom + 6, _tick(tick), SMALL, color=SOFT, ha="center")
        key = x
        for order, (at, style) in enumerate(zip(series, _SERIES, strict=False)):
            shift = 3.6 * (order - (len(series) - 1) / 2)
            for row, line in enumerate(table.lines):
                _point(sheet, line.entries[at], scale, first + row * _ROW + shift, style)
            sheet.axes.plot(key + 2, bottom + 16, ms=3.2, mew=0, **style)
            key += sheet.text(key + 7, bottom + 16, _axis_title(table, at), SMALL) + 16
    return bottom + 23


def _point(sheet: Sheet, entry: TableEntry, scale: _Scale, y: float, style: dict[str, Any]) -> None:
    _, value, low, high = entry.estimate
    if value is None:
        if entry.cell and entry.cell.error:
            sheet.text(scale(0) + 3, y, entry.cell.mishap, SMALL, color=SOFT)
        return
    if low is not None and high is not None:
        sheet.line([(scale(low), y), (scale(high), y)], style["color"], 0.8)
    sheet.axes.plot(scale(value), y, ms=3.2, mew=0, zorder=5, **style)
    if entry.mark == NO_VERDICT:
        sheet.text(scale(value if high is None else high) + 2, y, entry.mark, SMALL)


def _axis_title(table: ResultTable, at: int) -> str:
    column = table.columns[at]
    return f"{table.columns[at - 1].title}, minus the whole method's" if column.is_change else column.title


def _scatters(sheet: Sheet, table: ResultTable, titles: dict[str, str], panels: int, top: float) -> float:
    """Accuracy against cost. A point has its row's number, which `_key` explains."""
    width, bottom = sheet.width / panels, top + 16 + _SCATTER_HEIGHT
    for panel, (dataset, title) in enumerate(titles.items()):
        score, *costs = (at for at, column in enumerate(table.columns) if column.dataset == dataset)
        points = {}
        for number, line in enumerate(table.lines, 1):
            cost = line.entries[costs[0]].estimate.value if costs else None
            if cost is not None and line.entries[score].estimate.value is not None:
                points[number] = (cost, line.entries[score])

        x, spent = panel * width + 26, [cost for cost, _ in points.values()]
        room = sheet.measure(_tick(round(2 * max(spent, default=0), 2)), SMALL) + 10
        across = _Scale.over(spent, x + 16, width - 60, max(room, _TICK))
        ends = [end for _, entry in points.values() for end in entry.estimate[1:] if end]
        up = _Scale.over(ends, bottom, -_SCATTER_HEIGHT)
        sheet.text(x - 25, top + 7, f"{title}: {table.columns[score].title}", bold=True, room=width)
        for tick in up.ticks:
            sheet.line([(x, up(tick)), (across(across.ticks[-1]), up(tick))], RULE, 0.4)
            sheet.text(x - 3, up(tick), _tick(tick), SMALL, color=SOFT, ha="right")
        for tick in across.ticks:
            sheet.text(across(tick), bottom + 7, _tick(tick), SMALL, color=SOFT, ha="center")
        sheet.text(x, bottom + 17, _cost_title(table.columns[costs[0]]) if costs else "", SMALL)

        labelled = {}
        for number, (cost, entry) in points.items():
            _, value, low, high = entry.estimate
            at = complex(across(cost), up(value or 0))
            if low is not None and high is not None:
                sheet.line([(at.real, up(low)), (at.real, up(high))], palette.CANDIDATE, 0.5, alpha=0.6)
            sheet.axes.plot(at.real, at.imag, ms=3.2, mew=0, zorder=5, **_SERIES[0])
            labelled[f"{number}{NO_VERDICT if entry.mark == NO_VERDICT else ''}"] = at
        _number_points(sheet, labelled, complex(x, top + 12), complex((panel + 1) * width, bottom + 1))
    return bottom + 24


def _number_points(sheet: Sheet, points: dict[str, complex], corner: complex, far_corner: complex) -> None:
    """Write each label at the nearest spot in the panel that is clear of the others and of every point."""
    taken: list[complex] = []

    def is_clear(spot: complex) -> bool:
        inside = (
            corner.real + 4 < spot.real < far_corner.real - 6
            and corner.imag < spot.imag < far_corner.imag - 3
        )
        apart = all(abs((spot - other).real) > 12 or abs((spot - other).imag) > 7 for other in taken)
        return inside and apart and all(abs(spot - point) > 7 for point in points.values())

    for label, point in points.items():
        spots = (
            point + cmath.rect(reach, turn * cmath.pi / 6) for reach in range(8, 200, 4) for turn in _TURNS
        )
        taken.append(spot := next(filter(is_clear, spots), point))
        end = spot - 4.5 * (spot - point) / (abs(spot - point) or 1)
        sheet.line([(point.real, point.imag), (end.real, end.imag)], SOFT, 0.3)
        sheet.text(spot.real, spot.imag, label, SMALL, ha="center", bbox={"fc": "white", "lw": 0, "pad": 0.3})


def _key(sheet: Sheet, table: ResultTable, top: float) -> float:
    """Each row's number and whole label, in as many columns as fit. Returns where it ends."""
    longest = max(sheet.measure(line.label, SMALL) for line in table.lines) + 20
    columns = max(int(sheet.width // longest), 1)
    width, rows, ends = sheet.width / columns, math.ceil(len(table.lines) / columns), []
    for column in range(columns):
        x, y = column * width, top
        for number, line in list(enumerate(table.lines, 1))[column * rows : (column + 1) * rows]:
            sheet.text(x + 10, y + 0.625 * SMALL, str(number), SMALL, ha="right", bold=True)
            y = sheet.paragraph(x + 13, y, line.label, width - 15, SMALL)
        ends.append(y)
    return max(ends) + 2


def _cost_title(column: ResultColumn) -> str:
    return "Cost of 1,000 cases" if column.title == "Cost" else f"{column.title} a case"


def _tick(value: float) -> str:
    return f"{round(value, 9) + 0:,g}".replace("-", "−")
