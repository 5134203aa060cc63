"""One check that any method can be put through: valid places, the same answers twice, and no future."""

from dataclasses import replace

from mobility.core.errors import MobilityError
from mobility.evaluation.audit import SEED_IT, Change, Reruns, audited_rows
from mobility.evaluation.runs.plan import Plan
from mobility.history import Timeline
from mobility.methods.config import MethodConfig
from mobility.tracing.events import Failed

CHECKED_CASES = 12
DEMO_VISITS = 1500  # enough for a method to fit, and few enough to fit three times


def check(timeline: Timeline, config: MethodConfig) -> None:
    """Raise `MobilityError` with every fault that is found."""
    # Even our own methods are read as a stranger's would be.
    config = replace(config, method=replace(config.method, origin="user"))
    plan, faults = Plan.of(timeline), list[str]()
    tested, earlier = audited_rows(plan, CHECKED_CASES)
    reruns = Reruns(plan, config, [*tested, *earlier])
    traces = reruns.traces()
    if reruns.dropped:
        faults.append(f"It names places that nobody had visited yet, such as {min(reruns.dropped)}.")
    if not any(trace.ranking for trace in traces):
        faults.append(f"It answered no case. {(traces[-1].first(Failed) or Failed('')).reason}")

    # Fitted anew, and asked only the later cases, which shows up anything kept from the earlier ones.
    if changes := reruns.changes(traces, reruns.traces(refit=True, start=len(traces) // 2)):
        faults.append(f"It is not repeatable: {_listed(changes)}. {SEED_IT} Keep nothing between cases.")
    elif changes := reruns.changes(traces, reruns.traces(refit=True, shuffled=True)):
        faults.append(f"It sees the future: {_listed(changes)}. Read only the case, and what `fit` is given.")
    if faults:
        raise MobilityError("\n".join((f"{config.name} fails the check.", *faults)))


def _listed(changes: tuple[Change, ...]) -> str:
    first = changes[0]
    return f"{len(changes)} of its cases changed, first user {first.user} at {first.time}, at {first.step!r}"
