"""Results as light HTML. Whatever can be clicked carries `data-link`: the query string of where it leads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mobility.evaluation.scoring.intervals import Estimate
from mobility.figures.markup import Content, Html, asset, linked, tag

_SCALE = (
    "position:relative;display:block;flex:1;height:1em;"
    "background:linear-gradient(#8884,#8884) center/1px 100% no-repeat,#8881"
)
_WHISKER = (
    "top:25%;height:50%;border:solid;border-width:0 1px;"
    "background:linear-gradient(currentColor,currentColor) center/100% 1px no-repeat"
)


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
