"""TrajLLM, adapted: the model picks a kind of place, and a gravity model ranks the places of that kind."""

from dataclasses import replace

import numpy as np

from mobility.core.arrays import Ints, Ranking, best_first, distinct, totals
from mobility.history.case import RANKING_LENGTH, RECENT_VISITS, Case
from mobility.llm import Model
from mobility.llm.conversation import ask_once
from mobility.llm.functions import Function, Text
from mobility.methods.agents.case_text import CaseText
from mobility.methods.agents.tool import Parameter
from mobility.methods.baselines.prompted.asking import ask_for_texts, most_visited
from mobility.methods.baselines.prompted.diary import DIARY_VISITS, diary
from mobility.tracing.events import Answered, Events, Evidence, Ranked

GRAVITY_WEIGHT = 0.95
KINDS_ASKED = 3
NEAREST_WEIGHED = 100
DENSITY_KM = 0.5


def trajllm(case: Case, model: Model) -> Events:
    profile = yield from ask_for_texts(
        model, "trajllm-persona", lambda rows: diary(case, rows), DIARY_VISITS, "persona", "memories"
    )
    kind = "category" if len(case.places.category_names) else "region"
    regions = case.regions
    of_place, names = (
        (case.places.category, case.places.category_names)
        if kind == "category"
        else (regions.of_place, regions.names)
    )

    def draft(rows: int) -> tuple[str, Function]:
        case_text, recent = CaseText(case), case.recent.take(slice(-rows, None))
        word = case_text.word if kind == "category" else case_text.region
        visits = case_text.visits(recent, rows)
        kinds = {
            handle: word(names[of_place[p]]) for handle, p in case_text.places.items() if of_place[p] >= 0
        }
        lines = (
            *(f"{name.capitalize()}: {text}" for name, text in profile.items()),
            f"Recent visits:\n{visits}",
            f"Each place's {kind}: {'; '.join(f'{handle} {name}' for handle, name in kinds.items())}",
            case_text.target(),
        )
        choices = replace(case_text.choices(Parameter("kinds", kind, True), kinds.values()), most=KINDS_ASKED)
        choose = Function(
            "choose", f"Give the next place's {kind}, likeliest first.", (choices, Text("reason"))
        )
        return "\n".join(lines), choose

    turn = ask_once(model, "trajllm", draft, RECENT_VISITS)
    yield from turn.notes
    chosen = turn.choices[0].arguments.get("kinds", [])[:KINDS_ASKED] if turn.choices else []
    groups = (by_gravity(case, np.flatnonzero(of_place == names.tolist().index(name))) for name in chosen)
    if not (ranking := tuple(place for group in groups for place in group)[:RANKING_LENGTH]):
        yield from most_visited(case)
        return
    evidence = Evidence((f"By gravity and the user's visits, within {', then '.join(chosen)}.",))
    yield Ranked.direct(ranking, evidence=evidence, by="model", reason=turn.reason)
    yield Answered(ranking)


def by_gravity(case: Case, places: Ints) -> Ranking:
    """By a place's share of density / (metres + 50)^1.5, and a little by its share of the user's visits."""
    nearest = places[best_first(-case.places.distance_km(case.last_place, places))[:NEAREST_WEIGHED]]
    pool = distinct(nearest, np.intersect1d(places, case.own.place))
    density = np.array([_density(case, place, places) for place in pool.tolist()])
    km = case.places.distance_km(case.last_place, pool)
    # An unknown distance pulls no more than the farthest.
    km = np.nan_to_num(km, nan=np.nanmax(km, initial=0))
    gravity = density / (1000 * km + 50) ** 1.5
    visits = totals(pool, case.own.place)
    weights = GRAVITY_WEIGHT * gravity / gravity.sum() + (1 - GRAVITY_WEIGHT) * visits / max(visits.sum(), 1)
    return tuple(pool[best_first(weights)[:RANKING_LENGTH]].tolist())


def _density(case: Case, place: int, alike: Ints) -> int:
    """An area's points of interest, or else the places of the same kind around, itself included."""
    inside = sum(count for _, count in case.places.poi_counts(place))
    return inside or int(np.count_nonzero(case.places.distance_km(place, alike) <= DENSITY_KM)) or 1
