"""Baselines in which a model acts as the user, from a persona: TrajLLM and LLM Urban Residents, adapted."""

from dataclasses import make_dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from mobility.core.arrays import Ints, Ranking, best_first, distinct, totals
from mobility.history import Visits
from mobility.history.case import RANKING_LENGTH, RECENT_VISITS, Case
from mobility.history.habits import favourites, own_visits
from mobility.llm import Model
from mobility.methods.agents.asker import Asker
from mobility.methods.agents.case_text import DIARY_VISITS
from mobility.methods.agents.tool import Category, Region
from mobility.tracing.events import Answered, Events, Evidence, Ranked

# TrajLLM: the model picks a kind of place, and a gravity model ranks the places of that kind.

GRAVITY_WEIGHT = 0.95
KINDS_ASKED = 3
NEAREST_WEIGHED = 100
DENSITY_KM = 0.5


def trajllm(case: Case, model: Model) -> Events:
    """Ask the model which kinds of place come next: categories, or regions where the data has none."""

    class Record(NamedTuple):
        """Record your answer."""

        persona: str
        memories: str

    ask = Asker(case, model)
    profile, words = ask.memory("trajllm-persona", Record), ask.words
    kind = "category" if len(case.places.category_names) else "region"
    of_place = case.places.category if kind == "category" else case.regions.of_place
    names = words.names_of(kind)

    def kinds_of(rows: int) -> dict[int, str]:
        latest = case.recent.place[-rows:].tolist()
        return {place: names[of_place[place]] for place in latest if of_place[place] >= 0}

    def write(rows: int) -> str:
        lines = [f"Persona: {profile.persona}", f"Memories: {profile.memories}"] if profile else []
        lines.append(f"Recent visits:\n{words.visits(case.recent, rows)}")
        pairs = [f"{words.handle(place)} {words.name(kind, name)}" for place, name in kinds_of(rows).items()]
        return "\n".join((*lines, f"Each place's {kind}: {'; '.join(pairs)}", words.target()))

    offer = kinds_of(RECENT_VISITS).values()
    chosen = ask.value("trajllm", write, _choice_of(kind), rows=RECENT_VISITS, offer=offer, most=KINDS_ASKED)
    kinds = chosen.kinds if chosen else []
    ranking: Ranking = ()
    for name in kinds:
        ranking += by_gravity(case, np.flatnonzero(of_place == names.index(name)))
    if ranking:
        ranking = ranking[:RANKING_LENGTH]
        evidence = Evidence((f"By gravity and the user's visits, within {', then '.join(kinds)}.",))
        yield Ranked.direct(ranking, evidence=evidence, by="model")
    else:
        ranking = tuple(favourites(case)[:RANKING_LENGTH].tolist())
        yield Ranked.direct(ranking, reason="The model gave no valid answer, so these are the most visited.")
    yield Answered(ranking)


def _choice_of(kind: str) -> Any:
    """The form in which the model chooses categories, or regions."""
    kinds = list[Category] if kind == "category" else list[Region]
    form = make_dataclass("Choose", [("kinds", kinds), ("reason", str)])
    form.__doc__ = f"Give the next place's {kind}, likeliest first."
    return form


def by_gravity(case: Case, places: Ints) -> Ranking:
    """Rank places by density / (metres + 50)^1.5, and a little by the user's visits to them."""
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


# LLM Urban Residents: a persona, a motivation from an earlier day, and a ranking in place of a plan.

VISITS_A_DAY = 48
USUAL_PLACES = 15
SAME_WEEKDAY_IS_WORTH = 14  # days of age


def urban_residents(case: Case, model: Model) -> Events:
    """Ask the model what the user wants to do today, and then where they are."""

    class Record(NamedTuple):
        """Record your answer."""

        motivation: str

    ask = Asker(case, model)
    words, persona, example = ask.words, _persona(ask), example_day(case)
    latest = case.history.recent(case.query.user, VISITS_A_DAY)
    today = latest.take(latest.day == case.now.day)

    def background(rows: int) -> str:
        day = words.visits(example, rows) or "none"
        return f"Persona: {persona or 'unknown'}\nA day like this one:\n{day}"

    def ask_why(rows: int) -> str:
        return f"{background(rows)}\n{words.target()}"

    why = ask.value("urban-residents-motivation", ask_why, Record, rows=VISITS_A_DAY)

    def write(rows: int) -> str:
        usual = favourites(case)[: min(rows, USUAL_PLACES)].tolist()
        lines = (
            f"Usual places, most visited first: {'; '.join(map(words.place, usual))}",
            background(rows),
            f"Motivation: {why.motivation if why else 'unknown'}",
            f"Today so far:\n{words.visits(today, rows) or 'no visits'}",
        )
        return "\n".join((*lines, words.target()))

    yield Answered(ask.ranking("urban-residents", write, rows=VISITS_A_DAY, only_stage=True))


def example_day(case: Case) -> Visits:
    """The visits of the user's latest whole day. A day on the target's weekday counts as two weeks later."""
    own = own_visits(case).visits
    ended = own.take(own.day < case.now.day)
    if not ended.size:
        return ended
    recency = ended.day + SAME_WEEKDAY_IS_WORTH * (ended.weekday == case.now.weekday)
    return ended.take(ended.day == ended.day[np.argmax(recency)])


def _persona(ask: Asker) -> str:
    """Have the model draft three personas, and then choose the one that fits the user's days best."""

    class Record(NamedTuple):
        """Record your answer."""

        first: str
        second: str
        third: str

    class Rate(NamedTuple):
        """Order the personas, best fit first."""

        personas: list[Literal["first", "second", "third"]]

    if not (drafts := ask.memory("urban-residents-personas", Record)):
        return ""
    listed = "\n".join(f"{name}: {text}" for name, text in drafts._asdict().items())

    def write(rows: int) -> str:
        return f"{ask.words.diary(rows)}\nPersonas:\n{listed}"

    rated = ask.value("urban-residents-rating", write, Rate, rows=DIARY_VISITS)
    return str(getattr(drafts, rated.personas[0])) if rated else drafts.first
