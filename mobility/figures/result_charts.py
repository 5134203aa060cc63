"""Charts of results. Whatever can be clicked carries a key, as its first `customdata`."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any

import plotly.graph_objects as go

from mobility.evaluation.analysis.intervals import Estimate
from mobility.evaluation.analysis.stages import Gate
from mobility.figures import palette, text

FAINT = "rgba(128,128,128,0.09)"
INK = "#747b87"
_LABEL_WIDTH = 24
_GAP = 0.04

Trace = dict[str, Any]


@dataclass(frozen=True)
class Line:
    """A labelled line of a chart, with an estimate for each panel."""

    label: str
    colour: str
    estimates: Sequence[Estimate]


def figure(traces: list[Trace], height: int, **layout: Any) -> go.Figure:
    plain = {"margin": {"l": 0, "r": 4, "t": 28, "b": 4}, "showlegend": False, "barmode": "overlay"}
    return go.Figure(traces, {**plain, "height": height, "dragmode": False, **layout})


def axis(**options: Any) -> dict[str, Any]:
    return {"fixedrange": True, "showgrid": False, "zeroline": False, **options}


def targets(keys: Sequence[str], hovers: Sequence[str], colour: str, **geometry: Any) -> Trace:
    """Wide bars that take the clicks and hovers, so that a value of zero can be picked too."""
    return {
        "type": "bar",
        "orientation": "h",
        "marker": {"color": colour, "line": {"width": 0}},
        "customdata": [[key] for key in keys],
        "hovertext": list(hovers),
        "hoverinfo": "text",
        **geometry,
    }


def bar_panels(titles: Sequence[str], lines: Sequence[Line], metric: str) -> go.Figure:
    """Panels of bars with 95% intervals, on one scale. A key is "line:panel"."""
    ends = [each.high or each.value or 0 for line in lines for each in line.estimates]
    reach = (max(ends, default=0) or 1) * (1.1 + 0.15 * len(titles))
    traces: list[Trace] = []
    layout: dict[str, Any] = {"yaxis": _labels(lines), "annotations": []}
    positions, width = list(range(len(lines))), (1 + _GAP) / len(titles)
    fills = {
        "color": [line.colour for line in lines],
        "opacity": [0.42 if line.colour == palette.BASELINE else 0.85 for line in lines],
    }
    for panel, title in enumerate(titles):
        estimates, on = [line.estimates[panel] for line in lines], {"xaxis": f"x{panel + 1}", "y": positions}
        domain = [panel * width, min((panel + 1) * width - _GAP, 1)]
        layout[f"xaxis{panel + 1}"] = axis(domain=domain, range=[0, reach], visible=False)
        above = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom", "showarrow": False}
        layout["annotations"].append({"text": title, "x": domain[0], "y": 1, **above})
        keys = [f"{position}:{panel}" for position in positions]
        hovers = [_hover(line.label, each, metric) for line, each in zip(lines, estimates, strict=True)]
        bars = {"type": "bar", "orientation": "h", "marker": fills}
        values = {"type": "scatter", "mode": "text", "textposition": "middle left", "cliponaxis": False}
        traces += [
            targets(keys, hovers, FAINT, x=[reach] * len(lines), **on),
            {**bars, **_intervals(estimates, INK), **on},
            {
                **values,
                "x": [reach] * len(lines),
                "text": [f"{_written(each.value, metric)} " for each in estimates],
                "hoverinfo": "skip",
                **on,
            },
        ]
    return figure(traces, _height(lines), bargap=0.28, **layout)


def differences(lines: Sequence[Line], metric: str, title: str) -> go.Figure:
    """Differences with their 95% intervals, against a line at zero. A key is a line's position."""
    estimates, positions = [line.estimates[0] for line in lines], list(range(len(lines)))
    reach = 1.15 * (max(abs(end or 0) for each in estimates for end in each[1:]) or 0.01)
    hovers = [_hover(line.label, line.estimates[0], metric, "+") for line in lines]
    band = {"x": [2 * reach] * len(lines), "base": -reach, "y": positions}
    dots = {"type": "scatter", "mode": "markers", "marker": {"size": 11, "color": [n.colour for n in lines]}}
    ticks = ".1~%" if metric.startswith("acc") else ".3~f"
    return figure(
        [
            targets(list(map(str, positions)), hovers, FAINT, **band),
            {**dots, **_intervals(estimates, INK), "y": positions},
        ],
        _height(lines) + 40,
        xaxis=axis(range=[-reach, reach], tickformat=ticks, title=text.plotly(title), automargin=True),
        yaxis=_labels(lines),
        shapes=[
            {
                "type": "line",
                "x0": 0,
                "x1": 0,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "line": {"color": INK, "width": 1},
            }
        ],
        margin={"l": 0, "r": 4, "t": 4, "b": 4},
        bargap=0.2,
    )


def sweep(curves: Sequence[tuple[str, str, Sequence[Gate], float | None]]) -> go.Figure:
    """Coverage against accuracy, for (name, colour, gates, the threshold in use). A key is "curve:gate"."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers+text",
            "name": text.plotly(name),
            "x": [gate.coverage for gate in gates],
            "y": [gate.accuracy for gate in gates],
            "line": {"color": colour},
            "marker": {"size": [14 if gate.threshold == used else 7 for gate in gates]},
            "text": [f"in use: {used:.0%}" if gate.threshold == used else "" for gate in gates],
            "textposition": "top right",
            "cliponaxis": False,
            "customdata": [[f"{curve}:{n}", gate.threshold] for n, gate in enumerate(gates)],
            "hovertemplate": "At %{customdata[1]:.0%}: settles %{x:.1%}, right in %{y:.1%}<extra></extra>",
        }
        for curve, (name, colour, gates, used) in enumerate(curves)
    ]
    shares = {"tickformat": ".0%", "showgrid": True, "automargin": True}
    return figure(
        traces,
        340,
        xaxis=axis(title="Share of cases settled at once", rangemode="tozero", **shares),
        yaxis=axis(title="Acc@1 on those cases", **shares),
        showlegend=True,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    )


def _written(value: float | None, metric: str, sign: str = "") -> str:
    if value is None:
        return "–"
    return format(value, sign + {"acc": ".1%", "mrr": ".3f"}.get(metric[:3], ".2f"))


def _intervals(estimates: Sequence[Estimate], colour: str) -> Trace:
    def reaches(bounds: Sequence[float | None]) -> list[float]:
        pairs = zip(bounds, estimates, strict=True)
        return [0 if bound is None else abs(bound - (each.value or 0)) for bound, each in pairs]

    above, below = reaches([each.high for each in estimates]), reaches([each.low for each in estimates])
    whiskers = {"array": above, "arrayminus": below, "color": colour, "thickness": 1.4, "width": 3}
    return {"x": [each.value for each in estimates], "error_x": whiskers, "hoverinfo": "skip"}


def _hover(label: str, estimate: Estimate, metric: str, sign: str = "") -> str:
    value, low, high = (_written(each, metric, sign) for each in estimate[1:])
    return (
        f"<b>{text.plotly(label)}</b><br>{value} ({low} to {high}), n = {estimate.n:,}<br>Click for the cases"
    )


def _wrapped(label: str) -> list[str]:
    return wrap(label, _LABEL_WIDTH, max_lines=2, placeholder="…", break_on_hyphens=False)


def _labels(lines: Sequence[Line]) -> dict[str, Any]:
    names = ["<br>".join(map(text.plotly, _wrapped(line.label))) for line in lines]
    ticks = {"tickvals": list(range(len(lines))), "ticktext": names, "ticklabelstandoff": 6}
    return axis(range=[len(lines) - 0.5, -0.5], automargin=True, **ticks)


def _height(lines: Sequence[Line]) -> int:
    return 34 + len(lines) * (36 if any(len(_wrapped(line.label)) > 1 for line in lines) else 30)
