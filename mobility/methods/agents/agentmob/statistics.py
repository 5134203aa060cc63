"""AgentMob's deterministic parts: the fast path's gate, the composite score, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mobility.core.arrays import Floats, Ints, Ranking, best_first, commonest, distinct
from mobility.core.wording import counted, time_of_day, weekday_and_hour
from mobility.history.case import Case
from mobility.history.habits import filled, moves_near_this_hour, own_visits, regularity
from mobility.methods.agents.tool import Finding, Tool
from mobility.tracing.events import Evidence, Gated, Ranked, Sentence
from mobility.tracing.sentences import place_bars

CALIBRATION = "calibration"
LEADERS = 10
OTHERS_MOVES = 10
LATEST_MOVES_READ = 500
CALIBRATION_MOVES = 4
CALIBRATION_SHARE = 0.6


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
