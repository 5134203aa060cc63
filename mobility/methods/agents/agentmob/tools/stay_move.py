"""AgentMob's Stay-Move Estimator."""

import numpy as np

from mobility.core.arrays import Ints, commonest
from mobility.core.clock import HOUR
from mobility.core.wording import counted, duration
from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.habits import hours_apart
from mobility.methods.agents.tool import Finding, tool
from mobility.tracing.events import Bars, Evidence

STAY_WEIGHT = 0.4
LONGEST_STAY_VISITS = 200
PAST_STAYS_SHOWN = 5


def stay_starts(visits: Visits) -> Ints:
    """For each visit, when the unbroken run of visits to its place began."""
    arrivals = np.where(visits.place != visits.previous, np.arange(visits.size), 0)
    return visits.time[np.maximum.accumulate(arrivals)]


def departures(case: Case) -> tuple[Ints, Ints]:
    """The rows of the user's record that follow a visit to the last place, and each stay's length by then."""
    own = case.own
    rows = np.flatnonzero(own.previous == case.last_place)
    return rows, own.time[rows] - stay_starts(own)[rows - 1]


@tool("stay_move", role="evidence", evidence=("stay",))
def stay_move(case: Case, candidates: Ints) -> Finding:
    """Whether the user will stay or move: this stay against past stays here, and usual leaving hours."""
    own, here = case.own, case.last_place
    so_far = case.query.time - int(stay_starts(case.history.recent(case.query.user, LONGEST_STAY_VISITS))[-1])
    rows, lengths = departures(case)
    stayed = own.place[rows] == here
    # Earlier moments here count for more the closer their length of stay and their time of day.
    alike = np.exp(-(np.log((lengths + HOUR / 2) / (so_far + HOUR / 2)) ** 2))
    alike *= 0.3 + np.exp(-(hours_apart(own.hour[rows], case.now.hour) ** 2) / 6)
    anywhere = np.count_nonzero(own.place == own.previous) / max(own.size, 1)
    chance = float((alike @ stayed + anywhere) / (alike.sum() + 1))

    past, left_at = lengths[~stayed], own.hour[rows[~stayed]].astype(np.int64)
    text = f" for {duration(so_far)}. "
    charts: tuple[Bars, ...] = ()
    if len(past):
        hours = ", ".join(f"{hour:02}:00" for hour in commonest(left_at)[0][:2].tolist())
        typical = duration(np.sort(past)[len(past) // 2])
        text += f"Median of {counted(len(past), 'past stay')} here: {typical}, most often ending at {hours}. "
        latest = past[::-1][:PAST_STAYS_SHOWN]
        labels = ("Last stay", *(f"{ago} stays ago" for ago in range(2, len(latest) + 1)))
        heights = tuple((latest / HOUR).round(2).tolist())
        charts = (Bars("Hours of past stays here", labels, heights, round(so_far / HOUR, 2), "this stay"),)
    else:
        text += "No earlier stay here has ended. "
    evidence = Evidence(("At ", here, f"{text}Chance of moving: {1 - chance:.0%}."), charts)
    return Finding(evidence, support=STAY_WEIGHT * chance * (candidates == here))
