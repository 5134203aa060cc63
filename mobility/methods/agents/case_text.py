"""A case in the words that a model gets: short handles, and no id, date or coordinate."""

import math
import re
from collections.abc import Iterator

import numpy as np

from mobility.core.arrays import Floats, Ints, commonest
from mobility.core.clock import WEEKDAYS
from mobility.core.wording import duration, one_line, time_of_day
from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.habits import NEAR_HOURS
from mobility.history.places import facts_of
from mobility.methods.work import Work, work_of
from mobility.tracing.events import Sentence, say

DIARY_VISITS = 200
LONGEST_NAME = 40
LONGEST_RESULT = 1200
CATEGORIES_OFFERED = 20
REGIONS_OFFERED = 8
FINEST_REGION_SENT = 6  # characters of a Plus Code: about 5 km. A longer code is as good as a coordinate.
_HANDLE = re.compile(r"\b(P\d+)\b")
_COMPASS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")


class CaseText:
    """Writes a case for a prompt, with no id, date or coordinate.

    A place is a handle such as P3. Handles go in order of first mention, and last for the whole case.

    Args:
        case: The case.
        own_handles: Number the places afresh, for a conversation that stands apart from the others.
    """

    def __init__(self, case: Case, *, own_handles: bool = False) -> None:
        self.case = case
        work = Work() if own_handles else work_of(case)
        self.handles, self._region_handles = work.handles, work.region_handles
        self._hides_regions = (
            case.places.surface == "earth" and case.settings.region_length > FINEST_REGION_SENT
        )

    def handle(self, place: int) -> str:
        """The handle of a `place`."""
        return self.handles.setdefault(int(place), f"P{len(self.handles) + 1}")

    @property
    def places(self) -> dict[str, int]:
        """Every place mentioned so far, by handle."""
        return {handle: place for place, handle in self.handles.items()}

    def mentioned(self, text: str) -> list[int]:
        """The places whose handles are in a `text`, in the order of their handles."""
        found = set(_HANDLE.findall(text))
        return [place for place, handle in self.handles.items() if handle in found]

    def read(self, text: str) -> Sentence:
        """A model's `text` as evidence, in which each handle has become its place."""
        places = self.places
        return tuple(places.get(part, part) for part in _HANDLE.split(text) if part)

    def forget_after(self, count: int) -> None:
        """Keep only the first `count` handles."""
        while len(self.handles) > count:
            self.handles.popitem()

    def place(self, place: int) -> str:
        """The handle of a `place`, with its name and category if it has any."""
        facts = facts_of(self.case.places, place)
        # An area's category is only its commonest kind of venue, and would mislead as a label.
        category = facts.category if self.case.places.kind == "checkins" else ""
        known = dict.fromkeys(self.word(text) for text in (facts.name, category) if text)
        return f"{self.handle(place)} {', '.join(known)}".rstrip()

    def located(self, place: int) -> str:
        """`place`, with its distance and direction from the last one, which is all that labels a cell."""
        here = self.case.last_place
        where = "the last place" if place == here else bearing(self.case, here, place)
        return f"{self.place(place)} ({where})"

    def word(self, name: str) -> str:
        """A `name` from the data, cut to one short line."""
        return one_line(name, LONGEST_NAME)

    def region(self, name: str) -> str:
        """The `name` of a region, or a handle such as R2 if the name would give a position away."""
        if not self._hides_regions:
            return name
        return self._region_handles.setdefault(name, f"R{len(self._region_handles) + 1}")

    def region_of(self, place: int) -> str:
        return self.region(self.case.regions.names[self.case.regions.of_place[place]])

    def sentence(self, sentence: Sentence, spelt_out: bool = False) -> str:
        """A `sentence` of evidence. A place is labelled at its first mention, or with `spelt_out` always."""

        def name(place: int) -> str:
            return self.handle(place) if place in self.handles and not spelt_out else self.located(place)

        text = say(sentence, name)
        if self._hides_regions:
            text = re.sub(r"\b[2-9CFGHJMPQRVWX]{8,10}\b", lambda code: self.region(code[0]), text)
        return one_line(text, LONGEST_RESULT)

    def target(self) -> str:
        """The target time, or that it is hidden."""
        now = self.case.now
        when = f"{WEEKDAYS[now.weekday]} {time_of_day(now.hour)}"
        if self.case.time_hidden:
            return f"It is now {when}. The target is the user's next visit, whose time is not given."
        return f"Target time: {when}."

    def situation(self) -> str:
        """`target`, with where and how long before the user was last seen."""
        case = self.case
        ago = duration(case.query.time - int(case.recent.time[-1]))
        return f"{self.target()} Last seen {ago} earlier at {self.place(case.last_place)}."

    def visits(self, visits: Visits, rows: int) -> str:
        """The last `rows` of these `visits`, a line to a day. A place is spelt out only the first time."""
        days: dict[str, list[str]] = {}
        seen = set()
        for place, day, weekday, hour in calendar(visits.take(slice(-rows, None))):
            what = self.handle(place) if place in seen else self.place(place)
            days.setdefault(day_name(self.case, day, weekday), []).append(f"{time_of_day(hour)} {what}")
            seen.add(place)
        return "\n".join(f"{day}: {'; '.join(entries)}" for day, entries in days.items())

    def history(self, rows: int) -> str:
        """The last `rows` of all the user's visits, also where the statistics are frozen."""
        own, recent = self.case.own.take(slice(-rows, None)), self.case.recent
        older = own.take(own.time < recent.time[0])
        return self.visits(Visits._make(map(np.concatenate, zip(older, recent, strict=True))), rows)

    def usual(self, kind: str, places: Ints | None = None) -> dict[str, int]:
        """The commonest categories or regions of these places, or of the user's visits, with counts."""
        case = self.case
        if places is None:
            places = (case.own if case.own.size else case.recent).place
        if kind == "category":
            numbers, counts = commonest(case.places.category[places][case.places.category[places] >= 0])
            names = map(self.word, case.places.category_names[numbers[:CATEGORIES_OFFERED]])
        else:
            numbers, counts = commonest(case.regions.of_place[places])
            names = map(self.region, case.regions.names[numbers[:REGIONS_OFFERED]])
        return dict(zip(names, counts.tolist(), strict=False))

    def names_of(self, kind: str) -> list[str]:
        """Every "category" or "region"."""
        return (self.case.places.category_names if kind == "category" else self.case.regions.names).tolist()

    def name(self, kind: str, name: str) -> str:
        """What a model is told to call a category or a region."""
        return self.word(name) if kind == "category" else self.region(name)

    def vocabulary(self, kind: str) -> dict[str, str]:
        """The categories or regions that a model can name, by the word for each."""
        names = self._region_handles if kind == "region" and self._hides_regions else self.names_of(kind)
        return {self.name(kind, name): name for name in list(names)}

    def diary(self, rows: int) -> str:
        """The last `rows` of the user's first 1, 2, 4, 8... visits, by category, with no handle or target.

        It stays the same until their history doubles, so the reply cache answers a prompt about it.
        """
        case, words = self.case, CaseText(self.case, own_handles=True)
        past = case.own.take(slice(2 ** case.own.size.bit_length() // 2))
        if not past.size:
            return "No earlier visits are on record."
        days: dict[tuple[int, int], list[str]] = {}
        for place, day, weekday, hour in calendar(past.take(slice(-rows, None))):
            what = words.word(case.places.category_name(place)) or f"region {words.region_of(place)}"
            days.setdefault((day, weekday), []).append(f"{time_of_day(hour)} {what}")
        lines = (f"{WEEKDAYS[weekday][:3]}: {'; '.join(visits)}" for (_, weekday), visits in days.items())
        counts = tally(words.usual("category", past.place), rows)
        return "\n".join((f"Visits by category: {counts or 'unknown'}", "Days, oldest first:", *lines))


def tally(counts: dict[str, int], most: int | None = None) -> str:
    """The first few counts, such as "Bar (4), Gym (1)"."""
    return ", ".join(f"{name} ({count})" for name, count in list(counts.items())[:most])


def calendar(visits: Visits) -> Iterator[tuple[int, int, int, float]]:
    """Each visit's place, day, weekday and hour."""
    columns = (visits.place, visits.day, visits.weekday, visits.hour)
    return zip(*(column.tolist() for column in columns), strict=True)


def bearing(case: Case, origin: int, place: int) -> str:
    """The distance and direction of a place from the `origin`, such as "1.5 km NE"."""
    where = np.array([place])
    km, (east, north) = case.places.distance_km(origin, where)[0], case.places.offsets_km(origin, where)
    if math.isnan(km):
        return "unknown"
    point = _COMPASS[round(math.atan2(north[0], east[0]) / (math.pi / 4)) % len(_COMPASS)]
    return "0.0 km" if km < 0.05 else f"{km:.1f} km {point}"


def day_name(case: Case, day: int, weekday: int) -> str:
    """A day without its date, such as "Mon, 3 days ago"."""
    ago = case.now.day - day
    when = {0: "today", 1: "yesterday"}.get(ago, f"{ago} days ago")
    return f"{WEEKDAYS[weekday][:3]}, {when}"


def near_this_hour(case: Case) -> str:
    return f"within {NEAR_HOURS} h of {time_of_day(case.now.hour)}"


def last_visits(case: Case, places: Ints) -> list[str]:
    """How long ago the user was last at each place. Days are the calendar's, as in `day_name`."""
    latest: dict[int, tuple[int, int]] = {}
    for visits in (case.own, case.recent):
        there = visits.take(np.isin(visits.place, places))
        ago = zip((case.now.day - there.day).tolist(), (case.query.time - there.time).tolist(), strict=True)
        latest.update(zip(there.place.tolist(), ago, strict=True))

    def written(days: int, seconds: int) -> str:
        return f"{days} days ago" if days > 1 else f"{duration(seconds)} ago"

    return [written(*latest[place]) if place in latest else "never" for place in places.tolist()]


def rows_of(*columns: Floats | Ints | list[str]) -> list[str]:
    """A table's rows, with commas between the columns. An array is written as whole numbers."""
    cells = (column if isinstance(column, list) else [f"{n:.0f}" for n in column] for column in columns)
    return [", ".join(row) for row in zip(*cells, strict=True)]
