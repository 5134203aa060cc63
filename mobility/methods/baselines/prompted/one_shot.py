"""Baselines that put the history in a prompt and use no tools: a bare model, LLM-Mob and AgentMove."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import commonest
from mobility.core.clock import WEEKDAYS
from mobility.core.wording import time_of_day
from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.descriptions import describe
from mobility.llm import Model
from mobility.llm.conversation import ask_once
from mobility.llm.functions import Choices, Function
from mobility.methods.agents.case_text import CaseText, tally
from mobility.methods.agents.tool import Parameter
from mobility.methods.baselines.prompted.asking import ask_for_ranking
from mobility.tracing.events import Events

DIRECT_VISITS = 60
RECENT_STAYS = 5
VISITS_BEHIND_RECENT_STAYS = 200
LLM_MOB_STAYS = 40
AGENTMOVE_STAYS = 15
NEIGHBOURS = 10
MEMORY_TOP = 5


class Stay(NamedTuple):
    place: int
    start: int
    minutes: int
    weekday: int
    hour: float


def llm_direct(case: Case, model: Model) -> Events:
    older = case.own.take(case.own.time < case.recent.time[0])
    visits = Visits._make(map(np.concatenate, zip(older, case.recent, strict=True)))

    def write(case_text: CaseText, rows: int) -> str:
        return f"Visits:\n{case_text.visits(visits, rows)}\n{case_text.target()}"

    return ask_for_ranking(model, "llm-direct", case, write, DIRECT_VISITS)


def llm_mob(case: Case, model: Model) -> Events:
    earlier, recent = _earlier_and_recent_stays(case, LLM_MOB_STAYS)

    def write(case_text: CaseText, rows: int) -> str:
        before, lately = _listed(earlier[-rows:], case_text), _listed(recent, case_text)
        return f"Earlier stays:\n{before}\nRecent stays:\n{lately} (so far)\n{case_text.target()}"

    return ask_for_ranking(model, "llm-mob", case, write, LLM_MOB_STAYS)


def agentmove(case: Case, model: Model) -> Events:
    earlier, recent = _earlier_and_recent_stays(case, AGENTMOVE_STAYS)
    known = [*dict.fromkeys(stay.place for stay in reversed(earlier + recent))]
    onward = np.concatenate([case.history.moves_from(place) for place, *_ in recent[-2:]])
    neighbours = [p for p in commonest(onward)[0].tolist() if p != case.last_place][:NEIGHBOURS]
    world = CaseText(case, known)

    def profile(place: int) -> str:
        about = "" if case.places.kind == "checkins" else world.sentence((describe(case.places, place),))
        return f"{world.place(place)}, region {world.region_of(place)}. {about}".rstrip()

    def write_world(rows: int) -> str:
        path = " > ".join(world.handle(stay.place) for stay in earlier + recent)
        return "\n".join((*map(profile, known[:rows]), f"Stays, oldest first: {path}", world.target()))

    regions = world.choices(Parameter("regions", "region", True), [*map(world.region_of, known)])
    places = Choices("places", world.places, tuple(world.places), most=MEMORY_TOP)
    propose = Function("propose", "Propose the next regions and places, likeliest first.", (regions, places))
    proposal = ask_once(model, "agentmove-world", lambda rows: (write_world(rows), propose), len(known))
    yield from proposal.notes
    proposed = proposal.choices[0].arguments if proposal.choices else {"regions": [], "places": []}

    def write(case_text: CaseText, rows: int) -> str:
        def located(group: Sequence[int]) -> str:
            return (
                "; ".join(f"{case_text.place(p)} in {case_text.region_of(p)}" for p in group[:rows]) or "none"
            )

        regions_proposed = map(case_text.region, proposed["regions"][:MEMORY_TOP])
        lines = (
            f"Earlier stays (start, weekday, minutes, place):\n{_listed(earlier[-rows:], case_text)}",
            f"Recent stays:\n{_listed(recent, case_text)} (so far)",
            f"Memory. {_memory(earlier or recent, case_text)}",
            f"Proposed regions: {', '.join(regions_proposed) or 'none'}",
            f"Proposed places: {located(proposed['places'][:MEMORY_TOP])}",
            f"Where people go from the latest places: {located(neighbours)}",
        )
        return "\n".join((*lines, case_text.target()))

    yield from ask_for_ranking(model, "agentmove", case, write, AGENTMOVE_STAYS)


def _earlier_and_recent_stays(case: Case, count: int) -> tuple[list[Stay], list[Stay]]:
    latest = case.history.recent(case.query.user, VISITS_BEHIND_RECENT_STAYS)
    recent = _stays(latest, case.query.time, RECENT_STAYS)
    before = case.own.take(case.own.time < recent[0].start)
    return _stays(before, min(recent[0].start, case.history.horizon), count), recent


def _stays(visits: Visits, until: int, count: int) -> list[Stay]:
    """The last few runs of visits to one place. Each lasts until the next begins."""
    first = visits.take(np.flatnonzero(np.diff(visits.place, prepend=-1))[-count:])
    minutes = np.diff(first.time, append=until) // 60
    columns = first.place, first.time, minutes, first.weekday, first.hour
    return [Stay(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _listed(stays: Sequence[Stay], case_text: CaseText) -> str:
    lines = (
        f"{time_of_day(stay.hour)} {WEEKDAYS[stay.weekday][:3]} {stay.minutes} {case_text.handle(stay.place)}"
        for stay in stays
    )
    return "\n".join(lines) or "none"


def _memory(stays: Sequence[Stay], case_text: CaseText) -> str:
    counted = {
        "Hours": Counter(f"{int(stay.hour):02}:00" for stay in stays),
        "Places": Counter(case_text.place(stay.place) for stay in stays),
        "Categories": Counter(case_text.usual("category", np.array([stay.place for stay in stays]))),
        "Moves": Counter(
            f"{case_text.handle(a.place)} > {case_text.handle(b.place)}" for a, b in pairwise(stays)
        ),
    }
    return " ".join(
        f"{title}: {tally(dict(c.most_common(MEMORY_TOP)))}." for title, c in counted.items() if c
    )
