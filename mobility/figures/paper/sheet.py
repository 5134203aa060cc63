"""A sheet of paper to draw a figure on, the fonts for its text, and saving it as a file.

A sheet is measured in points from its top left corner. Text on it is never read as markup.
"""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager, get_font, weight_dict
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from mobility.figures import palette

COLUMN, PAGE = 240.0, 504.0  # points: 3.33 and 7 inches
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
    "rival": {"marker": "D", "ms": 5.5, "mfc": palette.REGION, "mec": INK, "mew": 0.5},
    "first": {"marker": "o", "ms": 8.4, "mfc": palette.ANSWER, "mec": palette.ANSWER, "mew": 0.7},
    "top": {"marker": "o", "ms": 8.4, "mfc": "white", "mec": palette.ANSWER, "mew": 0.7},
}
# XML has no way to write most of these.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LINE_BREAKS = re.compile(r"(?= )|(?<=[^\W\d]-)(?=[A-Z])")  # at a space, or inside "Chelsea-Flatiron"
# These three share their widths, so an SVG keeps its layout on a machine that has only another of them.
_USUAL = ("Arial", "Helvetica", "Liberation Sans")
_BUNDLED = "DejaVu Sans"
SVG_STAND_INS = ", ".join(f"'{name}'" for name in _USUAL) + ", sans-serif"
PNG_DPI = 400
# Text stays text: publishers refuse Type 3 fonts, and authors edit SVG. The salt makes files repeatable.
_SETTINGS = {
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.hinting": "no_hinting",
    "svg.hashsalt": "mobility-lab",
}
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings belong to the whole process


def plain(words: str) -> str:
    """Text on one line, with no control characters."""
    return " ".join(_CONTROL.sub(" ", words).split())


class Sheet:
    """A figure being drawn. Its height is given last, once everything has been laid out."""

    def __init__(self, width: float) -> None:
        self.width, self.figure = width, Figure()
        self.axes: Axes = self.figure.add_axes((0, 0, 1, 1), frameon=False)
        self.axes.set_axis_off()
        self.families: set[str] = set()
        self.undrawable: set[str] = set()

    def cut_at(self, height: float) -> None:
        """Set the sheet's height."""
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
        """Write one line with its middle at `y`, shortened to fit `room`. Returns its width."""
        words = plain(words)
        if room is not None and self.measure(words[:300], size, bold) > room:
            first_line = self.wrapped(words[:300], room - self.measure("…", size, bold), size, bold)[0]
            words = f"{first_line.rstrip(' ·,')}…"
        style = {"color": INK, "zorder": 9, "parse_math": False, **style}
        self.axes.text(x, y + 0.35 * size, words, fontproperties=self._font(words, size, bold), **style)
        return self.measure(words, size, bold)

    def paragraph(
        self, x: float, y: float, words: str, room: float, size: float = SIZE, **style: Any
    ) -> float:
        """Write wrapped text below `y`. Returns where it ends."""
        lines = self.wrapped(words, room, size, style.get("bold", False))
        for row, line in enumerate(lines):
            self.text(x, y + 1.25 * size * (row + 0.5), line, size, **style)
        return y + 1.25 * size * len(lines)

    def wrapped(self, words: str, room: float, size: float = SIZE, bold: bool = False) -> list[str]:
        """Split text into lines that fit `room`. A word that is wider is split between its characters."""
        lines = [""]
        for word in _LINE_BREAKS.split(plain(words)):
            pieces = [word] if self.measure(word, size, bold) <= room else list(word)
            for piece in pieces:
                if lines[-1] and self.measure(lines[-1] + piece, size, bold) > room:
                    lines.append("")
                lines[-1] = (lines[-1] + piece).lstrip()
        return lines

    def measure(self, words: str, size: float = SIZE, bold: bool = False) -> float:
        """The width of a line of text."""
        words = plain(words)
        return text_to_path.get_text_width_height_descent(words, self._font(words, size, bold), False)[0]

    def marks(self, kind: str, points: Sequence[Sequence[float]] | Any, **style: Any) -> None:
        """Draw one of the `MARKS` at each point."""
        if len(points):
            style = {"linestyle": "none", "zorder": 6, **MARKS[kind], **style}
            self.axes.plot(*zip(*points, strict=True), **style)

    def badge(self, x: float, y: float, rank: int) -> None:
        """Draw a rank in a circle. The first is filled."""
        kind, colour = ("first", "white") if rank == 1 else ("top", palette.ANSWER)
        self.marks(kind, [(x, y)], zorder=8)
        self.text(x, y, str(rank), SMALL, bold=True, ha="center", color=colour)

    def line(
        self, points: Sequence[Sequence[float]] | Any, color: str = RULE, lw: float = 0.5, **style: Any
    ) -> None:
        self.axes.plot(*zip(*points, strict=True), color=color, lw=lw, **style)

    def box(self, x: float, y: float, width: float, height: float, **style: Any) -> None:
        self.axes.add_artist(Rectangle((x, y), width, height, **style))

    def _font(self, words: str, size: float, bold: bool) -> FontProperties:
        families, missing = families_for(words, bold)
        self.families.update(families)
        self.undrawable |= missing
        return FontProperties(family=families, size=size, weight="bold" if bold else "normal")


def saved(draw: Callable[[], Sheet], form: str, credit: str) -> bytes:
    """Draw a sheet, and return it as "pdf", "svg" or "png". The same drawing always gives the same bytes."""
    file = io.BytesIO()
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the figure says so itself
        sheet = draw()
        if not all(map(is_truetype, sheet.families)):
            # Matplotlib would label such a font as TrueType, which makes an invalid PDF.
            matplotlib.rcParams["pdf.fonttype"] = 3
        credit = plain(credit)
        metadata = {
            "pdf": {"Subject": credit, "CreationDate": None},
            "svg": {"Description": credit, "Date": None},
            "png": {"Description": credit},
        }
        sheet.figure.savefig(file, format=form, dpi=PNG_DPI, metadata=metadata[form])
    if form != "svg":
        return file.getvalue()
    stand_ins = rf"\1, {SVG_STAND_INS}".encode()
    return re.sub(rb"""(<text style="[^"]*font-family: [^;"]*)""", stand_ins, file.getvalue())


def families_for(text: str, bold: bool = False) -> tuple[list[str], set[str]]:
    """Font families in the order to try them, and the characters that none of them has."""
    files = _files(bold)
    installed = [name for name in _USUAL if name in files]
    families = [*installed[:1], _BUNDLED]
    missing = set(map(ord, text)).difference(*(_characters(files[name]) for name in families))
    for name, file in files.items():
        if missing and (found := missing & _characters(file)):
            families.append(name)
            missing -= found
    return families, set(map(chr, missing))


def is_truetype(family: str) -> bool:
    """False for a font with PostScript outlines, as most CJK fonts have."""
    limits = get_font(_files(False)[family]).get_sfnt_table("maxp")
    return bool(limits and limits["version"][0] == 1)


@cache
def _files(bold: bool) -> dict[str, str]:
    """The file of each family's upright face that is nearest to a weight, sans-serif families first."""
    wanted = weight_dict["bold" if bold else "normal"]
    upright = (font for font in fontManager.ttflist if (font.style, font.stretch) == ("normal", "normal"))
    faces = sorted(
        upright, key=lambda font: -abs(int(weight_dict.get(str(font.weight), font.weight)) - wanted)
    )
    files = {font.name: font.fname for font in faces if not font.name.startswith("Last Resort")}
    order = sorted(files, key=lambda name: ("Sans" not in name, "Mono" in name, "JP" not in name, name))
    return {name: files[name] for name in order}


@cache
def _characters(file: str) -> frozenset[int]:
    try:
        return frozenset(get_font(file).get_charmap())
    except (OSError, RuntimeError):  # removed since matplotlib listed it, or only bitmaps
        return frozenset()
