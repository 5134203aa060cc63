"""One case's events, the questions commonly asked of them, and their JSON form."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter

from mobility.core.arrays import Ranking
from mobility.tracing.events import (
    Answered,
    Event,
    Failed,
    Ranked,
    Scored,
    Shortlisted,
    Started,
    Tail,
    ToolCalled,
)

E = TypeVar("E")
# For each event that can list a whole city: the field with the places, and the one with their numbers.
PLACE_LISTS: dict[type, tuple[str, str | None]] = {
    ToolCalled: ("candidates", "scores"),
    Shortlisted: ("candidates", None),
    Ranked: ("ranking", "scores"),
    Scored: ("places", "probabilities"),
}


@cache
def _codec() -> TypeAdapter[tuple[Event, ...]]:
    return TypeAdapter(tuple[Annotated[Event, Field(discriminator="type")], ...])


@dataclass(frozen=True)
class Trace:
    """The events of one case, in order."""

    events: tuple[Event, ...]

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def first(self, kind: type[E]) -> E | None:
        return next((event for event in self.events if isinstance(event, kind)), None)

    @property
    def finished(self) -> bool:
        return bool(self.events) and isinstance(self.events[-1], Answered | Failed)

    @property
    def ranking(self) -> Ranking:
        """The answer, best first. It is empty if the case failed or is still running."""
        answer = self.first(Answered)
        return answer.ranking if answer else ()

    @property
    def model(self) -> str | None:
        """The model that was in charge, if any."""
        started = self.first(Started)
        return started.model if started else None

    @property
    def time_hidden(self) -> bool:
        return any(started.asked_at is not None for started in self.all(Started))

    def shortened(self, longest: int, truth: int) -> "Trace":
        """The trace with only the head of each long list of places, and a `Tail` for the rest."""
        notable = (truth, *self.ranking)
        return Trace(tuple(_shortened(event, longest, notable) for event in self.events))

    def to_json(self) -> bytes:
        return _codec().dump_json(self.events)

    @classmethod
    def from_json(cls, written: bytes | str) -> "Trace":
        return cls(_codec().validate_json(written))


def _shortened(event: Any, longest: int, notable: Ranking) -> Event:
    if type(event) not in PLACE_LISTS:
        return event
    listing, numbers = PLACE_LISTS[type(event)]
    places = getattr(event, listing) or ()
    if len(places) <= longest:
        return event
    wanted = set(notable)
    rank_of = {place: rank for rank, place in enumerate(places, 1) if place in wanted}
    tail = Tail(len(places), tuple((place, rank_of.get(place, 0)) for place in dict.fromkeys(notable)))
    heads = {name: getattr(event, name)[:longest] for name in (listing, numbers) if name}
    return replace(event, tail=tail, **heads)
