"""Baselines that put a user's stays in a prompt: a bare model, LLM-Mob, and AgentMove."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import best_first, commonest
from mobility.core.clock import WEEKDAYS
from mobility.core.wording import time_of_day
from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.places import describe
from mobility.llm import Model
from mobility.methods.agents.asker import Asker
from mobility.methods.agents.case_text import CaseText, tally
from mobility.methods.agents.tool import Place, Region
from mobility.tracing.events import Answered, Events

DIRECT_VISITS = 60
LLM_MOB_STAYS = 40
RECENT_STAYS = 5
VISITS_BEHIND_RECENT_STAYS = 200


def llm_direct(case: Case, model: Model) -> Events:
    """Ask the model once, with the user's latest visits."""
    ask = Asker(case, model)

    def write(rows: int) -> str:
        return f"Visits:\n{ask.words.history(rows)}\n{ask.words.target()}"

    yield Answered(ask.ranking("llm-direct", write, rows=DIRECT_VISITS, only_stage=True))


def llm_mob(case: Case, model: Model) -> Events:
    """Ask the model once, with the user's earlier and recent stays."""
    ask = Asker(case, model)
    earlier, recent = earlier_and_recent_stays(case, LLM_MOB_STAYS)

    def write(rows: int) -> str:
        return f"{listed(earlier[-rows:], recent, ask.words.handle)}\n{ask.words.target()}"

    yield Answered(ask.ranking("llm-mob", write, rows=LLM_MOB_STAYS, only_stage=True))


class Stay(NamedTuple):
    place: int
    start: int
    minutes: int | None
    weekday: int
    hour: float


def earlier_and_recent_stays(case: Case, count: int) -> tuple[list[Stay], list[Stay]]:
    """The user's last five stays, with up to `count` before them."""
    latest = case.history.recent(case.query.user, VISITS_BEHIND_RECENT_STAYS)
    recent = _stays(case, latest, case.query.time, RECENT_STAYS)
    before = case.own.take(case.own.time < recent[0].start)
    return _stays(case, before, min(recent[0].start, case.history.horizon), count), recent


def _stays(case: Case, visits: Visits, until: int, count: int) -> list[Stay]:
    """The last few runs of visits to one place, each lasting until the next. A check-in has no length."""
    timed = case.places.kind != "checkins"
    starts = np.flatnonzero(np.diff(visits.place, prepend=-1)) if timed else np.arange(visits.size)
    first = visits.take(starts[-count:])
    minutes = np.diff(first.time, append=until) // 60 if timed else np.full(first.size, None)
    columns = first.place, first.time, minutes, first.weekday, first.hour
    return [Stay(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def listed(earlier: Sequence[Stay], recent: Sequence[Stay], name: Callable[[int], str]) -> str:
    """The stays as text, a line for each. `name` gives what to call a place."""

    def lines(stays: Sequence[Stay]) -> str:
        written = []
        for stay in stays:
            minutes = "" if stay.minutes is None else f" {stay.minutes}"
            start = f"{time_of_day(stay.hour)} {WEEKDAYS[stay.weekday][:3]}"
            written.append(f"{start}{minutes} {name(stay.place)}")
        return "\n".join(written) or "none"

    timed = recent[-1].minutes is not None
    columns = "(start, weekday, minutes, place)" if timed else "(start, weekday, place)"
    unfinished = " (so far)" if timed else ""
    return f"Earlier stays {columns}:\n{lines(earlier)}\nRecent stays:\n{lines(recent)}{unfinished}"


# AgentMove, adapted: a memory, a world model that proposes areas and places, and everyone's transitions.

MEMORY_STAYS = 15
MEMORY_TOP = 5
NEIGHBOURS = 10
PROPOSALS = 5
REGIONS_NEARBY = 8
NEW_PLACES_SHOWN = 10
ANSWER_LENGTH = 5


def agentmove(case: Case, model: Model) -> Events:
    """Ask the model for likely regions, then for places in them, and then for its answer."""
    ask = Asker(case, model)
    earlier, recent = earlier_and_recent_stays(case, MEMORY_STAYS)
    regions = _propose_regions(ask, earlier + recent)
    places = _propose_places(ask, earlier + recent, regions)
    words, neighbours = ask.words, _neighbours(case, recent)

    def write(rows: int) -> str:
        def located(group: Sequence[int]) -> str:
            return "; ".join(f"{words.place(p)} in {words.region_of(p)}" for p in group[:rows]) or "none"

        lines = (
            listed(earlier[-rows:], recent, lambda place: _with_category(place, words)),
            _memory(earlier[-rows:] or recent, words),
            f"Proposed regions: {', '.join(map(words.region, regions)) or 'none'}",
            f"Proposed places: {located(places)}",
            f"Where people go to or come from the latest places: {located(neighbours)}",
        )
        return "\n".join((*lines, words.target()))

    yield Answered(ask.ranking("agentmove", write, rows=MEMORY_STAYS, most=ANSWER_LENGTH, only_stage=True))


def _propose_regions(ask: Asker, stays: Sequence[Stay]) -> Sequence[str]:
    """Ask for likely regions, among those of the stays and those nearby."""

    class Propose(NamedTuple):
        """Propose regions, likeliest first."""

        regions: list[Region]

    case, words = ask.case, ask.words
    everywhere, of_place = case.history.all_places, case.regions.of_place
    nearest = everywhere[best_first(-case.places.distance_km(case.last_place, everywhere))]
    first_of_each_region = np.sort(np.unique(of_place[nearest], return_index=True)[1])
    around = nearest[first_of_each_region[:REGIONS_NEARBY]].tolist()

    def write(rows: int) -> str:
        path = " > ".join(words.region_of(stay.place) for stay in stays[-rows:])
        order = "" if np.isnan(case.places.x[case.last_place]) else ", nearest first"
        nearby = f"Regions around{order}: {', '.join(map(words.region_of, around))}"
        return f"Regions of the stays, oldest first: {path}\n{nearby}\n{words.target()}"

    offer = case.regions.names[of_place[[*(stay.place for stay in reversed(stays)), *around]]]
    proposed = ask.value("agentmove-areas", write, Propose, rows=len(stays), offer=offer, most=PROPOSALS)
    return proposed.regions if proposed else []


def _propose_places(ask: Asker, stays: Sequence[Stay], regions: Sequence[str]) -> Sequence[int]:
    """Ask for likely places. A model can name only those that it is shown, so some new ones are listed."""

    class Propose(NamedTuple):
        """Propose places, likeliest first."""

        places: list[Place]

    case, words = ask.case, ask.words
    everywhere = case.history.all_places
    inside = np.isin(case.regions.names, regions)[case.regions.of_place[everywhere]]
    unknown = np.setdiff1d(everywhere[inside], np.concatenate((case.own.place, case.recent.place)))
    new = unknown[best_first(case.history.popularity(unknown))[:NEW_PLACES_SHOWN]].tolist()

    def profile(place: int) -> str:
        about = "" if case.places.kind == "checkins" else words.sentence((describe(case.places, place),))
        return f"{words.place(place)}, region {words.region_of(place)}. {about}".rstrip()

    def write(rows: int) -> str:
        path = [stay.place for stay in stays[-rows:]]
        lines = (
            *map(profile, dict.fromkeys(reversed(path))),
            f"Stays, oldest first: {' > '.join(map(words.handle, path))}",
            "Popular places in the likely regions, new to this person:",
            *([*map(profile, new[:rows])] or ["none"]),
        )
        return "\n".join((*lines, words.target()))

    rows = max(len(stays), NEW_PLACES_SHOWN)
    proposed = ask.value("agentmove-world", write, Propose, rows=rows, most=PROPOSALS)
    return proposed.places if proposed else []


def _neighbours(case: Case, recent: Sequence[Stay]) -> list[int]:
    """The places that people most often come from or go to, from the user's last two."""
    edges = []
    for place in sorted({stay.place for stay in recent[-2:]}):
        edges += [case.history.moves_to(place), case.history.moves_from(place)]
    lately = {stay.place for stay in recent}
    busiest = commonest(np.concatenate(edges))[0].tolist()
    return [place for place in busiest if place not in lately][:NEIGHBOURS]


def _with_category(place: int, words: CaseText) -> str:
    return f"{words.handle(place)} {words.word(words.case.places.category_name(place))}".rstrip()


def _memory(stays: Sequence[Stay], words: CaseText) -> str:
    """Sum up the usual hours, places and categories, each hour's category, and the moves between those.

    A place with no category stands for itself.
    """
    places = words.case.places
    hours = [f"{int(stay.hour):02}:00" for stay in stays]
    kinds = [words.word(places.category_name(s.place)) or words.handle(s.place) for s in stays]
    usual_hours = Counter(hours)
    usual_places = Counter(words.place(stay.place) for stay in stays)
    usual_categories = Counter(words.usual("category", np.array([stay.place for stay in stays])))
    parts = {}
    for title, counts in (("Hours", usual_hours), ("Places", usual_places), ("Categories", usual_categories)):
        if counts:
            parts[title] = tally(dict(counts.most_common(MEMORY_TOP)))

    by_hour: dict[str, Counter[str]] = defaultdict(Counter)
    for hour, kind in zip(hours, kinds, strict=True):
        by_hour[hour][kind] += 1
    parts["By hour"] = ", ".join(f"{hour} {by_hour[hour].most_common(1)[0][0]}" for hour in sorted(by_hour))
    moves = Counter(f"{left} > {reached}" for left, reached in pairwise(kinds))
    parts["Moves"] = tally(dict(moves.most_common())) or "none"

    memory = " ".join(f"{title}: {text}." for title, text in parts.items())
    [(hour, _)] = usual_hours.most_common(1)
    [(liked, _)] = (usual_categories or usual_places).most_common(1)
    variety = f"{len(usual_places)} different places in {len(stays)} stays"
    return f"Memory. {memory}\nProfile: most active around {hour}, most often at {liked}, with {variety}."
