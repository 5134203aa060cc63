"""A sheet of paper, measured in points from its top left corner, on which text is never markup."""

import re
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from mobility.figures import palette
from mobility.figures.paper.fonts import families_for

INK, SOFT, RULE = "#1a1a1a", "#555a61", "#c9ccd1"
SIZE = 7.0
SMALL = 6.2
LINE = 9.0

# Each has a shape of its own. The map, the legend and the panels all draw them from here.
MARKS: dict[str, dict[str, Any]] = {
    "city": {"marker": ".", "ms": 1.8, "mfc": "#b4b7bd", "mew": 0},
    "own": {"marker": "o", "ms": 3.6, "mfc": "none", "mec": "#74797f", "mew": 0.5},
    "removed": {"marker": "x", "ms": 2.8, "mec": "#8d7f70", "mew": 0.6},
    "candidate": {"marker": "o", "ms": 3.4, "mfc": palette.CANDIDATE, "mec": "white", "mew": 0.3},
    "last": {"marker": "^", "ms": 7, "mfc": palette.PATH, "mec": INK, "mew": 0.5},
    "truth": {"marker": "*", "ms": 10.5, "mfc": palette.TRUTH, "mec": INK, "mew": 0.45},
    "first": {"marker": "o", "ms": 8.4, "mfc": palette.ANSWER, "mec": palette.ANSWER, "mew": 0.7},
    "top": {"marker": "o", "ms": 8.4, "mfc": "white", "mec": palette.ANSWER, "mew": 0.7},
}
_CONTROL = re.compile(
    "[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
)  # XML has no way to write most of these


def plain(words: str) -> str:
    return " ".join(_CONTROL.sub(" ", words).split())


class Sheet:
    """Its height is given last, once everything has been laid out."""

    def __init__(self, width: float) -> None:
        self.width, self.figure = width, Figure()
        self.axes: Axes = self.figure.add_axes((0, 0, 1, 1), frameon=False)
        self.axes.set_axis_off()
        self.families: set[str] = set()
        self.undrawable: set[str] = set()

    def cut_at(self, height: float) -> None:
        self.figure.set_size_inches(self.width / 72, height / 72)
        self.axes.set(xlim=(0, self.width), ylim=(height, 0))

    def text(
        self,
        x: float,
        y: float,
        words: str,
        size: float = SIZE,
        *,
        bold: bool = False,
        room: float | None = None,
        **style: Any,
    ) -> float:
        """One line with its middle at `y`, shortened to fit `room`. Returns its width."""
        words = plain(words)
        if room is not None and self.measure(words[:300], size, bold) > room:
            whole, words = words, words[:300]
            while words and (over := self.measure(f"{words}…", size, bold) - room) > 0:
                words = words[: -max(1, int(over / size))].rstrip()
            if " " in words and whole[len(words)] != " ":  # end on a whole word, where there is one
                words = words.rpartition(" ")[0]
            words = f"{words.rstrip(' ·,')}…"
        style = {"color": INK, "zorder": 9, "parse_math": False, **style}
        self.axes.text(x, y + 0.35 * size, words, fontproperties=self._font(words, size, bold), **style)
        return self.measure(words, size, bold)

    def paragraph(
        self, x: float, y: float, words: str, room: float, size: float = SIZE, **style: Any
    ) -> float:
        """Wrapped text below `y`. Returns where it ends."""
        lines = self.wrapped(words, room, size, style.get("bold", False))
        for row, line in enumerate(lines):
            self.text(x, y + 1.25 * size * (row + 0.5), line, size, room=room, **style)
        return y + 1.25 * size * len(lines)

    def wrapped(self, words: str, room: float, size: float = SIZE, bold: bool = False) -> list[str]:
        """Lines that end at a space or after a hyphen. A word wider than `room` has a line to itself."""
        lines = [""]
        for word in re.split(r"(?= )|(?<=[^\W\d]-)(?=[A-Z])", plain(words)):
            if lines[-1] and self.measure(lines[-1] + word, size, bold) > room:
                lines.append("")
            lines[-1] = (lines[-1] + word).lstrip()
        return lines

    def measure(self, words: str, size: float = SIZE, bold: bool = False) -> float:
        words = plain(words)
        return text_to_path.get_text_width_height_descent(words, self._font(words, size, bold), False)[0]

    def marks(self, kind: str, points: Sequence[Sequence[float]] | Any, **style: Any) -> None:
        if len(points):
            style = {"linestyle": "none", "zorder": 6, **MARKS[kind], **style}
            self.axes.plot(*zip(*points, strict=True), **style)

    def badge(self, x: float, y: float, rank: int) -> None:
        self.marks("first" if rank == 1 else "top", [(x, y)], zorder=8)
        self.text(
            x, y, str(rank), SMALL, bold=True, ha="center", color="white" if rank == 1 else palette.ANSWER
        )

    def line(
        self, points: Sequence[Sequence[float]] | Any, color: str = RULE, lw: float = 0.5, **style: Any
    ) -> None:
        self.axes.plot(*zip(*points, strict=True), color=color, lw=lw, **style)

    def box(self, x: float, y: float, width: float, height: float, **style: Any) -> Rectangle:
        rectangle = Rectangle((x, y), width, height, **style)
        self.axes.add_artist(rectangle)
        return rectangle

    def _font(self, words: str, size: float, bold: bool) -> FontProperties:
        families, missing = families_for(words, bold)
        self.families.update(families)
        self.undrawable |= missing
        return FontProperties(family=families, size=size, weight="bold" if bold else "normal")
