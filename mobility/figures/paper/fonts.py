"""Choosing installed fonts that can draw a figure's text."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

# These three share their widths, so an SVG keeps its layout on a machine that has only another of them.
_USUAL = ("Arial", "Helvetica", "Liberation Sans")
_BUNDLED = "DejaVu Sans"


def families_for(text: str) -> tuple[list[str], set[str]]:
    """Font families in the order to try them, and the characters that none of them has."""
    installed = {font.name for font in fontManager.ttflist if not font.name.startswith("Last Resort")}
    families = [*[name for name in _USUAL if name in installed][:1], _BUNDLED]
    missing = set(map(ord, text)).difference(*map(_characters, families))
    for name in sorted(
        installed, key=lambda name: ("Sans" not in name, "Mono" in name, "JP" not in name, name)
    ):
        if missing and missing & _characters(name):
            families.append(name)
            missing -= _characters(name)
    return families, set(map(chr, missing))


def svg_stand_ins() -> str:
    """What a viewer should try after the fonts that this machine has."""
    return ", ".join(f"'{name}'" for name in _USUAL) + ", sans-serif"


@cache
def _characters(family: str) -> frozenset[int]:
    try:
        font = get_font(findfont(FontProperties([family]), fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):  # removed since matplotlib listed it, or only bitmaps
        return frozenset()
    return frozenset(font.get_charmap())
