"""AgentMob's four evidence tools. Each gives a finding for people, and a report for a model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Floats, Ints, best_first, commonest, shares, totals
from mobility.core.clock import DAY, HOUR, SATURDAY, WEEKDAYS
from mobility.core.wording import counted, distance, duration, one_line, time_of_day, weekday_and_hour
from mobility.history import Visits
from mobility.history.case import RECENT_VISITS, Case
from mobility.history.habits import NEAR_HOURS, moves_near_this_hour, own_visits, regularity
from mobility.history.places import describe
from mobility.methods.agents.case_text import (
    bearing,
    calendar,
    day_name,
    last_visits,
    near_this_hour,
    rows_of,
)
from mobility.methods.agents.tool import Finding, Place, Report, joined, place_bars, tool
from mobility.tracing.events import Bars, Evidence, Sentence

PROFILER = "profiler"  # the Location Profiler: the part of `geo_information` that says what a place is like
PLACES_PROFILED = 5
PLACES_COUNTED = 3


def _with_counts(places: Ints, counts: Ints) -> Sentence:
    """The first few places with their counts, such as "Home (4), Office (1)"."""
    leaders = zip(places[:PLACES_COUNTED].tolist(), counts[:PLACES_COUNTED].tolist(), strict=True)
    return joined((place, f" ({count})") for place, count in leaders)


# The Mobility Context Retriever.

RECENT_SHOWN = 4
TRAJECTORY_VISITS = 12
TRAJECTORY_PLACES = 7
HABIT_WEIGHT = 1.0
RECENCY_WEIGHT = 0.2
_FADING = 0.8 ** np.arange(RECENT_VISITS, dtype=float)[::-1]


@tool("mobility_context", role="evidence", evidence=("habit", "recency"))
def mobility_context(case: Case, candidates: Ints) -> Finding:
    """The user's timed trajectory, and each candidate's visits at about this hour."""
    (own, hours_off, _), now, habit = own_visits(case), case.now, regularity(case)
    same_kind_of_day = (own.weekday >= SATURDAY) == (now.weekday >= SATURDAY)
    # A visit counts for more the nearer its hour, the more recent it is, and on the same kind of day.
    alike = np.exp(hours_off**2 / -2 - (case.query.time - own.time) / DAY / 30) * (0.3 + same_kind_of_day)
    support = HABIT_WEIGHT * shares(candidates, own.place, alike, smoothing=0.5)
    support += RECENCY_WEIGHT * shares(candidates, case.recent.place, _FADING[-case.recent.size :])

    when = weekday_and_hour(now)
    usual: Sentence = (f" Never seen on {when}.",)
    if habit.days:
        usual = (
            f" On {when} ({counted(habit.days, 'day')}): ",
            *_with_counts(habit.places, habit.counts),
            ".",
        )
    charts = place_bars(f"Visits on {when}", habit.places, habit.counts)
    return Finding(Evidence((*_recent_path(case), *usual), charts), support=support)


def _recent_path(case: Case) -> Sentence:
    """The last few visits, such as "Lately: Home at 08:00 → Office at 09:00"."""
    steps: list[Sentence] = []
    for place, run in groupby(calendar(case.recent.take(slice(-RECENT_SHOWN, None))), lambda visit: visit[0]):
        hours = [hour for *_, hour in run]
        times = f" ×{len(hours)}" if len(hours) > 1 else ""
        steps.append((place, f"{times} at {time_of_day(hours[-1])}"))
    ago = duration(case.query.time - int(case.recent.time[-1]))
    return ("Lately: ", *joined(steps, " → "), f", last seen {ago} ago.")


def trajectory(case: Case) -> Visits:
    """The latest visits. They stop short where their places would crowd the list of candidates."""
    places = case.recent.place[-TRAJECTORY_VISITS:].tolist()
    while len(set(places)) > TRAJECTORY_PLACES:
        del places[0]
    return case.recent.take(slice(-len(places), None))


def _context_report(case: Case, shown: Ints) -> Report:
    days: dict[str, list[Sentence]] = {}
    before = -1
    for place, day, weekday, hour in calendar(trajectory(case)):
        step = "" if before in (-1, place) else f" ({bearing(case, before, place)})"
        days.setdefault(day_name(case, day, weekday), []).append((f"{time_of_day(hour)} ", place, step))
        before = place
    lines: list[Sentence] = [("Latest visits, with each step from the visit before:",)]
    lines += [(f"{day}: ", *joined(visits, "; ")) for day, visits in days.items()]

    (own, hours_off, _), now = own_visits(case), case.now
    weekend, near = now.weekday >= SATURDAY, hours_off <= NEAR_HOURS
    groups = {
        "on any day": near,
        f"on {'weekends' if weekend else 'workdays'}": near & ((own.weekday >= SATURDAY) == weekend),
        f"on {WEEKDAYS[now.weekday]}s": near & (own.weekday == now.weekday),
        "in the last 7 days": near & (own.day >= now.day - 7),
    }
    kinds = ", ".join(f"{name} (of {rows.sum()})" for name, rows in groups.items())
    counts = (totals(shown, own.place[rows]) for rows in groups.values())
    columns = f"visits {near_this_hour(case)} {kinds}, last visit"
    return Report(lines, columns, rows_of(*counts, last_visits(case, shown)))


# The Stay-Move Estimator.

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
    return Finding(_stay_evidence(case, moments), support=support)


def _stay_report(case: Case, shown: Ints) -> Report:
    moments = _moments(case)
    went = shares(shown, own_visits(case).visits.place[moments.rows], moments.alike)
    moves = ["stay" if place == case.last_place else "move" for place in shown.tolist()]
    columns = (
        f"stay or move, share of the {counted(len(moments.rows), 'next visit')} from here "
        "weighted by likeness in hour and in time since arriving"
    )
    return Report((_stay_evidence(case, moments).text,), columns, rows_of(moves, [f"{s:.0%}" for s in went]))


def _stay_evidence(case: Case, moments: Moments) -> Evidence:
    rows, lengths, stayed, _, so_far, chance = moments
    basis = counted(len(rows), "earlier visit") if len(rows) else "no earlier visit"
    here, verdict = case.last_place, f"Chance of moving: {1 - chance:.0%}, from {basis} here."
    if case.places.kind == "checkins":  # a check-in says nothing of how long the user stayed
        ago = duration(case.query.time - int(case.recent.time[-1]))
        again = "No earlier one there is on record"
        if len(rows):
            again = f"The next check-in was there again after {stayed.sum()} of {len(rows)} earlier ones"
        return Evidence(("Last seen at ", here, f" {ago} ago. {again}. {verdict}"))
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


# The Historical Behavior Retriever.

TRANSITION_WEIGHT = 1.0
FREQUENCY_WEIGHT = 0.1
NEARBY_KM = 0.75  # reaches the eight cells round a 500 m cell
NEARBY_WEIGHT = 0.15


@tool("historical_behavior", role="evidence", evidence=("moves",))
def historical_behavior(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """How often the user has gone to each candidate from here, and in all. `places` is seldom needed."""
    (own, hours_off, onward), here = own_visits(case), case.last_place
    closeness = NEARBY_WEIGHT * _from_nearby(case)
    closeness[onward] = 1
    alike = closeness * (0.3 + np.exp(hours_off**2 / -6))
    weights = alike * (TRANSITION_WEIGHT / (alike.sum() + 1)) + FREQUENCY_WEIGHT / (own.size + 1e-9)
    support = totals(candidates, own.place, weights)

    at_any_hour, at_this_hour = commonest(own.place[onward]), moves_near_this_hour(case)
    when = f"around {time_of_day(case.now.hour)}"
    text: Sentence = ("The user has never been seen after ", here, " before.")
    if len(at_any_hour[0]):
        text = ("Next after ", here, ": ", *_with_counts(*at_any_hour), f". Only {when}: ")
        text += (*(_with_counts(*at_this_hour) or ("no moves",)), ".")
    for place in (places or (here,))[:PLACES_PROFILED]:
        text += (" ", place, _use_of(case, place))
    charts = place_bars(f"Moves from here {when}", *at_this_hour)
    charts += place_bars("Moves from here", *at_any_hour)
    return Finding(Evidence(text, charts), support=support)


def _behavior_report(case: Case, shown: Ints) -> Report:
    own, _, onward = own_visits(case)
    places, counts = moves_near_this_hour(case)
    nearby = _from_nearby(case) & (own.previous != case.last_place)
    before = case.recent.previous[-1]
    same_way = onward[(onward > 0) & (own.previous[onward - 1] == before)]
    groups = {
        "times it came next after the last place": own.place[onward],
        f"those {near_this_hour(case)}": places.repeat(counts),
        "times after the same last two places": own.place[same_way],
        f"times after other places within {NEARBY_KM} km": own.place[nearby],
        "all visits": own.place,
    }
    columns = ", ".join(f"{name} (of {len(group)})" for name, group in groups.items())
    return Report((), columns, rows_of(*(totals(shown, group) for group in groups.values())))


def _from_nearby(case: Case) -> Bools:
    """Which of the user's visits came straight after a place near the last one."""
    previous = own_visits(case).visits.previous
    return (case.places.distance_km(case.last_place, previous) <= NEARBY_KM) & (previous >= 0)


def _use_of(case: Case, place: int) -> str:
    """How often the user has been at a place, and for how long, as the end of a sentence."""
    own = own_visits(case).visits
    there = own.place == place
    days = own.day[there].tolist()
    if not days:
        return ": no visits on record."
    usual = ""
    if case.places.kind != "checkins":
        left = ((own.previous[1:] == place) & ~there[1:]).nonzero()[0]
        dwell = np.sort(own.time[left + 1] - stay_starts(own)[left])
        usual = f", usually for {duration(dwell[len(dwell) // 2])}" if len(dwell) else ""
    share = len(days) / own.size
    return f": {counted(len(days), 'visit')} ({share:.0%}) on {counted(len(set(days)), 'day')}{usual}."


# The Geographical Information Retriever, with its Location Profiler.

NEARNESS_WEIGHT = 0.2
USUAL_KM_AN_HOUR = 3.0
LONGEST_DESCRIPTION = 240
LONGEST_OF_A_VENUE = 60  # its template only repeats the category, with the area


def nearness(case: Case, candidates: Ints) -> Floats:
    """Support that fades with distance, and more slowly the longer ago the user was last seen."""
    km = case.places.distance_km(case.last_place, candidates)
    hours = (case.query.time - int(case.recent.time[-1])) / HOUR
    return np.fmax(NEARNESS_WEIGHT * np.exp(km / -(USUAL_KM_AN_HOUR * (hours + 0.25))), 0)  # none if unknown


@tool("geo_information", role="evidence", evidence=("distance", "taste", "crowd"))
def geo_information(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """Where each candidate lies, what is there and how popular it is. `places` is seldom needed."""
    return _finding(case, candidates, places, profiled=True)


@tool("geo_information", role="evidence", evidence=geo_information.evidence)
def distances_alone(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """Where each candidate lies. `places` is seldom needed."""
    return _finding(case, candidates, places, profiled=False)


def _finding(case: Case, candidates: Ints, places: Sequence[int], profiled: bool) -> Finding:
    """The distances of `places`, or of the leaders. A profile adds a place's visits and its description."""
    chosen = np.array(list(dict.fromkeys(places))) if places else candidates
    chosen = chosen[:PLACES_PROFILED]
    km = case.places.distance_km(case.last_place, chosen)
    visits = (own_visits(case).visits.place == chosen[:, None]).sum(axis=1)
    lines = []
    for place, away, count in zip(chosen.tolist(), km.tolist(), visits.tolist(), strict=True):
        profile = f", {counted(count, 'visit')}. {describe(case.places, place)}" if profiled else "."
        lines.append((place, f": {distance(away)}{profile}".rstrip()))
    nearest = best_first(-km)
    charts = place_bars("Kilometres from the last place", chosen[nearest], km[nearest])
    return Finding(Evidence(joined(lines, " "), charts), support=nearness(case, candidates))


def _distances_report(case: Case, shown: Ints) -> Report:
    rows = [bearing(case, case.last_place, place) for place in shown.tolist()]
    return Report((), "distance from the last place", rows)


def _geography_report(case: Case, shown: Ints) -> Report:
    rows = []
    for place, visits in zip(shown.tolist(), case.history.popularity(shown).tolist(), strict=True):
        brief = case.places.kind == "checkins" and not case.places.description(place)
        longest = LONGEST_OF_A_VENUE if brief else LONGEST_DESCRIPTION
        about = one_line(describe(case.places, place), longest).removesuffix(".") or "none"
        rows.append(f'{bearing(case, case.last_place, place)}, {visits}, "{about}"')
    return Report((), "distance from the last place, visits by anyone, description", rows)


# Each tool keeps its name in this module, by which a worker finds the very same tool.
mobility_context = replace(mobility_context, report=_context_report)
stay_move = replace(stay_move, report=_stay_report)
historical_behavior = replace(historical_behavior, report=_behavior_report)
geo_information = replace(geo_information, report=_geography_report, support=nearness)
distances_alone = replace(distances_alone, report=_distances_report, support=nearness)
TOOLS = (mobility_context, stay_move, historical_behavior, geo_information)
