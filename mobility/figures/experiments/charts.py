"""A results table as a figure for a paper. Shape tells series apart, even in greyscale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from mobility.evaluation.experiments.tables import NO_VERDICT, ResultColumn, ResultTable, TableEntry
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.paper.sheet import COLUMN, INK, PAGE, RULE, SMALL, SOFT, Sheet

_ROW, _GAP, _TICK = 11.0, 26.0, 22.0  # points; the last is the least room for a tick's label
_LABELS_SHARE = 0.45  # of a figure's or a panel's width, at most
_SERIES: tuple[dict[str, Any], ...] = (
    {"marker": "o", "color": palette.CANDIDATE},
    {"marker": "s", "color": palette.TRUTH},
)


class _Scale(NamedTuple):
    ticks: list[float]
    start: float
    length: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, length: float) -> "_Scale":
        """It always holds zero, so that no gap looks larger than it is."""
        low, high = min((0.0, *values)), max((0.0, *values))
        locator = MaxNLocator(min(max(int(abs(length) / _TICK), 2), 5), steps=[1, 2, 2.5, 5, 10])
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
    marks = f" {NO_VERDICT} has no verdict." * any(
        entry.mark == NO_VERDICT for line in table.lines for entry in line.entries
    )
    sheet.cut_at(
        sheet.paragraph(1, y, f"Bars are 95% intervals.{marks}", sheet.width - 2, SMALL, color=SOFT) + 1
    )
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
    """Accuracy against cost. Labels stand beside the panel, in order of accuracy, so that none overlap."""
    height = max(110.0, 9.0 * len(table.lines))
    width, bottom = sheet.width / panels, top + 16 + height
    room = min(max(sheet.measure(line.label, SMALL) for line in table.lines) + 6, _LABELS_SHARE * width)
    for panel, (dataset, title) in enumerate(titles.items()):
        score, *costs = (at for at, column in enumerate(table.columns) if column.dataset == dataset)
        x = panel * width + 26
        points = [
            (line.entries[score], cost, line.label)
            for line in table.lines
            if costs and line.entries[score].estimate.value is not None
            if (cost := line.entries[costs[0]].estimate.value) is not None
        ]
        across = _Scale.over([cost for _, cost, _ in points], x + 4, width - room - 42)
        up = _Scale.over(
            [end for entry, _, _ in points for end in entry.estimate[1:] if end], bottom, -height
        )
        sheet.text(x - 25, top + 7, f"{title}: {table.columns[score].title}", bold=True, room=width)
        for tick in up.ticks:
            sheet.line([(x, up(tick)), (across(across.ticks[-1]), up(tick))], RULE, 0.4)
            sheet.text(x - 3, up(tick), _tick(tick), SMALL, color=SOFT, ha="right")
        for tick in across.ticks:
            sheet.text(across(tick), bottom + 6, _tick(tick), SMALL, color=SOFT, ha="center")
        sheet.text(x, bottom + 16, _cost_title(table.columns[costs[0]]) if costs else "", SMALL)
        edge, y = across(across.ticks[-1]) + 8, top + 7.0
        for at, (entry, cost, label) in enumerate(
            sorted(points, key=lambda each: -(each[0].estimate.value or 0))
        ):
            _, value, low, high = entry.estimate
            point = across(cost), up(value or 0)
            y = min(max(y + 9, point[1]), bottom - 3 - 9 * (len(points) - at - 1))
            sheet.line([point, (edge - 6, point[1]), (edge - 1, y)], SOFT, 0.25, linestyle=":")
            if low is not None and high is not None:
                sheet.line([(point[0], up(low)), (point[0], up(high))], palette.CANDIDATE, 0.6)
            sheet.axes.plot(*point, ms=3.2, mew=0, zorder=5, **_SERIES[0])
            sheet.text(edge, y, label + NO_VERDICT * (entry.mark == NO_VERDICT), SMALL, room=room, color=INK)
    return bottom + 23


def _cost_title(column: ResultColumn) -> str:
    return "Cost of 1,000 cases" if column.title == "Cost" else f"{column.title} a case"


def _tick(value: float) -> str:
    return f"{round(value, 9) + 0:,g}".replace("-", "−")
