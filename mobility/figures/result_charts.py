"""Results as light HTML. Whatever can be clicked carries `data-link`: the query string of where it leads."""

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


def written(value: float | None, metric: str, sign: str = "") -> str:
    if value is None:
        return "–"
    text = format(value, sign + {"acc": ".1%", "dis": ".2f"}.get(metric[:3], ".3f"))
    if not sign:
        return text
    # A difference of shares is in points.
    return text.removesuffix("%").replace("-", "−").removeprefix("" if value else "+")


def bar_panels(titles: Sequence[Content], lines: Sequence[ChartRow], metric: str, reach: float = 1) -> Html:
    """Panels of bars with 95% intervals, on one labelled scale from zero. Distances find their own end."""
    if metric == "distance_km":
        reach = _round_up(max((e.high or e.value or 0 for line in lines for e in line.estimates), default=0))
    return _chart(titles, lines, metric, 0, reach)


def differences(title: Content, lines: Sequence[ChartRow], metric: str) -> Html:
    """Differences with their 95% intervals, against a line at zero."""
    reach = _round_up(max(abs(end or 0) for line in lines for end in line.estimates[0][1:]))
    return _chart([title], lines, metric, -reach, reach)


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
    titles: Sequence[Content], lines: Sequence[ChartRow], metric: str, start: float, end: float
) -> Html:
    sign = "+" if start else ""

    def cell(line: ChartRow, estimate: Estimate, link: str | None) -> Html:
        n, value, low, high = estimate
        bounds = " to ".join(written(each, metric, sign) for each in (low, high))
        return linked(
            "div",
            "cell",
            link,
            interval_bar(estimate, start, end, line.colour),
            tag("b", "", written(value, metric, sign)),
            title=None if low is None else f"95% interval {bounds}, on {n:,} cases",
        )

    unit, scale = {"acc": (" points" if start else "%", 100), "dis": (" km", 1)}.get(metric[:3], ("", 1))
    ticks = (
        tag("span", "", f"{each * scale:{sign}g}{unit}".replace("-", "−") if each else "0")
        for each in (start, (start + end) / 2, end)
    )
    rows = (
        (
            tag("div", "label", line.label),
            [cell(line, *each) for each in zip(line.estimates, line.links, strict=True)],
        )
        for line in lines
    )
    return tag(
        "div",
        "chart",
        [tag("div", "over", title) for title in (None, *titles)] if any(titles) else None,
        rows,
        tag("div"),
        [tag("div", "ticks", ticks)] * len(titles),
        style=f"--panels:{len(titles)}",
    )


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value or 0.01))
    return next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10) if step * power >= value * (1 - 1e-9))


def sankey(cases: pd.DataFrame, link: Callable[[str, str], str]) -> Html:
    """Where the truth gets lost, as bands from IH and OOH to the verdicts.

    `link` is given "stratum" or "loss", and a node's name.
    """
    losses = losses_of(cases)
    order = in_step_order(losses)
    counts = np.array(
        [losses[cases["ih"] == ih].value_counts().reindex(order, fill_value=0) for ih in (True, False)]
    )
    sizes = counts * _ALL / len(cases)
    (left, left_end), (right, right_end) = _stacked(sizes.sum(axis=1), 2), _stacked(sizes.sum(axis=0), 1)
    height = max(left_end, right_end)
    left += (height - left_end) / 2
    starts, ends = left[:, None] + sizes.cumsum(axis=1) - sizes, right + sizes.cumsum(axis=0) - sizes
    marks = [
        _band(starts[at], ends[at], size, _colour(order[at[1]])) for at, size in np.ndenumerate(sizes) if size
    ]
    for name, top, count in zip(("ih", "ooh"), left, counts.sum(axis=1), strict=True):
        size = count * _ALL / len(cases)
        words = [
            tag("text", "", line, x=_LEFT - _NODE - 4, y=f"{top + size / 2 + shift:.1f}", text_anchor="end")
            for line, shift in ((LABELS[name], -3), (f"{count:,}", 12))
        ]
        if count:
            marks.append(_node(link("stratum", name), _LEFT - _NODE, top, size, palette.CANDIDATE, words))
    for name, top, count in zip(order, right, counts.sum(axis=0), strict=True):
        size = count * _ALL / len(cases)
        label = tag(
            "text", "", f"{loss_label(name)} · {count:,}", x=_RIGHT + _NODE + 5, y=f"{top + size / 2 + 4:.1f}"
        )
        marks.append(_node(link("loss", name), _RIGHT, top, size, _colour(name), label))
    return tag(
        "svg", "", marks, viewBox=f"0 0 {_SANKEY_WIDTH} {height:.0f}", aria_label="Where the truth gets lost"
    )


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
    name: str
    colour: str
    gates: Sequence[Gate]
    links: Sequence[str]
    used: float | None = None  # the threshold in use


def sweep(curves: Sequence[Curve]) -> Html:
    """How many cases a fast path settles at each threshold, against how many of those it gets right."""

    def at(coverage: float, accuracy: float) -> tuple[float, float]:
        return round(_LEFT + coverage * _SWEEP_WIDTH, 1), round(
            _SWEEP_TOP + (1 - accuracy) * _SWEEP_HEIGHT, 1
        )

    (left, bottom), (right, top), marks = at(0, 0), at(1, 1), list[Content]()
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = at(share, share)
        marks += [
            tag("path", "rule", d=f"M{left},{y}H{right}M{x},{top}V{bottom}"),
            tag("text", "soft", f"{share:.0%}", x=left - 6, y=y + 4, text_anchor="end"),
            tag("text", "soft", f"{share:.0%}", x=x, y=bottom + 16, text_anchor="middle"),
        ]
    middle = at(0.5, 0.5)
    marks += [
        tag("text", "", "Share of cases settled at once", x=middle[0], y=bottom + 34, text_anchor="middle"),
        tag(
            "text",
            "",
            "Acc@1 on those",
            transform=f"translate(12,{middle[1]})rotate(-90)",
            text_anchor="middle",
        ),
    ]
    for curve in curves:
        points = [at(gate.coverage, gate.accuracy) for gate in curve.gates]
        path = " ".join(f"{x},{y}" for x, y in points)
        marks.append(tag("polyline", "", points=path, stroke=curve.colour, stroke_width=2, fill="none"))
        for gate, link, (x, y) in zip(curve.gates, curve.links, points, strict=True):
            tip = f"At {gate.threshold:.0%}: settles {gate.coverage:.1%}, right in {gate.accuracy:.1%}"
            used = gate.threshold == curve.used
            dot = {"cx": x, "cy": y, "r": 7 if used else 4, "fill": curve.colour}
            marks.append(linked("circle", "", link, tag("title", "", tip), **dot))
    keys = (
        tag(
            "span",
            "",
            tag("i", "key", style=f"background:{each.colour}"),
            each.name,
            f" (the large dot is in use: {each.used:.0%})" if each.used else None,
        )
        for each in curves
    )
    view = f"0 0 {right + 20} {bottom + 40}"
    return join(
        tag("div", "legend", keys),
        tag("svg", "", marks, viewBox=view, aria_label="Coverage against accuracy"),
    )
