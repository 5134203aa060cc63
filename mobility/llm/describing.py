"""A sentence for each place: from a template, or as a model once wrote it."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from mobility.core.errors import CaseError, MobilityError
from mobility.core.progress import Progress, silent
from mobility.datasets import descriptions as written
from mobility.history import Places
from mobility.llm import CostEstimate, Model, estimate
from mobility.llm.batch import Asked, ModelBatch
from mobility.llm.conversation import Turn, ask_once
from mobility.llm.functions import LONGEST_TEXT, Function, Text, one_line
from mobility.tracing.events import Event, Failed

KINDS_NAMED = 3
KINDS_SENT = 8
COST_SAMPLE = 20
LEADING_SHARE = 0.4
# The fewest points of interest that earn each word.
_DENSITIES = ((200, "Very busy"), (50, "Busy"), (10, "Modest"), (1, "Quiet"))
_DESCRIBE = Function("describe", "Record the area's description.", (Text("sentence", required=True),))


class Facts(NamedTuple):
    """All that a description rests on. A written one is stored under these, and lapses if they change."""

    name: str
    area: str
    category: str
    pois: str


def facts_of(places: Places, place: int) -> Facts:
    name = "" if places.names[place] == places.ids[place] else places.names[place]  # a cell's id locates it
    return Facts(name, places.areas[place], places.category_name(place), places.pois[place])


def describe(places: Places, place: int) -> str:
    """Empty where the dataset says nothing of the place. A model's sentence is signed with its name."""
    facts, entries = facts_of(places, place), written.stored().entries
    if entries and (entry := entries.get(written.key_of(facts))):
        return f"{entry[0]} (Written by {entry[1]}.)"
    return _template(facts, places.kind == "checkins")


@lru_cache(50_000)
def _template(facts: Facts, is_venue: bool) -> str:
    if is_venue:
        what = " in ".join(filter(None, (facts.category or (facts.area and "A place"), facts.area)))
        return what and f"{what}."
    where = ", ".join(dict.fromkeys(filter(None, (facts.name, facts.area))))
    mix = _poi_mix(facts)
    total = sum(count for _, count in mix)
    if not total:
        what = ": ".join(filter(None, (where, facts.category)))
        return what and f"{what}."
    density = next(word for least, word in _DENSITIES if total >= least)
    lead = "led by" if mix[0][1] >= LEADING_SHARE * total else "mixed:"
    what = f"{density} area of {total:,} POI{'s' * (total > 1)}, {lead} {_shares(mix, KINDS_NAMED)}."
    return f"{where}: {what[0].lower()}{what[1:]}" if where else what


def _poi_mix(facts: Facts) -> list[tuple[str, int]]:
    return json.loads(facts.pois or "[]")


def _shares(mix: list[tuple[str, int]], shown: int) -> str:
    total = sum(count for _, count in mix)
    return ", ".join(f"{one_line(name, 40)} {count / total:.0%}" for name, count in mix[:shown])


def author(places: Places, place: int) -> str | None:
    """The model that wrote the place's description, if one did."""
    entry = written.stored().entries.get(written.key_of(facts_of(places, place)))
    return entry[1] if entry else None


def unwritten(places: Places, chosen: Iterable[int]) -> list[Facts]:
    """What a model has yet to describe. An area of which nothing is known is left alone."""
    if places.kind == "checkins":
        raise MobilityError(
            "A venue is described by its category. A model writes only for cells and polygons."
        )
    waiting = (facts_of(places, place) for place in chosen if not author(places, place))
    return [facts for facts in dict.fromkeys(waiting) if any(facts)]


def cost(model: Model, waiting: Sequence[Facts]) -> CostEstimate:
    sample = waiting[:: len(waiting) // COST_SAMPLE + 1]
    return estimate(model, lambda stand_in: (_ask(stand_in, facts).notes for facts in sample), len(waiting))


def write(model: Model, waiting: Sequence[Facts], workers: int = 8, progress: Progress = silent) -> int:
    """Store the model's sentences, even if it is stopped part way. Returns how many it failed to write."""
    batch, added, ended = ModelBatch(model, len(waiting)), {}, list[int]()

    def events_of(position: int) -> tuple[Event, ...]:
        outcome = _ask(batch.model, waiting[position])
        if outcome.choices:
            sentence = one_line(outcome.choices[0].arguments["sentence"], LONGEST_TEXT)
            added[written.key_of(waiting[position])] = (sentence, model.name)
        return outcome.notes

    def report(asked: list[Asked], status: str) -> None:
        ended.extend(each.position for each in asked)
        progress(status or "Describing places", len(ended), len(waiting))

    try:
        batch.run(range(len(waiting)), events_of, workers, report)
    finally:
        written.update(dict(added))
    return len(waiting) - len(added)


def forget(places: Places, chosen: Iterable[int]) -> None:
    written.update({}, [written.key_of(facts_of(places, place)) for place in chosen])


def _ask(model: Model, facts: Facts) -> Turn:
    mix = _poi_mix(facts)
    total = sum(count for _, count in mix)
    known = {"Name": facts.name, "Part of": facts.area, "Kind": "" if total else facts.category}
    lines = [f"{title}: {one_line(text, 120)}" for title, text in known.items() if text]
    if total:
        lines.append(f"{total:,} points of interest: {_shares(mix, KINDS_SENT)}")
    try:
        return ask_once(model, "description", lambda _: ("\n".join(lines), _DESCRIBE), 1)
    except CaseError as error:
        return Turn((), (Failed(str(error), error.transient),))
