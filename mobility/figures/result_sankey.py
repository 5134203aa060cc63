"""Where the truth gets lost, as bands from IH and OOH to the verdicts."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mobility.evaluation.analysis.browsing import in_step_order
from mobility.evaluation.analysis.causes import loss_label
from mobility.evaluation.analysis.stages import losses_of
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures.markup import Content, Html, linked, tag

_WIDTH, _LEFT, _RIGHT, _NODE = 420, 56, 170, 9
_ALL, _SMALLEST_SLOT, _GAP = 220, 17, 7  # the heights of all the cases, of a label, and between nodes


def sankey(cases: pd.DataFrame, link: Callable[[str, str], str]) -> Html:
    """`link` is given "stratum" or "loss", and a node's name."""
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
    return tag("svg", "", marks, viewBox=f"0 0 {_WIDTH} {height:.0f}", aria_label="Where the truth gets lost")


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
