"""AgentMob's deterministic parts: the fast path's gate, the composite score, the rules, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mobility.core.arrays import Floats, Ints, Ranking, best_first, commonest, distinct
from mobility.core.wording import counted, time_of_day, weekday_and_hour
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import filled, moves_near_this_hour, own_visits, regularity
from mobility.methods.agents.agentmob.tools import TOOLS, historical_behavior, mobility_context
from mobility.methods.agents.control import Decision, Order, State, order_by
from mobility.methods.agents.tool import Finding, Tool
from mobility.tracing.events import EVIDENCE_KINDS, Evidence, Gated, Ranked, Scored, Sentence
from mobility.tracing.forks import Action
from mobility.tracing.sentences import place_bars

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
    fired = scored.probabilities[0] >= CONFIDENT
    outcome = "That settles it." if fired else f"The fast path needs {CONFIDENT:.0%}."
    percent = int(100 * scored.probabilities[0])  # rounded down, so that 79.6% does not read as enough
    text = ("The scorer gives ", scored.places[0], f" a probability of {percent}%. {outcome}")
    places, chances = np.array(scored.places), np.array(scored.probabilities)
    charts = place_bars("Probability", places, chances, CONFIDENT, "fast path")
    return Gated(fired, Evidence(text, charts)), scored.places


@dataclass(frozen=True)
class Weighing:
    """The candidates, and what each tool finds about them when called with no arguments."""

    candidates: Ints
    source: str  # where the candidates came from, in words
    findings: dict[str, Finding]
    composite: Floats


def weigh(case: Case, tools: Sequence[Tool]) -> Weighing:
    """The composite score is the sum of the tools' support, so a tool that is left out leaves it too."""
    others = commonest(case.history.moves_from(case.last_place)[-LATEST_MOVES_READ:])[0][:OTHERS_MOVES]
    candidates = distinct(commonest(own_visits(case).visits.place)[0], case.recent.place[::-1], others)
    tools = [each for each in tools if not each.needs_arguments]
    findings, composite, told = {}, np.zeros(len(candidates)), {}
    for tool in tools:
        if tool.support:
            findings[tool.name] = Finding((), support=tool.support(case, candidates))
        elif tool.checked:
            order, support = best_first(composite), np.zeros(len(candidates))
            found, told[tool.name] = tool(case, candidates[order]), order[:LEADERS].tolist()
            support[order] = 0 if found.support is None else found.support
            findings[tool.name] = Finding(found.evidence, support=support)
        else:
            findings[tool.name] = tool(case, candidates)
        if (part := findings[tool.name].support) is not None:
            composite += part
    # A tool may describe the leaders, and who they are is known only now.
    order = best_first(composite)
    for tool in tools:
        if tool.support or (tool.name in told and told[tool.name] != order[:LEADERS].tolist()):
            findings[tool.name].evidence = tool(case, candidates[order]).evidence
    return Weighing(
        candidates, "The user's own places, and where others go from the last one.", findings, composite
    )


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


@dataclass(kw_only=True)
class Gathering(State):
    """Where AgentMob's loop stands."""

    composite: Floats  # a score for each of the candidates
    parts: dict[str, Floats]  # each tool's part in those scores

    def by_score(self) -> Order:
        return order_by(self.candidates, self.composite)


class AgentMobRules:
    """The paper's AgentMob-Statistics: call each tool that needs no argument, and follow the score."""

    def next_actions(self, state: Gathering) -> Decision[tuple[Action, ...]]:
        called = {call.tool for call in state.calls}
        waiting = (
            name for name, tool in state.tools.items() if name not in called and not tool.needs_arguments
        )
        return Decision(tuple(map(Action, waiting)))

    def rank(self, state: Gathering) -> Decision[Order]:
        return Decision(state.by_score(), reason="The rules follow the composite score.")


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
    """Weak regularity, close scores and conflicting evidence. A fast case is none of these."""
    habit = regularity(case)
    if habit.is_strong(case.settings):
        return False, False, False
    weighing = weigh(case, TOOLS)
    second, best = np.sort(np.append(weighing.composite, 0))[-2:]
    supports = (weighing.findings[tool.name].support for tool in (mobility_context, historical_behavior))
    favoured = {int(support.argmax()) for support in supports if support is not None and support.any()}
    weak = habit.days < WEAK_DAYS or habit.share < WEAK_SHARE
    return weak, bool(second >= CLOSE_RATIO * best), len(favoured) > 1
