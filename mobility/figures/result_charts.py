"""Charts of results, as HTML. What can be clicked has `data-link`: the query string of where it leads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.evaluation.analysis.browsing import in_step_order, loss_label
from mobility.evaluation.analysis.stages import Gate, losses_of
from mobility.evaluation.scoring.intervals import Estimate
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures.markup import Content, Html, asset, join, linked, tag

_SCALE = (
    "position:relative;display:block;flex:1;height:1em;"
    "background:linear-gradient(#8884,#8884) center/1px 100% no-repeat,#8881"
)
_WHISKER = (
    "top:25%;height:50%;border:solid;border-width:0 1px;"
    "background:linear-gradient(currentColor,currentColor) center/100% 1px no-repeat"
)
_LEFT = 56  # the room for labels, on the left of a picture
_SANKEY_WIDTH, _RIGHT, _NODE = 420, 170, 9
_ALL, _SMALLEST_SLOT, _GAP = 220, 17, 7  # the heights of all the cases, of a label, and between nodes
_SWEEP_WIDTH, _SWEEP_HEIGHT, _SWEEP_TOP = 400, 230, 12


@dataclass(frozen=True)
class ChartRow:
    """A labelled row of a chart, with an estimate and a link for each panel."""

    label: Content
    colour: str
    estimates: Sequence[Estimate]
    links: Sequence[str | None]


def styled(*content: Content) -> Html:
    return tag("div", "results", tag("style", "", asset("results.css")), content)


def section(title: str, explanation: Content, *content: Content) -> Html:
    return tag("section", "", tag("h3", "", title), note(explanation), content)


def note(words: Content) -> Html | None:
    return tag("p", "note", words) if words else None


def columns(*parts: Content, weights: Sequence[int] = ()) -> Html:
    shares = weights or [1] * len(parts)
    cells = (tag("div", "", part, style=f"flex-grow:{n}") for part, n in zip(parts, shares, strict=True))
    return tag("div", "columns", cells)


def written(value: float | None, metric: str, *, signed: bool = False) -> str:
    """A metric's value as people read it. A difference is `signed`, and one of accuracies is in points."""
    if value is None:
        return "–"
    sign = "+" if signed and value else ""
    if metric.startswith("acc"):
        text = f"{100 * value:{sign}.1f}" if signed else f"{value:.1%}"
    else:
        text = f"{value:{sign}.2f}" if metric == "distance_km" else f"{value:{sign}.3f}"
    return text.replace("-", "−")


def bar_panels(titles: Sequence[Content], rows: Sequence[ChartRow], metric: str) -> Html:
    """Panels of bars with 95% intervals, on one scale: from 0 to 1, or as far as the distances need."""
    ends = [estimate.high or estimate.value or 0 for row in rows for estimate in row.estimates]
    return _chart(titles, rows, metric, 0, _round_up(max(ends, default=0)) if metric == "distance_km" else 1)


def differences(title: Content, rows: Sequence[ChartRow], metric: str) -> Html:
    """Differences with their 95% intervals, against a line at zero."""
    reach = _round_up(max(abs(end or 0) for row in rows for end in row.estimates[0][1:]))
    return _chart([title], rows, metric, -reach, reach)


def interval_bar(estimate: Estimate, start: float, end: float, colour: str) -> Html:
    """A bar from zero to the value, with a whisker for its interval, on a scale from `start` to `end`.

    Its styles are inline, since a notebook drops style sheets.
    """

    def span(one: float, other: float, style: str) -> Html:
        left, right = sorted(100 * (each - start) / (end - start) for each in (one, other))
        where = f"position:absolute;box-sizing:border-box;left:{left:.2f}%;width:{right - left:.2f}%"
        return tag("i", "", style=f"{where};{style}")

    _, value, low, high = estimate
    marks = []
    if value is not None:
        marks.append(span(0, value, f"height:100%;opacity:0.8;background:{colour}"))
    if low is not None and high is not None:
        marks.append(span(low, high, _WHISKER))
    return tag("span", "scale", marks, style=_SCALE)


def _chart(
    titles: Sequence[Content], rows: Sequence[ChartRow], metric: str, start: float, end: float
) -> Html:
    """A grid, filled row by row: the panels' titles, each label with its bars, and the scale's ticks."""
    signed = start < 0
    cells = [tag("div", "over", title) for title in (None, *titles)] if any(titles) else []
    for row in rows:
        cells.append(tag("div", "label", row.label))
        for estimate, link in zip(row.estimates, row.links, strict=True):
            value, low, high = (written(each, metric, signed=signed) for each in estimate[1:])
            hint = None if estimate.low is None else f"95% interval {low} to {high}, on {estimate.n:,} cases"
            bar = interval_bar(estimate, start, end, row.colour)
            cells.append(linked("div", "cell", link, bar, tag("b", "", value), title=hint))
    ticks = [tag("span", "", _tick(each, metric, signed)) for each in (start, (start + end) / 2, end)]
    cells += [tag("div"), *(tag("div", "ticks", ticks) for _ in titles)]
    return tag("div", "chart", cells, style=f"--panels:{len(titles)}")


def _tick(value: float, metric: str, signed: bool) -> str:
    if not value:
        return "0"
    unit = " km" if metric == "distance_km" else ""
    if metric.startswith("acc"):
        value, unit = 100 * value, " points" if signed else "%"
    return f"{value:+g}{unit}".replace("-", "−") if signed else f"{value:g}{unit}"


def _round_up(value: float) -> float:
    """The next round number, at which a scale can end."""
    power = 10.0 ** math.floor(math.log10(value or 0.01))
    return next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * power >= value * (1 - 1e-9))


def sankey(cases: pd.DataFrame, link: Callable[[str, str], str]) -> Html:
    """Where the truth gets lost, as bands from IH and OOH to the verdicts.

    `link` is given "stratum" or "loss", and a node's name.
    """
    losses = losses_of(cases)
    order = in_step_order(losses)
    # These arrays have a row for each of IH and OOH, and a column for each loss.
    counts = np.array(
        [losses[cases["ih"] == ih].value_counts().reindex(order, fill_value=0) for ih in (True, False)]
    )
    sizes = counts * _ALL / len(cases)
    left_tops, left_height = _stacked(sizes.sum(axis=1), lines=2)
    right_tops, right_height = _stacked(sizes.sum(axis=0), lines=1)
    height = max(left_height, right_height)
    left_tops += (height - left_height) / 2
    starts = left_tops[:, None] + sizes.cumsum(axis=1) - sizes
    ends = right_tops + sizes.cumsum(axis=0) - sizes

    marks = []
    for (row, column), size in np.ndenumerate(sizes):
        if size:
            marks.append(_band(starts[row, column], ends[row, column], size, _colour(order[column])))
    for name, top, count in zip(("ih", "ooh"), left_tops, counts.sum(axis=1), strict=True):
        size = count * _ALL / len(cases)
        words = [
            tag("text", "", line, x=_LEFT - _NODE - 4, y=f"{top + size / 2 + shift:.1f}", text_anchor="end")
            for line, shift in ((LABELS[name], -3), (f"{count:,}", 12))
        ]
        if count:
            marks.append(
                _node(
                    link("stratum", name),
                    x=_LEFT - _NODE,
                    top=top,
                    size=size,
                    colour=palette.CANDIDATE,
                    label=words,
                )
            )
    for name, top, count in zip(order, right_tops, counts.sum(axis=0), strict=True):
        size, text = count * _ALL / len(cases), f"{loss_label(name)} · {count:,}"
        label = tag("text", "", text, x=_RIGHT + _NODE + 5, y=f"{top + size / 2 + 4:.1f}")
        marks.append(
            _node(link("loss", name), x=_RIGHT, top=top, size=size, colour=_colour(name), label=label)
        )
    view = f"0 0 {_SANKEY_WIDTH} {height:.0f}"
    return tag("svg", "", marks, viewBox=view, aria_label="Where the truth gets lost")


def _colour(loss: str) -> str:
    return palette.RIGHT if loss == "right" else palette.WRONG


def _stacked(sizes: np.ndarray, lines: int) -> tuple[np.ndarray, float]:
    """The top of each node, with room for so many lines of label, and where the last one's room ends."""
    slots = np.maximum(sizes, lines * _SMALLEST_SLOT) + _GAP
    return slots.cumsum() - (slots + sizes) / 2, slots.sum()


def _band(start: float, end: float, size: float, colour: str) -> Html:
    bend = (_LEFT + _RIGHT) / 2
    path = (
        f"M{_LEFT},{start:.1f}C{bend},{start:.1f} {bend},{end:.1f} {_RIGHT},{end:.1f}v{size:.1f}"
        f"C{bend},{end + size:.1f} {bend},{start + size:.1f} {_LEFT},{start + size:.1f}Z"
    )
    return tag("path", "", d=path, fill=colour, opacity=0.28)


def _node(link: str, x: int, top: float, size: float, colour: str, label: Content) -> Html:
    bar = tag("rect", "", x=x, y=f"{top:.1f}", width=_NODE, height=f"{max(size, 1):.1f}", fill=colour)
    return linked("g", "", link, bar, label)


class Curve(NamedTuple):
    """One fast path at each of its thresholds, with a link for each."""

    name: str
    colour: str
    gates: Sequence[Gate]
    links: Sequence[str]
    used: float | None = None  # the threshold in use


def sweep(curves: Sequence[Curve]) -> Html:
    """How many cases a fast path settles at each threshold, against how many of those it gets right."""

    def at(coverage: float, accuracy: float) -> tuple[float, float]:
        x, y = _LEFT + coverage * _SWEEP_WIDTH, _SWEEP_TOP + (1 - accuracy) * _SWEEP_HEIGHT
        return round(x, 1), round(y, 1)

    (left, bottom), (centre, middle), (right, top) = at(0, 0), at(0.5, 0.5), at(1, 1)
    marks, keys = [], []
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = at(share, share)
        marks += [
            tag("path", "rule", d=f"M{left},{y}H{right}M{x},{top}V{bottom}"),
            tag("text", "soft", f"{share:.0%}", x=left - 6, y=y + 4, text_anchor="end"),
            tag("text", "soft", f"{share:.0%}", x=x, y=bottom + 16, text_anchor="middle"),
        ]
    upright = f"translate(12,{middle})rotate(-90)"
    marks += [
        tag("text", "", "Share of cases settled at once", x=centre, y=bottom + 34, text_anchor="middle"),
        tag("text", "", "Acc@1 on those", transform=upright, text_anchor="middle"),
    ]
    for curve in curves:
        points = [at(gate.coverage, gate.accuracy) for gate in curve.gates]
        path = " ".join(f"{x},{y}" for x, y in points)
        marks.append(tag("polyline", "", points=path, stroke=curve.colour, stroke_width=2, fill="none"))
        for gate, link, (x, y) in zip(curve.gates, curve.links, points, strict=True):
            tip = f"At {gate.threshold:.0%}: settles {gate.coverage:.1%}, right in {gate.accuracy:.1%}"
            radius = 7 if gate.threshold == curve.used else 4
            marks.append(
                linked("circle", "", link, tag("title", "", tip), cx=x, cy=y, r=radius, fill=curve.colour)
            )
        in_use = f" (the large dot is in use: {curve.used:.0%})" if curve.used else None
        keys.append(tag("span", "", tag("i", "key", style=f"background:{curve.colour}"), curve.name, in_use))
    view = f"0 0 {right + 20} {bottom + 40}"
    picture = tag("svg", "", marks, viewBox=view, aria_label="Coverage against accuracy")
    return join(tag("div", "legend", keys), picture)
