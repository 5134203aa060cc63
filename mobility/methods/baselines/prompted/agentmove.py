"""AgentMove, adapted: a memory, a world model that proposes areas and places, and everyone's transitions."""

from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mobility.core.arrays import best_first, commonest
from mobility.history.case import Case
from mobility.history.descriptions import describe
from mobility.llm import Model
from mobility.llm.conversation import ask_once
from mobility.llm.functions import Choices, Function
from mobility.methods.agents.case_text import CaseText, tally
from mobility.methods.agents.tool import Parameter
from mobility.methods.baselines.prompted.asking import ask_for_ranking
from mobility.methods.baselines.prompted.stays import Stay, earlier_and_recent_stays, listed
from mobility.tracing.events import Event, Events

MEMORY_STAYS = 15
MEMORY_TOP = 5
NEIGHBOURS = 10
PROPOSALS = 5
REGIONS_NEARBY = 8
NEW_PLACES_SHOWN = 10
ANSWER_LENGTH = 5


def agentmove(case: Case, model: Model) -> Events:
    earlier, recent = earlier_and_recent_stays(case, MEMORY_STAYS)
    regions = yield from _propose_regions(case, model, earlier + recent)
    places = yield from _propose_places(case, model, earlier + recent, regions)
    neighbours = _neighbours(case, recent)

    def write(case_text: CaseText, rows: int) -> str:
        def located(group: Sequence[int]) -> str:
            return (
                "; ".join(f"{case_text.place(p)} in {case_text.region_of(p)}" for p in group[:rows]) or "none"
            )

        lines = (
            listed(earlier[-rows:], recent, lambda place: _with_category(place, case_text)),
            _memory(earlier[-rows:] or recent, case_text),
            f"Proposed regions: {', '.join(map(case_text.region, regions)) or 'none'}",
            f"Proposed places: {located(places)}",
            f"Where people go to or come from the latest places: {located(neighbours)}",
        )
        return "\n".join((*lines, case_text.target()))

    yield from ask_for_ranking(model, "agentmove", case, write, MEMORY_STAYS, ANSWER_LENGTH)


def _propose_regions(case: Case, model: Model, stays: Sequence[Stay]) -> Generator[Event, None, list[str]]:
    everywhere, of_place = case.history.all_places, case.regions.of_place
    nearest = everywhere[best_first(-case.places.distance_km(case.last_place, everywhere))]
    around = nearest[np.sort(np.unique(of_place[nearest], return_index=True)[1])[:REGIONS_NEARBY]].tolist()

    def draft(rows: int) -> tuple[str, Function]:
        case_text = CaseText(case)
        path = [case_text.region_of(stay.place) for stay in stays[-rows:]]
        nearby = [*map(case_text.region_of, around)]
        order = "" if np.isnan(case.places.x[case.last_place]) else ", nearest first"
        text = f"Regions of the stays, oldest first: {' > '.join(path)}\nRegions around{order}: "
        regions = case_text.choices(Parameter("regions", "region", True), (*reversed(path), *nearby))
        propose = Function(
            "propose", "Propose regions, likeliest first.", (replace(regions, most=PROPOSALS),)
        )
        return f"{text}{', '.join(nearby)}\n{case_text.target()}", propose

    turn = ask_once(model, "agentmove-areas", draft, len(stays))
    yield from turn.notes
    return turn.choices[0].arguments["regions"][:PROPOSALS] if turn.choices else []


def _propose_places(
    case: Case, model: Model, stays: Sequence[Stay], regions: Sequence[str]
) -> Generator[Event, None, list[int]]:
    """A model cannot name places that it has no address for, so it is shown some that are new to the user."""
    everywhere = case.history.all_places
    inside = np.isin(case.regions.names, regions)[case.regions.of_place[everywhere]]
    unknown = np.setdiff1d(everywhere[inside], np.concatenate((case.own.place, case.recent.place)))
    new = unknown[best_first(case.history.popularity(unknown))[:NEW_PLACES_SHOWN]].tolist()

    def draft(rows: int) -> tuple[str, Function]:
        case_text, path = CaseText(case), [stay.place for stay in stays[-rows:]]

        def profile(place: int) -> str:
            about = (
                "" if case.places.kind == "checkins" else case_text.sentence((describe(case.places, place),))
            )
            return f"{case_text.place(place)}, region {case_text.region_of(place)}. {about}".rstrip()

        lines = (
            *map(profile, dict.fromkeys(reversed(path))),
            f"Stays, oldest first: {' > '.join(map(case_text.handle, path))}",
            "Popular places in the likely regions, new to this person:",
            *([*map(profile, new[:rows])] or ["none"]),
        )
        places = Choices("places", case_text.places, tuple(case_text.places), most=PROPOSALS)
        propose = Function("propose", "Propose places, likeliest first.", (places,))
        return "\n".join((*lines, case_text.target())), propose

    turn = ask_once(model, "agentmove-world", draft, max(len(stays), NEW_PLACES_SHOWN))
    yield from turn.notes
    return turn.choices[0].arguments["places"][:PROPOSALS] if turn.choices else []


def _neighbours(case: Case, recent: Sequence[Stay]) -> list[int]:
    """Of the last two places, in everyone's undirected graph of transitions."""
    ends = {stay.place for stay in recent[-2:]}
    edges = [
        moves(place) for place in sorted(ends) for moves in (case.history.moves_to, case.history.moves_from)
    ]
    lately = {stay.place for stay in recent}
    busiest = commonest(np.concatenate(edges))[0].tolist()
    return [place for place in busiest if place not in lately][:NEIGHBOURS]


def _with_category(place: int, case_text: CaseText) -> str:
    return f"{case_text.handle(place)} {case_text.word(case_text.case.places.category_name(place))}".rstrip()


def _memory(stays: Sequence[Stay], case_text: CaseText) -> str:
    """The usual hours, places and categories, the usual category at each hour, and every move between them.

    A place with no category stands for itself.
    """
    places = case_text.case.places
    hours = [f"{int(stay.hour):02}:00" for stay in stays]
    kinds = [case_text.word(places.category_name(s.place)) or case_text.handle(s.place) for s in stays]
    counted = {
        "Hours": Counter(hours),
        "Places": Counter(case_text.place(stay.place) for stay in stays),
        "Categories": Counter(case_text.usual("category", np.array([stay.place for stay in stays]))),
    }
    tops = {title: dict(each.most_common(MEMORY_TOP)) for title, each in counted.items() if each}
    parts = {title: tally(top) for title, top in tops.items()}

    by_hour: dict[str, Counter[str]] = defaultdict(Counter)
    for hour, kind in zip(hours, kinds, strict=True):
        by_hour[hour][kind] += 1
    parts["By hour"] = ", ".join(f"{hour} {by_hour[hour].most_common(1)[0][0]}" for hour in sorted(by_hour))
    moves = Counter(f"{left} > {reached}" for left, reached in pairwise(kinds))
    parts["Moves"] = tally(dict(moves.most_common())) or "none"

    memory = " ".join(f"{title}: {text}." for title, text in parts.items())
    hour, liked = next(iter(tops["Hours"])), next(iter(tops.get("Categories", tops["Places"])))
    variety = f"{len(counted['Places'])} different places in {len(stays)} stays"
    return f"Memory. {memory}\nProfile: most active around {hour}, most often at {liked}, with {variety}."
