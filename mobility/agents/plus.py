"""Our methods: the scorer alone, and both papers' loops with the scorer behind them."""

from dataclasses import replace

import numpy as np

from mobility.agents.agentmob import AgentMob
from mobility.agents.control import Action, Decision, Order, State
from mobility.agents.rules import Tool4PoiRules, order_by
from mobility.agents.scored import answer
from mobility.agents.setup import Setup
from mobility.agents.statistics import Weighing
from mobility.agents.tool4poi import Tool4Poi
from mobility.arrays import Ints, totals
from mobility.case import RANKING_LENGTH, Case, Strategy
from mobility.events import Events, Evidence, Gated, Ranked, Ranking, Scored
from mobility.phrases import counted, place_bars
from mobility.scoring import scorer_for
from mobility.tools import EVIDENCE_TOOLS, RETRIEVAL_TOOLS, Finding, Tool, tool
from mobility.tools.retrieval import among, narrowed

CONFIDENT = 0.8


def scorer(setup: Setup) -> Strategy:
    score = scorer_for(setup.training, setup.progress)

    def predict(case: Case) -> Events:
        case.scored = scored = score(case)
        yield scored
        ranking = scored.places[:RANKING_LENGTH]
        yield Ranked("direct", ranking, scored.probabilities[:RANKING_LENGTH])
        yield answer(case, ranking)

    return predict


def tool4poi_plus(setup: Setup) -> Strategy:
    tools = tuple(find_likely if each.name == find_likely.name else each for each in RETRIEVAL_TOOLS)
    return Tool4Poi(setup, ScoredRules(), tools, scorer_for(setup.training, setup.progress))


def agentmob_plus(setup: Setup) -> Strategy:
    removed = setup.without & {each.name for each in EVIDENCE_TOOLS}
    score = scorer_for(setup.training, setup.progress, removed)
    return AgentMob(setup, confidence_gate, weigh_by_scorer, calibrates=False, scorer=score)


@tool("findPotential")
def find_likely(case: Case, candidates: Ints) -> Finding:
    """Keep the user's own places and promising new ones, likeliest first."""
    places = np.array(_scored(case).places)
    text = f"The scorer retrieves {counted(len(places), 'place')}."
    return narrowed(places[among(case, places, candidates)], Evidence((text,)))


class ScoredRules(Tool4PoiRules):
    def plan(self, state: State) -> list[tuple[Action, str]]:
        return [(Action("findPotential"), "Start from the scorer's retrieval."), (Action("finish"), "")]

    def rank(self, state: State) -> Decision[Order]:
        scored = _scored(state.case)
        chances = totals(state.candidates, np.array(scored.places), np.array(scored.probabilities))
        return Decision(order_by(state.candidates, chances), reason="By the scorer's probability.")


def confidence_gate(case: Case) -> tuple[Gated, Ranking]:
    scored = _scored(case)
    places, chances = np.array(scored.places), np.array(scored.probabilities)
    text = ("The scorer gives ", scored.places[0], f" {chances[0]:.0%}.")
    charts = place_bars("Probability", places, chances, CONFIDENT, "fast path")
    return Gated(bool(chances[0] >= CONFIDENT), Evidence(text, charts)), scored.places


def weigh_by_scorer(case: Case, tools: dict[str, Tool]) -> Weighing:
    scored = _scored(case)
    candidates = np.array(scored.places[:RANKING_LENGTH])
    findings = {name: replace(each.run(case, candidates)) for name, each in tools.items()}
    chances = np.array(scored.probabilities[:RANKING_LENGTH])
    return Weighing(candidates, "The scorer's best candidates.", findings, chances)


def _scored(case: Case) -> Scored:
    assert case.scored, "the loop scores a case before anything reads it"
    return case.scored
