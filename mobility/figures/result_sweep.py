"""How many cases a fast path settles at each threshold, against how many of those it gets right."""

from collections.abc import Sequence
from typing import NamedTuple

from mobility.evaluation.analysis.stages import Gate
from mobility.figures.markup import Content, Html, join, linked, tag

_WIDTH, _HEIGHT, _LEFT, _TOP = 400, 230, 56, 12


class Curve(NamedTuple):
    name: str
    colour: str
    gates: Sequence[Gate]
    links: Sequence[str]
    used: float | None = None  # the threshold in use


def sweep(curves: Sequence[Curve]) -> Html:
    """Coverage against accuracy, each from 0 to 100%."""

    def at(coverage: float, accuracy: float) -> tuple[float, float]:
        return round(_LEFT + coverage * _WIDTH, 1), round(_TOP + (1 - accuracy) * _HEIGHT, 1)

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
