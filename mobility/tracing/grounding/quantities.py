"""The places and numbers in a text, each number with its unit and the places that it speaks of."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Unit = Literal["", "share", "km", "minutes", "clock"]
HANDLE = re.compile(r"\bP\d{1,9}\b")
_DAY = 24 * 60
_UNITS: dict[str, tuple[Unit, float]] = {
    r"%|percent(?:age points?)?|per cent": ("share", 0.01),
    r"km|kilomet(?:er|re)s?": ("km", 1),
    r"mi|miles?": ("km", 1.609),
    r"m|met(?:er|re)s?": ("km", 0.001),
    r"mins?|minutes?": ("minutes", 1),
    r"h|hrs?|hours?": ("minutes", 60),
    r"d|days?": ("minutes", _DAY),
    r"weeks?": ("minutes", 7 * _DAY),
    r"months?": ("minutes", 30 * _DAY),
    r"years?": ("minutes", 365 * _DAY),
}
_BARE: tuple[Unit, float] = ("", 1)
_UNIT = "|".join(f"({pattern})" for pattern in _UNITS)
_TOKEN = re.compile(
    rf"(?P<places>{HANDLE.pattern}(?: {HANDLE.pattern})*)"
    r"|(?P<stop>\. (?=[A-Z][a-z]))"
    r"|(?<![\w.])(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?!\d)"
    # Digits that are part of a word, such as a Plus Code, are no number.
    r"|(?<![\w.])(?P<digits>(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?|\.\d{1,9})"
    rf"(?!\.?\d)(?:[ -]?(?P<unit>{_UNIT}))?(?!\w)",
)


class Quantity(NamedTuple):
    value: float  # a share is of 1, and a time of day is in minutes
    unit: Unit
    digits: str
    scale: float  # what 1, as written, is worth
    start: int
    end: int
    places: frozenset[str]  # the last that were named before it, in its sentence
    column: int  # how many numbers lie between those and it

    @property
    def written(self) -> float:
        return self.value / self.scale


def quantities(text: str) -> Iterator[Quantity]:
    places, column = frozenset[str](), 0
    for found in _TOKEN.finditer(text):
        if found["places"] or found["stop"]:
            places, column = frozenset((found["places"] or "").split()), 0
        elif found["hour"]:
            minutes = 60 * int(found["hour"]) + int(found["minute"])
            yield Quantity(minutes, "clock", found[0], 1, *found.span(), places, column)
        else:
            kinds = zip(_UNITS.values(), found.groups()[-len(_UNITS) :], strict=True)
            unit, scale = next((kind for kind, written in kinds if written), _BARE)
            value = float(found["digits"].replace(",", "")) * scale
            yield Quantity(value, unit, found["digits"], scale, *found.span(), places, column)
            column += 1
