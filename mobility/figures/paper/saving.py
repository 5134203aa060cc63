"""A sheet as a file that a publisher accepts, and that is the same every time."""

import io
import re
import threading
import warnings
from collections.abc import Callable

import matplotlib.style

from mobility.figures.paper.fonts import SVG_STAND_INS, is_truetype
from mobility.figures.paper.sheet import Sheet, plain

PNG_DPI = 400
# Text stays text: publishers refuse Type 3 fonts, and authors edit SVG. The salt makes files repeatable.
_SETTINGS = {
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.hinting": "no_hinting",
    "svg.hashsalt": "mobility-lab",
}
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings belong to the whole process


def saved(draw: Callable[[], Sheet], form: str, credit: str) -> bytes:
    """As "pdf", "svg" or "png"."""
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
