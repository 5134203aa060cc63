"""Where a number in a reason comes from: quoted, rounded, or worked out from those that were sent.

A prompt holds hundreds of numbers, and some two of them give almost any other. So arithmetic counts only
among those about the places that the reason names, within a row or a column, or with a heading's."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, product
from math import isclose
from typing import Literal, NamedTuple

from mobility.tracing.grounding.sent import Line, Sent

ROUGHLY = 0.2  # how far off a number may be that is given as "about" or "over"
ALWAYS_COUNTABLE = 12
MOST_OPERANDS = 200  # of one message, which bounds the time that a check takes
_DAY = 24 * 60
_ROUGH_BEFORE = re.compile(
    r"(?:[~≈<>≤≥]|\b(?:about|around|approx\w*\.?|roughly|nearly|almost|over|under|above|below|within|some|than"
    r"|least|most|up to|close to|last|past)) ?$|\d%? ?(?:[-–—]|to) ?$",
    re.IGNORECASE,
)
_ROUGH_AFTER = re.compile(r"\+| or (?:so|more|less|fewer)|-(?:odd|plus)| ?(?:[-–—]|to) ?\d")
_A_COUNT = re.compile(r" (?:\w+ )?(?:visits|times|check-ins|moves|transitions|stays)\b")
_A_MULTIPLE = re.compile(r" ?[x×](?!\w)|[ -](?:fold|times (?:as|more|less|the|higher|that))|:\d")
_SURE = r"(?:confiden(?:t|ce|tly)|certain(?:ty)?|sure)"
_OPINION_AFTER = re.compile(rf" {_SURE}\b", re.IGNORECASE)
_OPINION_BEFORE = re.compile(
    rf"\b(?:{_SURE}|(?:my|I|I['’]d|I would) (?:estimate|guess|say))"
    r"(?: (?:level|score|is|of|at|about|around|roughly))*[ :=(~≈]*$",
    re.IGNORECASE,
)
Unit = Literal["", "share", "km", "minutes", "clock"]
HANDLE = re.compile(r"\bP\d{1,9}\b")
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
    """A number in a text, with its unit and the places that it is about."""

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
    """The numbers and times of day in a text."""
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


class Figure(NamedTuple):
    """A number that was sent."""

    quantity: Quantity
    line: Line


class Derivation(NamedTuple):
    """How a number was got from those that were sent."""

    how: str
    figures: tuple[Figure, ...]


class _Derived(NamedTuple):
    value: float
    unit: Unit
    how: str
    figures: tuple[Figure, ...]


class Numbers:
    """The numbers that were sent, as one reason could have used them."""

    def __init__(self, sent: Sent, reason: str) -> None:
        self._reason, self._named = reason, frozenset(HANDLE.findall(reason))
        self._figures = [Figure(each, line) for line in sent.lines for each in quantities(line.text)]
        self._times = [each for each in self._figures if each.quantity.unit == "clock"]
        self.claimed = list(quantities(reason))

    def derivation(self, claim: Quantity) -> Derivation | None:
        """The simplest way to get a claimed number from those that were sent. None if there is none."""
        figures = sorted(self._figures, key=lambda each: self._remoteness(each, claim))
        if claim.unit == "clock":
            return _time_of_day(claim, [each for each in figures if each.quantity.unit == "clock"])
        figures = [each for each in figures if each.quantity.unit != "clock"]
        quoted = [each for each in figures if isclose(each.quantity.written, claim.written)]
        for each in quoted:
            if each.quantity.unit == claim.unit:
                return Derivation("Quoted", (each,))
        slack = self._slack(claim)
        # No distance or share rounds to a count.
        counts = not claim.unit and _A_COUNT.match(self._reason, claim.end)
        for each in (each for each in figures if not (counts and each.quantity.unit)):
            if any(abs(value - claim.value) < slack for value in _readings(each.quantity, claim)):
                return Derivation("Quoted" if each in quoted else "Rounded or converted", (each,))
        if quoted:
            return Derivation("Quoted", (quoted[0],))
        if self.is_beyond_checking(claim):
            return None
        for derived in self._derived():
            if abs(derived.value - claim.value) < slack and _can_stand_for(derived.unit, claim):
                return Derivation(derived.how, derived.figures)
        return None

    def is_beyond_checking(self, claim: Quantity) -> bool:
        """True for the model's own confidence, a tally of the visits listed, a multiple or a round time."""
        before, after = self._reason[: claim.start], self._reason[claim.end :]
        if _OPINION_BEFORE.search(before) or _OPINION_AFTER.match(after):
            return True
        if after == "…" or _A_MULTIPLE.match(after):  # the first was cut short
            return True
        if claim.unit == "clock":
            return claim.value % 15 == 0
        if "," in claim.digits and claim.unit == "":  # it may be a list
            written = {each.quantity.digits for each in self._figures}
            return written.issuperset(claim.digits.split(","))
        if "." in claim.digits or claim.unit == "share":
            return claim.unit == "share" and claim.value in (0, 0.5, 1)
        if claim.unit == "km" and claim.scale >= 1:
            return claim.written <= 1
        hours = 24 if claim.scale == 60 or re.match(r" ?[ap]\.?m\b", after, re.IGNORECASE) else 0
        return claim.written <= max(ALWAYS_COUNTABLE, len(self._times), hours)

    def _remoteness(self, figure: Figure, claim: Quantity) -> tuple[bool, ...]:
        """A sort key that puts first the figures about the places that the claim is about."""
        places = figure.quantity.places
        about_another = bool(places) and not places & self._named
        return not figure.line.is_about_the_case, about_another, not places & claim.places

    def _slack(self, claim: Quantity) -> float:
        """How far off a claim may be: under one in its last digit, or more if it is a round number."""
        whole, _, decimals = claim.digits.replace(",", "").partition(".")
        zeros = len(whole) - len(whole.rstrip("0")) if claim.value and not decimals else 0
        slack = max(0.999 * 10.0 ** -len(decimals), min(0.501 * 10**zeros, ROUGHLY * claim.written))
        before, after = self._reason[: claim.start], self._reason[claim.end :]
        rough = _ROUGH_BEFORE.search(before) or _ROUGH_AFTER.match(after)
        return claim.scale * max(slack, ROUGHLY * claim.written if rough else 0)

    def _derived(self) -> Iterator[_Derived]:
        """Every number that one step of arithmetic gives."""
        by_message = defaultdict(list)
        for each in self._figures:
            if each.quantity.unit != "clock" and each.line.is_about_the_case:
                by_message[each.line.message].append(each)
        stated = {each.written for each in self.claimed}
        quoted = {}  # the reason itself has these, so it may combine any two of them
        for figure in chain(*by_message.values()):
            if figure.quantity.written in stated:
                quoted[figure.quantity.value, figure.quantity.unit] = figure
        for pair in combinations(quoted.values(), 2):
            yield from _arithmetic(*pair)
        for figures in by_message.values():
            operands = list(filter(self._is_operand, figures))
            for figure in operands:
                if figure.quantity.unit == "share" or 0 < figure.quantity.value < 1:
                    yield _Derived(1 - figure.quantity.value, "share", "The remainder of a share", (figure,))
            for one, other in combinations(operands[:MOST_OPERANDS], 2):
                if _in_line(one.quantity, other.quantity):
                    yield from _arithmetic(one, other)
            yield from _totals(figures, operands)
        yield from self._from_visits()

    def _is_operand(self, figure: Figure) -> bool:
        return not self._named or not figure.quantity.places or bool(figure.quantity.places & self._named)

    def _from_visits(self) -> Iterator[_Derived]:
        """The time between two that are listed, and a place's share of them."""
        for pair in combinations(self._times[-MOST_OPERANDS:], 2):
            gap = abs(pair[0].quantity.value - pair[1].quantity.value)
            for minutes in (gap, _DAY - gap, _DAY + gap):
                yield _Derived(minutes, "minutes", "The time between two", pair)
        visits = defaultdict(list)
        for each in self._times:
            if found := HANDLE.match(each.line.text, each.quantity.end + 1):
                visits[found[0]].append(each)
        listed = sum(map(len, visits.values()))
        for own in visits.values():
            yield _Derived(len(own) / listed, "share", "A share of the visits listed", tuple(own))


def _time_of_day(claim: Quantity, times: Sequence[Figure]) -> Derivation | None:
    for each in times:
        if each.quantity.value == claim.value:
            return Derivation("Quoted", (each,))
    for each in times:
        gap = (each.quantity.value - claim.value) % (_DAY / 2)  # it may be on a 12-hour clock
        if min(gap, _DAY / 2 - gap) <= (0 if claim.value % 5 else 10):
            return Derivation("Rounded or converted", (each,))
    return None


def _readings(sent: Quantity, claim: Quantity) -> Iterator[float]:
    """What a number may be worth in a claim's terms. A table leaves its units to its heading."""
    bare_decimal = not sent.unit and "." in sent.digits and claim.unit in ("share", "km")
    if sent.unit == claim.unit or bare_decimal or (sent.unit, claim.unit) == ("share", ""):
        yield sent.value
    if sent.unit and not claim.unit:
        yield sent.written


def _can_stand_for(unit: Unit, claim: Quantity) -> bool:
    fraction = "." in claim.digits and not claim.unit
    return unit == claim.unit or fraction or (not unit and claim.unit == "km")


def _in_line(one: Quantity, other: Quantity) -> bool:
    """Whether two numbers share a row or a column, or one of them is in a heading."""
    return not (one.places and other.places) or one.places == other.places or one.column == other.column


def _arithmetic(one: Figure, other: Figure) -> Iterator[_Derived]:
    (low, unit), (high, other_unit) = sorted((one.quantity[:2], other.quantity[:2]))
    if unit != other_unit:
        return
    yield _Derived(high - low, unit, "A difference", (one, other))
    if ("." in one.quantity.digits) == ("." in other.quantity.digits):
        yield _Derived(high + low, unit, "A sum", (one, other))
        if high and not unit and "." not in one.quantity.digits:
            yield _Derived(low / high, "share", "A share", (one, other))


def _totals(figures: Sequence[Figure], operands: Sequence[Figure]) -> Iterator[_Derived]:
    """The sums of a column, of the named places' part of it, and of a list within one sentence."""
    groups = defaultdict(list)
    for part, each in (*product(["all"], figures), *product(["named"], operands)):
        found, line = each
        if found.places:
            sentence = line.text, line.text.count(". ", 0, found.start)
            for scope in (None, sentence):
                groups[part, scope, found.column, found.unit].append(each)
    for (part, _, _, unit), group in groups.items():
        total = sum(each.quantity.value * len(each.quantity.places) for each in group)
        yield _Derived(total, unit, "A sum", tuple(group))
        if total and not unit and part == "all":
            for each in group:
                if each in operands:
                    yield _Derived(each.quantity.value / total, "share", "A share", tuple(group))
