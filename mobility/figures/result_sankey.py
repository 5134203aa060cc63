"""Where the truth gets lost. It is drawn as bars and bands, since Plotly's Sankey reports no clicks."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mobility.evaluation.analysis.browsing import in_step_order
from mobility.evaluation.analysis.causes import loss_label
from mobility.evaluation.analysis.stages import losses_of
from mobility.evaluation.analysis.strata import LABELS
from mobility.figures import palette, text
from mobility.figures.result_charts import axis, figure, targets

_NODE_WIDTH, _LEFT, _RIGHT = 0.025, 0.14, 0.48
_SMALLEST_SLOT = 0.085  # room for a label, as a share of all the cases
_GAP = 0.03


def sankey(cases: pd.DataFrame, height: int) -> go.Figure:
    """From IH and OOH to the verdicts. A key is "stratum:NAME" or "loss:NAME"."""
    losses = losses_of(cases)
    counts = pd.crosstab(cases["ih"].map({True: "ih", False: "ooh"}), losses)[in_step_order(losses)]
    shares = counts / len(cases)
    left, right = _stacked(shares.sum(axis=1)), _stacked(shares.sum())
    total = max(right["end"].iloc[-1], left["end"].iloc[-1])
    left[["top", "middle"]] += (total - left["end"].iloc[-1]) / 2

    shapes = []
    for (stratum, loss), share in shares.stack().items():
        start = left["top"][stratum] + shares.loc[stratum, :loss].sum() - share
        end = right["top"][loss] + shares.loc[:stratum, loss].sum() - share
        shapes.append(_band(start, end, share, _colour(loss)))

    sources = [f"{LABELS[stratum]}<br>{count:,}" for stratum, count in counts.sum(axis=1).items()]
    ends = [f" {text.plotly(loss_label(loss))} · {count:,}" for loss, count in counts.sum().items()]
    traces = [
        *_nodes(left, "stratum", sources, [palette.CANDIDATE] * len(left), _LEFT - _NODE_WIDTH, (0, _LEFT)),
        *_nodes(right, "loss", ends, list(map(_colour, right.index)), _RIGHT, (_RIGHT, 1)),
    ]
    hidden = {"xaxis": axis(range=[0, 1], visible=False), "yaxis": axis(range=[total, 0], visible=False)}
    return figure(traces, height, shapes=shapes, margin=dict.fromkeys("lrtb", 2), **hidden)


def _colour(loss: str) -> str:
    return palette.RIGHT if loss == "right" else palette.WRONG


def _stacked(shares: "pd.Series[float]") -> pd.DataFrame:
    slot = np.maximum(shares, _SMALLEST_SLOT) + _GAP
    middle = slot.cumsum() - slot / 2
    columns = {"share": shares, "slot": slot, "middle": middle, "top": middle - shares / 2}
    return pd.DataFrame({**columns, "end": slot.cumsum()})


def _band(start: float, end: float, share: float, colour: str) -> dict[str, Any]:
    bend, low_start, low_end = (_LEFT + _RIGHT) / 2, start + share, end + share
    path = (
        f"M{_LEFT},{start:f} C{bend},{start:f} {bend},{end:f} {_RIGHT},{end:f} L{_RIGHT},{low_end:f} "
        f"C{bend},{low_end:f} {bend},{low_start:f} {_LEFT},{low_start:f} Z"
    )
    return {"type": "path", "path": path, "fillcolor": colour, "opacity": 0.28, "line": {"width": 0}}


def _nodes(
    nodes: pd.DataFrame, kind: str, labels: list[str], colours: list[str], x: float, span: tuple[float, float]
) -> list[dict[str, Any]]:
    count, middles, first = len(nodes), nodes["middle"].tolist(), kind == "stratum"
    hovers = [f"{share:.1%} of these cases. Click for them." for share in nodes["share"]]
    area = {"base": span[0], "x": [span[1] - span[0]] * count, "y": middles, "width": nodes["slot"].tolist()}
    return [
        targets([f"{kind}:{name}" for name in nodes.index], hovers, "rgba(0,0,0,0)", **area),
        {
            "type": "bar",
            "orientation": "h",
            "base": x,
            "x": [_NODE_WIDTH] * count,
            "y": middles,
            "width": np.maximum(nodes["share"], 0.006).tolist(),
            "marker": {"color": colours, "line": {"width": 0}},
            "hoverinfo": "skip",
        },
        {
            "type": "scatter",
            "mode": "text",
            "x": [x - 0.01 if first else x + _NODE_WIDTH] * count,
            "y": middles,
            "text": labels,
            "textposition": "middle left" if first else "middle right",
            "cliponaxis": False,
            "hoverinfo": "skip",
        },
    ]
