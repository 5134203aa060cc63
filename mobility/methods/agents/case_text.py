"""A case in the words that a model gets: short handles, and no id, date or coordinate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mobility.core.arrays import Ints, commonest
from mobility.core.clock import WEEKDAYS
from mobility.core.wording import duration, one_line, time_of_day
from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.descriptions import facts_of
from mobility.llm.functions import Choices, Function, Text, Value, is_given
from mobility.methods.agents.place_facts import bearing, day_name
from mobility.methods.agents.tool import Parameter, Tool
from mobility.tracing.events import Sentence, ToolCalled, say

ANSWER = "answer"
LONGEST_NAME = 40
LONGEST_RESULT = 1200
CATEGORIES_OFFERED = 20
REGIONS_OFFERED = 8
FINEST_REGION_SENT = 6  # characters of a Plus Code: about 5 km. A longer code is as good as a coordinate.


class CaseText:
    """Writes a case for a prompt, with no id, date or coordinate.

    A place is a handle such as P3. Handles go in order of first mention, and last for one conversation.
    """

    def __init__(self, case: Case, first: Iterable[int] = ()) -> None:
        self.case = case
        self._handles: dict[int, str] = {}
        self._region_handles: dict[str, str] = {}
        self._hides_regions = (
            case.places.surface == "earth" and case.settings.region_length > FINEST_REGION_SENT
        )
        for place in first:
            self.handle(place)

    def handle(self, place: int) -> str:
        """The handle of a `place`."""
        return self._handles.setdefault(place, f"P{len(self._handles) + 1}")

    @property
    def places(self) -> dict[str, int]:
        """Every place mentioned so far, by handle."""
        return {handle: place for place, handle in self._handles.items()}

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
        return (
            f"{self.place(place)} ({'the last place' if place == here else bearing(self.case, here, place)})"
        )

    def word(self, name: str) -> str:
        return one_line(name, LONGEST_NAME)

    def region(self, name: str) -> str:
        if not self._hides_regions:
            return name
        return self._region_handles.setdefault(name, f"R{len(self._region_handles) + 1}")

    def region_of(self, place: int) -> str:
        return self.region(self.case.regions.names[self.case.regions.of_place[place]])

    def sentence(self, sentence: Sentence, spelt_out: bool = False) -> str:
        """A place is labelled where it is first mentioned, or with `spelt_out` always."""

        def name(place: int) -> str:
            return self.handle(place) if place in self._handles and not spelt_out else self.located(place)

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
        shown, days, seen = visits.take(slice(-rows, None)), dict[str, list[str]](), set()
        for place, day, weekday, hour in zip(*(column.tolist() for column in _calendar(shown)), strict=True):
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

    def choices(self, parameter: Parameter, also: Iterable[str] = ()) -> Choices:
        """The schema lists the user's usual values, and any other that exists is accepted too."""
        if parameter.kind == "place":
            return Choices(parameter.name, self.places, required=parameter.required, most=5)
        offered = tuple(dict.fromkeys((*also, *self.usual(parameter.kind))))
        if parameter.kind == "category":
            vocabulary = {self.word(name): name for name in self.case.places.category_names.tolist()}
        elif self._hides_regions:
            vocabulary = {handle: name for name, handle in self._region_handles.items()}
        else:
            vocabulary = {name: name for name in self.case.regions.names.tolist()}
        offered = tuple(word for word in offered if word in vocabulary)
        return Choices(parameter.name, vocabulary, offered, parameter.required and bool(offered))

    def field(self, parameter: Parameter, also: Iterable[str] = ()) -> Choices | Value:
        if parameter.kind == "value":
            return Value(parameter.name, parameter.annotation, parameter.required)
        choices = self.choices(parameter, also)
        return choices if parameter.many else replace(choices, most=1)

    def function(self, tool: Tool, calls: Sequence[ToolCalled] = ()) -> Function:
        used_with = tuple(
            {k: v for k, v in c.arguments.items() if is_given(v)} for c in calls if c.tool == tool.name
        )
        return Function(
            tool.name, tool.description, tuple(map(self.field, tool.parameters)), used_with, self._handles
        )

    def answer(self, offered: Sequence[int], least: int, most: int, allowed: Ints | None = None) -> Function:
        """The function that takes a ranking: of `offered`, or of any of `allowed` that has been mentioned."""
        handles = tuple(map(self.handle, offered))
        valid = set(offered) | set(np.asarray(() if allowed is None else allowed).tolist())
        vocabulary = {handle: place for handle, place in self.places.items() if place in valid}
        ranking = Choices("ranking", vocabulary, handles, least=min(least, len(handles)), most=most)
        return Function(
            ANSWER, "Give the places, likeliest first.", (ranking, Text("reason")), handles=self._handles
        )


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.items())


def _calendar(visits: Visits) -> tuple[np.ndarray, ...]:
    return visits.place, visits.day, visits.weekday, visits.hour
