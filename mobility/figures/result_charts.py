"""Results as light HTML. Whatever can be clicked carries `data-link`: the query string of where it leads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from mobility.evaluation.analysis.intervals import Estimate
from mobility.evaluation.analysis.stages import Gate
from mobility.evaluation.analysis.tables import Money, Table
from mobility.figures.markup import Content, Html, join, tag

_SWEEP_WIDTH, _SWEEP_HEIGHT, _SWEEP_LEFT, _SWEEP_TOP = 400, 230, 56, 12


@dataclass(frozen=True)
class ChartRow:
    """A labelled row of a chart, with an estimate and a link for each panel."""

    label: Content
    colour: str
    estimates: Sequence[Estimate]
    links: Sequence[str | None]


class Curve(NamedTuple):
    name: str
    colour: str
    gates: Sequence[Gate]
    links: Sequence[str]
    used: float | None = None  # the threshold in use


def styled(*content: Content) -> Html:
    return tag("div", "results", tag("style", "", _styles()), content)


@cache
def _styles() -> Html:
    return Html(files(__package__).joinpath("results.css").read_text(encoding="utf-8"))


def section(title: str, explanation: Content, *content: Content) -> Html:
    return tag("section", "", tag("h3", "", title), note(explanation), content)


def note(words: Content) -> Html | None:
    return tag("p", "note", words) if words else None


def columns(*parts: Content, weights: Sequence[int] = ()) -> Html:
    shares = weights or [1] * len(parts)
    cells = (tag("div", "", part, style=f"flex-grow:{n}") for part, n in zip(parts, shares, strict=True))
    return tag("div", "columns", cells)


def linked(name: str, classes: str, link: str | None, *content: Content, **attributes: object) -> Html:
    return tag(name, classes, *content, data_link=link, tabindex=link and 0, **attributes)


def written(value: float | None, metric: str, sign: str = "") -> str:
    if value is None:
        return "–"
    text = format(value, sign + {"acc": ".1%", "mrr": ".3f"}.get(metric[:3], ".2f"))
    return text.removesuffix("%") if sign else text  # a difference of shares is in points


def bar_panels(titles: Sequence[Content], lines: Sequence[ChartRow], metric: str, reach: float = 1) -> Html:
    """Panels of bars with 95% intervals, on one labelled scale from zero. Distances find their own end."""
    if metric == "distance_km":
        reach = _round_up(max((e.high or e.value or 0 for line in lines for e in line.estimates), default=0))
    return _chart(titles, lines, metric, 0, reach)


def differences(title: Content, lines: Sequence[ChartRow], metric: str) -> Html:
    """Differences with their 95% intervals, against a line at zero."""
    reach = _round_up(max(abs(end or 0) for line in lines for end in line.estimates[0][1:]))
    return _chart([title], lines, metric, -reach, reach)


def _chart(
    titles: Sequence[Content], lines: Sequence[ChartRow], metric: str, start: float, end: float
) -> Html:
    sign = "+" if start else ""

    def span(left: float, right: float) -> str:
        left, right = sorted(100 * (each - start) / (end - start) for each in (left, right))
        return f"left:{left:.2f}%;width:{right - left:.2f}%"

    def cell(line: ChartRow, estimate: Estimate, link: str | None) -> Html:
        n, value, low, high = estimate
        marks = (
            value is not None and tag("i", "", style=f"{span(0, value)};background:{line.colour}"),
            low is not None and high is not None and tag("s", "", style=span(low, high)),
        )
        bounds = " to ".join(written(each, metric, sign) for each in (low, high))
        return linked(
            "div",
            "cell",
            link,
            tag("span", "scale", (mark for mark in marks if mark)),
            tag("b", "", written(value, metric, sign)),
            title=None if low is None else f"95% interval {bounds}, on {n:,} cases",
        )

    unit, scale = {"acc": (" points" if start else "%", 100), "dis": (" km", 1)}.get(metric[:3], ("", 1))
    ticks = (
        tag("span", "", f"{each * scale:{sign}g}{unit}" if each else "0")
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


def sweep(curves: Sequence[Curve]) -> Html:
    """Coverage against accuracy, each from 0 to 100%."""

    def at(coverage: float, accuracy: float) -> tuple[float, float]:
        return round(_SWEEP_LEFT + coverage * _SWEEP_WIDTH, 1), round(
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
            _swatch(each.colour),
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


def _swatch(colour: str) -> Html:
    return tag("i", "key", style=f"background:{colour}")


def table(
    shown: Table, link: Callable[[int, str], str | None] | None = None, picked: int | None = None
) -> Html:
    """`link` gives where the cell of a row and a header leads. A header leads nowhere."""
    kinds = [
        "" if any(isinstance(row[at], str) for row in shown.rows) else "number"
        for at in range(len(shown.headers))
    ]

    def row(position: int, texts: list[str]) -> Html:
        values = zip(shown.headers, shown.rows[position], texts, strict=True)
        texts = [
            _rounded(header, value) if isinstance(value, float) and not isinstance(value, Money) else text
            for header, value, text in values
        ]
        links = [link and link(position, header) for header in shown.headers]
        cells = (
            linked("td", kind, own if own != links[0] else None, text, title=None if kind else text)
            for kind, own, text in zip(kinds, links, texts, strict=True)
        )
        return linked("tr", "picked" if position == picked else "", links[0], cells)

    head = tag("tr", "", (tag("th", kind, text) for kind, text in zip(kinds, shown.headers, strict=True)))
    rows = (row(position, texts) for position, texts in enumerate(shown.texts()))
    return tag("table", "", tag("thead", "", head), tag("tbody", "", rows))


def _rounded(header: str, value: float) -> str:
    digits = 0 if header == "Tokens" else 2 if header.endswith(("km", "(km)", "calls", "a case")) else 3
    return f"{value:,.{digits}f}"
