"""One check that any method can be put through: valid places, the same answers twice, and no future."""

from dataclasses import replace

import numpy as np

from mobility.core.errors import MobilityError
from mobility.core.progress import silent
from mobility.evaluation.audit import audited_rows, first_change, repeatable, with_future_shuffled
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.plan import Plan
from mobility.history import Timeline
from mobility.methods.config import MethodConfig
from mobility.methods.fits import fit_afresh
from mobility.methods.predictor import Predictor
from mobility.tracing.events import Failed

CHECKED_CASES = 12
DEMO_VISITS = 1500  # enough for a method to fit, and few enough to fit three times


def check(timeline: Timeline, config: MethodConfig) -> None:
    """Raises `MobilityError` with every fault that it finds."""
    # Even our own methods are read as a stranger's would be.
    config = replace(config, method=replace(config.method, origin="user"))
    plan, rng = Plan.of(timeline), np.random.default_rng(0)
    context, clock, faults = repeatable(plan, config), timeline.clock, list[str]()
    rows = sorted(row for group in audited_rows(plan, CHECKED_CASES, rng) for row in group)
    queries = [case_at(timeline, row)[0] for row in rows]

    def note(rule: str, changes: dict[int, str | None], remedy: str) -> None:
        if changed := {at: step for at, step in changes.items() if step}:
            at, step = min(changed.items())
            where = f"user {queries[at].user} at {clock.iso(queries[at].time)}, at the step {step!r}"
            faults.append(f"{rule}: {len(changed)} of {len(changes)} cases changed, first {where}. {remedy}")

    with config.in_use():
        first = Predictor(context, timeline)
        traces = [first.trace(query) for query in queries]
        if first.dropped:
            faults.append(f"It names places that nobody had visited yet, such as {min(first.dropped)}.")
        if not any(trace.ranking for trace in traces):
            faults.append(f"It answered no case. {(traces[-1].first(Failed) or Failed('')).reason}")

        # Fitted anew, and asked in the opposite order, which shows up anything kept from a later case.
        second = Predictor(context, timeline, silent, fit_afresh)
        again = {at: first_change(traces[at], second.trace(queries[at])) for at in reversed(range(len(rows)))}
        note("It is not repeatable", again, "Seed whatever is random, and keep nothing between cases.")
        if not any(again.values()):
            shuffled = {}
            for at, query in enumerate(queries):
                other = Timeline(with_future_shuffled(timeline.dataset, query.time, rng))
                refit = {"fit": fit_afresh} if at == len(queries) - 1 else {}
                shuffled[at] = first_change(
                    traces[at], Predictor(context, other, silent, **refit).trace(query)
                )
            note("It sees the future", shuffled, "Read only the case, and the history that `fit` is given.")
    if faults:
        raise MobilityError("\n".join((f"{config.name} fails the check.", *faults)))
