"""AgentMob's deterministic parts: the fast path's gate, the composite score, the rules, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mobility.core.arrays import Floats, Ranking, best_first, commonest, distinct
from mobility.core.wording import counted, time_of_day, weekday_and_hour
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import filled, moves_near_this_hour, own_visits, regularity
from mobility.methods.agents.agentmob.tools import TOOLS, historical_behavior, mobility_context
from mobility.methods.agents.control import Decision, State, ranked_by_score
from mobility.methods.agents.tool import Finding, Tool, place_bars
from mobility.tracing.events import EVIDENCE_KINDS, Evidence, Gated, Ranked, Scored, Sentence
from mobility.tracing.forks import Action

CALIBRATION = "calibration"
LEADERS = 10
OTHERS_MOVES = 10
LATEST_MOVES_READ = 500
CALIBRATION_MOVES = 4
CALIBRATION_SHARE = 0.6
CONFIDENT = 0.8  # on validation, about nine in ten of the scorer's answers at or above this are right
# The paper names three kinds of hard case, and gives no thresholds.
WEAK_DAYS = 2
WEAK_SHARE = 0.5
CLOSE_RATIO = 0.8


def regularity_gate(case: Case) -> tuple[Gated, Ranking]:
    """The paper's fast path, with the answer that it gives if it fires."""
    habit, settings, when = regularity(case), case.settings, weekday_and_hour(case.now)
    fired = habit.is_strong(settings)
    text: Sentence = (f"Never seen on {when}.",)
    if habit.days:
        seen = f"Seen on {counted(habit.days, 'earlier day')} on {when}, {habit.share:.0%} of the time at "
        text = (seen, int(habit.places[0]), ".")
    needs = f" The fast path needs {counted(settings.fast_days, 'day')} and {settings.fast_share:.0%}."
    threshold = round(settings.fast_share * int(habit.counts.sum()), 2)
    charts = place_bars(f"Visits on {when}", habit.places, habit.counts, threshold, "fast path")
    gated = Gated(fired, Evidence((*text, " That settles it." if fired else needs), charts))
    return gated, filled(habit.places, case) if fired else ()


def confidence_gate(scored: Scored) -> tuple[Gated, Ranking]:
    """The fast path with a ranker behind the agent. It fires if the ranker is confident."""
    fired = scored.probabilities[0] >= CONFIDENT
    outcome = "That settles it." if fired else f"The fast path needs {CONFIDENT:.0%}."
    percent = int(100 * scored.probabilities[0])  # rounded down, so that 79.6% does not read as enough
    text = ("The scorer gives ", scored.places[0], f" a probability of {percent}%. {outcome}")
    places, chances = np.array(scored.places), np.array(scored.probabilities)
    charts = place_bars("Probability", places, chances, CONFIDENT, "fast path")
    return Gated(fired, Evidence(text, charts)), scored.places


@dataclass(kw_only=True)
class Gathering(State):
    """Where AgentMob's loop stands."""

    composite: Floats  # a score for each of the candidates
    # What each tool finds when it is called with no arguments, and its part in those scores.
    evidence: dict[str, Evidence] = field(default_factory=dict)
    parts: dict[str, Floats] = field(default_factory=dict)

    def by_score(self) -> Ranked:
        return ranked_by_score(self.candidates, self.composite, "The rules follow the composite score.")

    def find(self, tool: Tool, **arguments: Any) -> Finding:
        """Call a tool with the candidates best first. Its support comes back in the order of `candidates`."""
        order = best_first(self.composite)
        found = tool(self.case, self.candidates[order], **arguments)
        if found.support is not None:
            found.support = found.support[order.argsort()]
        return found

    def set_part(self, tool: str, support: Floats) -> None:
        """Put a tool's support in the score, in place of any that it gave before."""
        self.composite = self.composite + (support - self.parts.get(tool, 0))
        self.parts[tool] = support


def weigh(case: Case, tools: Sequence[Tool]) -> Gathering:
    """Choose the candidates and score them. The score is the sum of the tools' support."""
    others = commonest(case.history.moves_from(case.last_place)[-LATEST_MOVES_READ:])[0][:OTHERS_MOVES]
    candidates = distinct(commonest(own_visits(case).visits.place)[0], case.recent.place[::-1], others)
    state = Gathering(
        case, {each.name: each for each in tools}, candidates, composite=np.zeros(len(candidates))
    )
    leaders_seen: dict[str, list[int]] = {}  # by each tool that may describe them
    for tool in tools:
        if tool.needs_arguments:
            continue
        if tool.support:
            leaders_seen[tool.name] = []
            state.set_part(tool.name, tool.support(case, candidates))
            continue
        if tool.is_users:
            leaders_seen[tool.name] = _leaders(state)
        found = state.find(tool)
        state.evidence[tool.name] = found.evidence
        state.set_part(tool.name, np.zeros(len(candidates)) if found.support is None else found.support)
    # Only now are the real leaders known, so a tool that saw others is asked for its evidence again.
    for name, leaders in leaders_seen.items():
        if leaders != _leaders(state):
            state.evidence[name] = state.find(state.tools[name]).evidence
    return state


def _leaders(state: Gathering) -> list[int]:
    return best_first(state.composite)[:LEADERS].tolist()


def weigh_by_ranker(case: Case, tools: Sequence[Tool], scored: Scored) -> Gathering:
    """Take the candidates and their scores from a ranker.

    A tool that stands for some of the ranker's evidence shows that part of the score. Any other adds to it.
    """
    candidates = np.array(scored.places[:RANKING_LENGTH])
    composite = np.array(scored.probabilities[:RANKING_LENGTH] or 1 / np.arange(1, len(candidates) + 1))
    state = Gathering(case, {each.name: each for each in tools}, candidates, scored, composite=composite)
    for tool in tools:
        if tool.needs_arguments:
            continue
        found = tool(case, candidates)
        state.evidence[tool.name], state.parts[tool.name] = found.evidence, np.zeros(len(candidates))
        for kind in tool.evidence:
            state.parts[tool.name] += scored.parts.get(EVIDENCE_KINDS[kind], 0.0)
        if not tool.evidence and found.support is not None:
            state.set_part(tool.name, found.support)
    return state


class AgentMobRules:
    """The paper's AgentMob-Statistics: call each tool that needs no argument, and follow the score."""

    def next_actions(self, state: Gathering) -> Decision:
        called = {call.tool for call in state.calls}
        return Decision(tuple(Action(name) for name in state.tools if name in state.evidence.keys() - called))

    def rank(self, state: Gathering) -> Ranked:
        return state.by_score()


def calibrate(case: Case, ranking: Ranking) -> Ranked:
    """Promote the user's usual move from here at this hour, where there is a clear one."""
    places, counts = moves_near_this_hour(case)
    moves, when = int(counts.sum()), f"around {time_of_day(case.now.hour)}"
    text: Sentence = (f"No clear usual move from here {when}, so the ranking stands.",)
    if moves >= CALIBRATION_MOVES and counts[0] >= CALIBRATION_SHARE * moves:
        usual = int(places[0])
        outcome = "already leads" if ranking[0] == usual else "moves to the top"
        text = (f"{counts[0]} of {moves} moves from here {when} went to ", usual, f", which {outcome}.")
        ranking = tuple(dict.fromkeys((usual, *ranking)))[: len(ranking)]
    needed = round(CALIBRATION_SHARE * moves, 2)
    charts = place_bars(f"Moves from here {when}", places, counts, needed, "clear move")
    return Ranked(
        CALIBRATION, ranking, evidence=Evidence(text, charts), role="adjustment", title="Calibration"
    )


def difficulty_of(case: Case) -> tuple[bool, bool, bool]:
    """Whether a case has weak regularity, close scores, and conflicting evidence. A fast case has none."""
    habit = regularity(case)
    if habit.is_strong(case.settings):
        return False, False, False
    state = weigh(case, TOOLS)
    second, best = np.sort(np.append(state.composite, 0))[-2:]
    supports = (state.parts[tool.name] for tool in (mobility_context, historical_behavior))
    favoured = {int(support.argmax()) for support in supports if support.any()}
    weak = habit.days < WEAK_DAYS or habit.share < WEAK_SHARE
    return weak, bool(second >= CLOSE_RATIO * best), len(favoured) > 1
