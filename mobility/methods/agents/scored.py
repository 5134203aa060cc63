"""An answer, with the scorer's probabilities and new places where the method consulted it."""

from mobility.history.case import RANKING_LENGTH, Case
from mobility.tracing.events import Answered, Ranking


def answer(case: Case, ranking: Ranking) -> Answered:
    ranking = ranking[:RANKING_LENGTH]
    if not case.scored:
        return Answered(ranking)
    probability = dict(zip(case.scored.places, case.scored.probabilities, strict=True))
    return Answered(ranking, tuple(probability.get(place, 0.0) for place in ranking), case.scored.new_places)
