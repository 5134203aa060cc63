"""AgentMob's Stay-Move Estimator."""

from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Floats, Ints, commonest, shares
from mobility.core.clock import HOUR
from mobility.core.wording import counted, duration
from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.habits import own_visits
from mobility.methods.agents.place_facts import rows_of
from mobility.methods.agents.tool import Finding, Report, tool
from mobility.tracing.events import Bars, Evidence

STAY_WEIGHT = 0.4
LONGEST_STAY_VISITS = 200
PAST_STAYS_SHOWN = 5


def stay_starts(visits: Visits) -> Ints:
    """For each visit, when the unbroken run of visits to its place began."""
    arrivals = np.where(visits.place != visits.previous, np.arange(visits.size), 0)
    return visits.time[np.maximum.accumulate(arrivals)]


class Moments(NamedTuple):
    """The visits that came straight after the last place, as precedents for the target."""

    rows: Ints  # in the user's record
    lengths: Ints  # of the stay by then
    stayed: Bools
    alike: Floats
    so_far: int  # the length of this stay
    chance: float  # of staying


def _moments(case: Case) -> Moments:
    own, hours_off, onward = own_visits(case)
    rows = onward[onward > 0]
    so_far = case.query.time - int(stay_starts(case.history.recent(case.query.user, LONGEST_STAY_VISITS))[-1])
    lengths, stayed = own.time[rows] - stay_starts(own)[rows - 1], own.place[rows] == case.last_place
    # Earlier moments here count for more the closer their length of stay and their time of day.
    alike = np.exp(-(np.log((lengths + HOUR / 2) / (so_far + HOUR / 2)) ** 2))
    alike *= 0.3 + np.exp(hours_off[rows] ** 2 / -6)
    anywhere = np.count_nonzero(own.place == own.previous) / max(own.size, 1)
    chance = float((alike @ stayed + anywhere) / (alike.sum() + 1))
    return Moments(rows, lengths, stayed, alike, so_far, chance)


@tool("stay_move", role="evidence", evidence=("stay",))
def stay_move(case: Case, candidates: Ints) -> Finding:
    """Whether the user will stay or move, and where they went at moments like this one."""
    moments = _moments(case)
    # The other tools all favour the last place, so an unlikely stay must count against it.
    support = np.where(candidates == case.last_place, STAY_WEIGHT * (moments.chance - 0.5), 0)
    return Finding(_evidence(case, moments), support=support)


def report(case: Case, shown: Ints) -> Report:
    moments = _moments(case)
    went = shares(shown, own_visits(case).visits.place[moments.rows], moments.alike)
    moves = ["stay" if place == case.last_place else "move" for place in shown.tolist()]
    columns = (
        f"stay or move, share of the {counted(len(moments.rows), 'next visit')} from here "
        "weighted by likeness in hour and in time since arriving"
    )
    return Report((_evidence(case, moments).text,), columns, rows_of(moves, [f"{s:.0%}" for s in went]))


def _evidence(case: Case, moments: Moments) -> Evidence:
    rows, lengths, stayed, _, so_far, chance = moments
    here, verdict = case.last_place, f"Chance of moving: {1 - chance:.0%}."
    if case.places.kind == "checkins":  # a check-in says nothing of how long the user stayed
        ago = duration(case.query.time - int(case.recent.time[-1]))
        again = (
            f"The next check-in was there again after {np.count_nonzero(stayed)} of {len(rows)} earlier ones"
        )
        return Evidence(
            (
                "Last seen at ",
                here,
                f" {ago} ago. {again if len(rows) else 'No earlier one there is on record'}. {verdict}",
            )
        )
    past, left_at = lengths[~stayed], own_visits(case).visits.hour[rows[~stayed]].astype(np.int64)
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
    return Evidence(("At ", here, text + verdict), charts)
