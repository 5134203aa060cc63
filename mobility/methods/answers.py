"""Turning whatever a user's code returns or yields into checked events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import fields, is_dataclass, replace
from functools import cache
from itertools import chain
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from mobility.core.arrays import Floats, Ints, Ranking
from mobility.core.errors import CaseError, MobilityError
from mobility.history.case import NEW_PLACES, RANKING_LENGTH, Case
from mobility.tracing.events import (
    Answered,
    Event,
    Events,
    Evidence,
    Failed,
    Ranked,
    Started,
    ToolCalled,
)
from mobility.tracing.trace import PLACE_LISTS

_MOST_REPEATS = 10_000  # in a row, after which an answer such as `itertools.cycle` has nothing more to say
_adapter = cache(TypeAdapter)


class OutputReader:
    """Reads a method's output for one case. A place that nobody has visited yet is dropped.

    Args:
        name: What an error calls the code that gave the output.
        depth: The most places that an answer keeps.
        skipped: The stages whose rankings do not count.
    """

    def __init__(
        self, name: str, case: Case, depth: int = RANKING_LENGTH, skipped: frozenset[str] = frozenset()
    ) -> None:
        self._name, self._case, self._places, self._depth = name, case, len(case.places), depth
        self.dropped: list[int] = []
        self._skipped = skipped
        self._order: Ranking = ()  # of the latest stage

    def events(self, answer: Any) -> Events:
        """The events of an answer. They end in `Answered` or `Failed`, and the last stage is the answer."""
        last_is_skipped = False
        for event in self._given(answer):
            match event:
                case Started():
                    pass  # the host has given the case its own
                case Ranked():
                    last_is_skipped = event.stage in self._skipped
                    if not last_is_skipped:
                        self._order = event.ranking
                        yield event
                case Answered():
                    staged = self._order[: self._depth]
                    final = Answered(staged) if last_is_skipped and staged else event
                    if not final.ranking:
                        raise CaseError(f"{self._name} named no place that anybody had visited.")
                    if final.ranking != staged:
                        yield Ranked.direct(final.ranking, final.probabilities or ())
                    yield final
                case _:
                    yield event
            if isinstance(event, Answered | Failed):
                return

    def recorded(self, event: Event) -> Event:
        """An event that one of our parts has recorded for the method, as it can be stored."""
        if isinstance(event, Ranked):
            self._order = event.ranking
        return self.event(event) if isinstance(event, ToolCalled) else event  # it has the user's arguments

    def _given(self, answer: Any) -> Events:
        """An answer as events, whether it is events, scores or places."""
        if isinstance(answer, Iterator):
            try:
                first = next(answer)
            except StopIteration as stop:
                answer = () if stop.value is None else stop.value
            else:
                if isinstance(first, Event):
                    yield from self._stream(first, answer)
                    return
                answer = chain([first], answer)
        if isinstance(answer, Event):
            yield from self._stream(answer, iter(()))
        elif (scores := self._scores_in(answer)) is not None:
            yield from self._scored(*scores)
        else:
            yield Answered(self.ranking(answer, self._depth))

    def _scores_in(self, answer: Any) -> tuple[Sequence[Any], Floats] | None:
        """The places and their scores, if the answer is scores and not a ranking."""
        if isinstance(answer, Mapping) or (isinstance(answer, pd.Series) and self._holds_scores(answer)):
            pairs = list(answer.items())
            scores = [score.item() if getattr(score, "ndim", None) == 0 else score for _, score in pairs]
            if wrong := [each for each in scores if not isinstance(each, Real)]:
                self._refuse(f"gave a place the score {_sketch(wrong[0])}. Give finite numbers")
            return [place for place, _ in pairs], np.array(scores, float)
        values = _as_numbers(answer)
        if values.dtype.kind == "f" and len(values) == self._places:
            return range(self._places), values.astype(float)
        if values.dtype.kind in "iu" and self._is_a_count_for_each_place(values):
            self._refuse(
                "gave what looks like a count for each place, and cannot be a list of places. Give the "
                "places best first, or give scores as a dictionary or as one float for each of case.places"
            )
        return None

    def _holds_scores(self, series: "pd.Series[Any]") -> bool:
        """Whether a Series is scores with places as its index. Whole numbers could also be places."""
        if series.dtype.kind not in "iu":
            return series.dtype.kind == "f"
        name, index = (str(each or "").lower() for each in (series.name, series.index.name))
        if name == "count" or "place" in index or (index and not name):  # from value_counts or groupby
            return True
        if name or series.index.equals(pd.RangeIndex(len(series))):
            return False
        # With no names to go by, the side that holds the user's own places is the places.
        own = self._case.own.place
        index_is_own, values_are_own = series.index.isin(own).all(), series.isin(own).all()
        return bool(index_is_own if index_is_own != values_are_own else not series.is_unique)

    def _is_a_count_for_each_place(self, values: Ints) -> bool:
        """Whether whole numbers are what `np.bincount` gives, which as places would be nonsense."""
        size, own = len(values), self._case.own.place
        if not 10 <= size <= self._places:
            return False
        zeros = np.count_nonzero(values == 0) / size
        usual_sizes = (self._places, len(self._case.history.all_places), own.max(initial=-1) + 1)
        # Unless it has a length that `np.bincount` often gives, it must be long and nearly all zeros.
        if size not in usual_sizes and (size < 50 or zeros < 0.9):
            return False
        # Places mostly differ from each other, or else are the user's own visits.
        if 2 * len(np.unique(values)) > size or np.isin(values, own).all():
            return False
        return bool(zeros > 0.5 or (values <= self._case.history.popularity(np.arange(size))).all())

    def _stream(self, event: Any, rest: Iterator[Any]) -> Events:
        """A generator's events, checked. Its answer is what it returns, or else its last order."""
        order: Ranking = ()
        while True:
            if not isinstance(event, Event):
                self._refuse(f"yielded {_sketch(event)} among its events. Yield only events, or only places")
            event = self.event(event)
            yield event
            for name in ("places", "candidates", "ranking"):
                if isinstance(getattr(event, name, None), tuple):
                    order = getattr(event, name)
            try:
                event = next(rest)
            except StopIteration as stop:
                yield from self._given(order if stop.value is None else stop.value)
                return

    def _scored(self, places: Sequence[Any], scores: Floats) -> Events:
        """The events for some scored places, highest first. A score of minus infinity rules a place out."""
        wrong = scores[np.isnan(scores) | (scores == np.inf)]
        if len(wrong):
            self._refuse(f"gave a place the score {wrong[0]}. Give finite numbers, or -inf to rule one out")
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > -np.inf)]
        kept = self._positions((places[at] for at in order), self._depth)
        ranking, values = tuple(kept), tuple(scores[order[list(kept.values())]].tolist())
        are_probabilities = scores[order].min(initial=0) >= 0 and scores[order].sum() <= 1 + 1e-6
        if ranking:
            yield Ranked.direct(ranking, values)
        yield Answered(ranking, tuple(min(each, 1.0) for each in values) if are_probabilities else None)

    def ranking(self, places: Any, depth: int | None = None) -> Ranking:
        """The first `depth` of these places that exist, each only once."""
        return tuple(self._positions(places, depth))

    def _positions(self, places: Any, depth: int | None) -> dict[int, int]:
        """Each place that `ranking` keeps, with its position among those given."""
        if isinstance(places, Integral):
            places = [places]
        if isinstance(places, str | set | frozenset) or not isinstance(places, Iterable):
            self._refuse(f"gave {_sketch(places)}. Give a sequence of places, best first")
        kept: dict[int, int] = {}
        endless, latest = not isinstance(places, Sized), 0
        for position, place in enumerate(places):
            if len(kept) == depth or (endless and position - latest > _MOST_REPEATS):
                break
            if getattr(place, "ndim", None) == 0:
                place = place.item()
            if type(place) is not int:
                self._refuse(f"gave {_sketch(place)} as a place. A place is its number in case.places")
            if not 0 <= place < self._places:
                self.dropped.append(place)
            elif place not in kept:
                kept[place] = latest = position
        return kept

    def event(self, event: Any) -> Any:
        """The event as it can be stored: with plain numbers and tuples, and only places that exist."""
        if isinstance(event, Answered):
            event = self._pruned(event, "ranking", "probabilities", self._depth)
            if event.new_places is not None:
                event = replace(event, new_places=self.ranking(event.new_places, NEW_PLACES))
        for kind, (places, values) in PLACE_LISTS.items():
            if isinstance(event, kind) and getattr(event, places) is not None:
                event = self._pruned(event, places, values, None)
        if hasattr(event, "evidence"):
            event = replace(event, evidence=self.evidence(event.evidence))
        return self._validated(event)

    def evidence(self, given: Any) -> Evidence:
        """Checked evidence, from text, a tuple of text and places, or an `Evidence`."""
        text, charts = (given.text, given.charts) if isinstance(given, Evidence) else (given, ())
        evidence = self._validated(Evidence((text,) if isinstance(text, str) else text, charts))
        words = (*evidence.text, *(label for chart in evidence.charts for label in chart.labels))
        if wrong := [word for word in words if isinstance(word, int) and not 0 <= word < self._places]:
            self._refuse(f"mentions the place {wrong[0]}, which does not exist. Write other numbers as text")
        return evidence

    def _pruned(self, event: Any, places: str, values: str | None, depth: int | None) -> Any:
        """The event with only the places that are kept, and their numbers. Both are named by their fields."""
        kept = self._positions(getattr(event, places), depth)
        if not values:
            return replace(event, **{places: tuple(kept)})
        numbers = getattr(event, values)
        numbers = None if numbers is None else list(numbers)
        if numbers:
            is_short = len(numbers) <= max(kept.values(), default=-1)
            if is_short and not isinstance(event, ToolCalled):  # a tool may score only the leaders
                self._refuse(f"gave fewer {values} than places. Give one for each place, or none")
            numbers = [numbers[position] for position in kept.values() if position < len(numbers)]
        return replace(event, **{places: tuple(kept), values: numbers})

    def _validated(self, value: Any) -> Any:
        try:
            return _adapter(value.__class__).validate_python(_plain(value))
        except ValidationError as error:
            first = error.errors()[0]
            field = first["loc"][0]
            self._refuse(
                f"gave {_sketch(first['input'])} in the {field} of a {type(value).__name__}: {first['msg']}"
            )

    def _refuse(self, problem: str) -> NoReturn:
        raise MobilityError(f"{self._name} {problem}.")


def _as_numbers(answer: Any) -> Any:
    """A list, an array or a tensor of numbers as an array. Anything else gives an empty one."""
    if getattr(answer, "ndim", None) == 1:
        return answer if isinstance(answer, np.ndarray) else np.array(answer.tolist())
    is_numbers = isinstance(answer, list) and all(isinstance(each, Real) for each in answer)
    return np.array(answer) if is_numbers else np.array([], object)


def _plain(value: Any) -> Any:
    """A value with its dataclasses as dictionaries, and its arrays and NumPy numbers as Python's own."""
    if isinstance(value, float) and not np.isfinite(value):
        return None  # refused, since JSON could not bring it back
    if isinstance(value, str | int | float):
        return value.item() if isinstance(value, np.generic) else value
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _sketch(value: Any) -> str:
    return repr(value)[:60]
