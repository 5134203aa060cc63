"""A stored run's own decision on a case. Showing it calls no model."""

from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import open_run
from mobility.evaluation.runs.suites import config_of
from mobility.ui.explore.address import Address, write
from mobility.ui.explore.traces import LiveTrace


def stored_decision(address: Address) -> tuple[LiveTrace | None, str]:
    """The decision if the run has one, and a line that says what is on screen."""
    run, finder, target = open_run(address.run or ""), address.finder, address.target
    record = run.record
    place = None if target.truth is None else finder.dataset.place_ids[target.truth]
    stored = run.case(finder.timeline, target.query.user, target.query.time, place)
    if not stored:
        return None, f"This case is not in the run “{run.label}”."
    write({"method": record.method, "without": ",".join(record.without)})
    config = config_of(record)
    note = f"The decision stored in the run “{run.label}”. Nothing is run or called to show it."
    return LiveTrace(Plan.like(run, finder.timeline).context(config), stored.trace), note
