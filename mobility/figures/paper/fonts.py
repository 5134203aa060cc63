"""Choosing installed fonts that can draw a figure's text."""

from functools import cache

from matplotlib.font_manager import fontManager, get_font, weight_dict

# These three share their widths, so an SVG keeps its layout on a machine that has only another of them.
_USUAL = ("Arial", "Helvetica", "Liberation Sans")
_BUNDLED = "DejaVu Sans"
SVG_STAND_INS = ", ".join(f"'{name}'" for name in _USUAL) + ", sans-serif"


def families_for(text: str, bold: bool = False) -> tuple[list[str], set[str]]:
    """Font families in the order to try them, and the characters that none of them has."""
    files = _files(bold)
    families = [*[name for name in _USUAL if name in files][:1], _BUNDLED]
    missing = set(map(ord, text)).difference(*(_characters(files[name]) for name in families))
    for name, file in files.items() if missing else ():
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
    """Each family's upright face nearest to a weight, with plain sans-serif families first."""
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
