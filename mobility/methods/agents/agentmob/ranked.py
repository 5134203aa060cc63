"""AgentMob with a ranker behind it, which gives the candidates, their scores and the fast path's gate."""

from collections.abc import Sequence

import numpy as np

from mobility.core.arrays import Ranking
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.agents.agentmob.statistics import Weighing
from mobility.methods.agents.tool import Finding, Tool
from mobility.tracing.events import EVIDENCE_KINDS, Evidence, Gated, Scored
from mobility.tracing.sentences import place_bars

CONFIDENT = 0.8  # on validation, about nine in ten of the scorer's answers at or above this are right


def confidence_gate(scored: Scored) -> tuple[Gated, Ranking]:
    fired = scored.probabilities[0] >= CONFIDENT
    outcome = "That settles it." if fired else f"The fast path needs {CONFIDENT:.0%}."
    percent = int(100 * scored.probabilities[0])  # rounded down, so that 79.6% does not read as enough
    text = ("The scorer gives ", scored.places[0], f" a probability of {percent}%. {outcome}")
    places, chances = np.array(scored.places), np.array(scored.probabilities)
    charts = place_bars("Probability", places, chances, CONFIDENT, "fast path")
    return Gated(fired, Evidence(text, charts)), scored.places


def weigh_by_ranker(case: Case, tools: Sequence[Tool], scored: Scored) -> Weighing:
    """A tool that stands for some of the ranker's evidence shows that part of the score. Others add to it."""
    candidates = np.array(scored.places[:RANKING_LENGTH])
    composite = np.array(scored.probabilities[:RANKING_LENGTH] or 1 / np.arange(1, len(candidates) + 1))
    findings = {}
    for tool in (each for each in tools if not each.needs_arguments):
        found, support = tool(case, candidates), np.zeros(len(candidates))
        for kind in tool.evidence:
            support += scored.parts.get(EVIDENCE_KINDS[kind], 0.0)
        if not tool.evidence and found.support is not None:
            support, composite = found.support, composite + found.support
        findings[tool.name] = Finding(found.evidence, support=support)
    source = "The scorer's likeliest places, among the user's own and new ones."
    return Weighing(candidates, source, findings, composite)
