"""Our methods: the scorer alone, and both papers' loops with the scorer behind them."""

import numpy as np

from mobility.core.arrays import Floats, Ints
from mobility.core.wording import counted, place_bars
from mobility.history.case import RANKING_LENGTH, Case, Strategy
from mobility.history.habits import favourites
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.agents.agentmob.statistics import Weighing
from mobility.methods.agents.all_tools import RETRIEVAL_TOOLS, Finding, Tool, tool
from mobility.methods.agents.control import Action, Decision, Order, State
from mobility.methods.agents.scored import answer
from mobility.methods.agents.setup import Setup
from mobility.methods.agents.tool4poi.loop import Tool4Poi
from mobility.methods.agents.tool4poi.rules import Tool4PoiRules, order_by
from mobility.methods.agents.tool4poi.tools import among, narrowed
from mobility.methods.scorer import KINDS, KINDS_OF_TOOL, Scorer
from mobility.tracing.events import Events, Evidence, Gated, Ranked, Ranking, Scored

CONFIDENT = 0.8  # on validation, about nine in ten of the answers at or above this are right


def scorer(setup: Setup) -> Strategy:
    score = Scorer(setup.training, setup.progress)

    def predict(case: Case) -> Events:
        case.scored = scored = score(case)
        yield scored
        ranking = scored.places[:RANKING_LENGTH]
        yield Ranked("direct", ranking, scored.probabilities[:RANKING_LENGTH])
        yield answer(case, ranking)

    return predict


def tool4poi_plus(setup: Setup) -> Strategy:
    tools = tuple(find_likely if each.name == find_likely.name else each for each in RETRIEVAL_TOOLS)
    return Tool4Poi(setup, ScoredRules(), tools, Scorer(setup.training, setup.progress))


def agentmob_plus(setup: Setup) -> Strategy:
    score = Scorer(setup.training, setup.progress, setup.without.intersection(KINDS_OF_TOOL))
    # On validation, calibration by transitions loses more cases than it wins.
    return AgentMob(setup, confidence_gate, weigh_by_scorer, calibrates=False, scorer=score)


@tool("findPotential")
def find_likely(case: Case, candidates: Ints) -> Finding:
    """Keep the user's own places and promising new ones, likeliest first."""
    scored = _scored(case)
    places = np.array(scored.places)
    own = len(set(scored.places).intersection(favourites(case).tolist()))
    text = (
        f"The scorer retrieves {counted(own, 'place')} that the user knows and {len(places) - own} new, "
        "found nearby, through other people's moves, or busy now."
    )
    kept = among(case, places, candidates)
    charts = place_bars("Probability", places[kept], np.array(scored.probabilities)[kept])
    return narrowed(places[kept], Evidence((text,), charts))


class ScoredRules(Tool4PoiRules):
    def plan(self, state: State) -> list[tuple[Action, str]]:
        if find_likely.name not in {*state.tools, *(call.tool for call in state.calls)}:
            return super().plan(state)  # an ablation took the retrieval away, so the paper's filters must do
        # On validation each filter loses true places, and sorting by distance loses the order.
        return [
            (Action(find_likely.name), "Start from the scorer's retrieval."),
            (
                Action("finish"),
                "The scorer has weighed category, region and distance, so no filter is needed.",
            ),
        ]

    def rank(self, state: State) -> Decision[Order]:
        order = order_by(state.candidates, _probabilities(state.case, state.candidates))
        return Decision(order, reason="By the scorer's probability.")


def confidence_gate(case: Case) -> tuple[Gated, Ranking]:
    scored = _scored(case)
    fired = scored.probabilities[0] >= CONFIDENT
    outcome = "That settles it." if fired else f"The fast path needs {CONFIDENT:.0%}."
    percent = int(100 * scored.probabilities[0])  # rounded down, so that 79.6% does not read as enough
    text = ("The scorer gives ", scored.places[0], f" a probability of {percent}%. {outcome}")
    places, chances = np.array(scored.places), np.array(scored.probabilities)
    charts = place_bars("Probability", places, chances, CONFIDENT, "fast path")
    return Gated(fired, Evidence(text, charts)), scored.places


def weigh_by_scorer(case: Case, tools: dict[str, Tool]) -> Weighing:
    """Each tool reports as usual. Its support is the part of the score that rests on its evidence."""
    scored = _scored(case)
    candidates = np.array(scored.places[:RANKING_LENGTH])
    findings = {}
    for name, each in tools.items():
        support = np.zeros(len(candidates))
        for kind in KINDS_OF_TOOL[name]:
            support += scored.parts.get(KINDS[kind], 0.0)
        findings[name] = Finding(each.run(case, candidates).evidence, support=support)
    source = "The scorer's likeliest places, among the user's own and new ones."
    return Weighing(candidates, source, findings, np.array(scored.probabilities[:RANKING_LENGTH]))


def _probabilities(case: Case, places: Ints) -> Floats:
    scored = _scored(case)
    probability = dict(zip(scored.places, scored.probabilities, strict=True))
    return np.array([probability.get(place, 0.0) for place in places.tolist()])


def _scored(case: Case) -> Scored:
    assert case.scored, "the loop scores a case before anything reads it"
    return case.scored
