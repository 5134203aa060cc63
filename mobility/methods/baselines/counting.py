"""Baselines that only count. Any method worth its cost has to beat these."""

from mobility.core.arrays import Ranking, best_first, distinct, totals
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import favourites, filled, regularity
from mobility.tracing.events import Answered, Events, Evidence, Ranked, Sentence


def last_place(case: Case) -> Events:
    """Rank the user's places, latest first."""
    latest_first = distinct(case.recent.place[::-1], case.own.place[::-1])
    ranking = tuple(latest_first[:RANKING_LENGTH].tolist())
    return _answer(ranking, ("The user was last seen at ", case.last_place, "."))


def most_frequent(case: Case) -> Events:
    """Rank the user's places by their visits."""
    ranking = tuple(favourites(case)[:RANKING_LENGTH].tolist())
    return _answer(ranking, ("The user's most visited place is ", ranking[0], "."))


def weekday_hour(case: Case) -> Events:
    """Rank by the user's visits at this weekday and hour."""
    habit = regularity(case)
    text = f"Ranked by visits at this weekday and hour (earlier days: {habit.days}), then by all visits."
    return _answer(filled(habit.places, case), (text,))


def markov(case: Case) -> Events:
    """Rank by the user's own moves from the last place."""
    places = favourites(case)
    moves = totals(places, case.own.place[case.own.previous == case.last_place])
    ranking = tuple(places[best_first(moves)[:RANKING_LENGTH]].tolist())
    why = ("Ranked by the user's own moves from ", case.last_place, ", then by all visits.")
    return _answer(ranking, why)


def _answer(ranking: Ranking, why: Sentence) -> Events:
    yield Ranked.direct(ranking, evidence=Evidence(why))
    yield Answered(ranking)
