"""A dataset's time zone, and each row's instant.

The zone comes from the coordinates or the offsets. Most people are still at night, which shows whether times
with no offset are local or in UTC.
"""

from collections import Counter
from datetime import datetime, timedelta
from enum import IntEnum
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from tzfpy import get_tz

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR, Clock
from mobility.core.geography import Surface, distance_km
from mobility.datasets.model import user_time_key
from mobility.datasets.options import ImportOptions
from mobility.datasets.questions import Question, Resolution
from mobility.datasets.report import Ledger

_SAMPLE = 500
# The best-known name of each much-used clock that changes in summer, or is off the whole hour.
_USUAL = [
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Halifax",
    "America/Santiago",
    "America/Sao_Paulo",
    "America/Mexico_City",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Asia/Tehran",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
]

_THEY_ARE = {
    "utc": Resolution("they are in UTC", {"times": "utc"}),
    "local": Resolution("they are local", {"times": "local"}),
}
# How likely a move is in each hour. The day is flat, so that no daytime habit counts as evidence.
_LOG_LIKELIHOOD = np.log([0.45, 0.25, 0.12, 0.12, 0.12, 0.3, 0.6, *[1.0] * 16, 0.7])
_MOVE_KM = 0.3
_FEWEST_MOVES = 20
_PLAIN_GAIN, _PLAIN_ERRORS = 0.1, 4  # for each move, and in standard errors


class TimeBasis(IntEnum):
    """How a time was turned into an instant."""

    STATED = 0  # by its own offset, or by a format that fixes one
    LOCAL = 1  # not yet: it is what the dataset's clock showed
    UTC = 2
    COUNTED = 3  # seconds since 1970
    BY_COLUMN = 4


def zone_shares(lon: Floats, lat: Floats) -> dict[str, float]:
    """The share of the points in each zone, largest first, from a sample that no order of rows can skew."""
    rows = np.flatnonzero(~np.isnan(lon))
    if len(rows) > _SAMPLE:
        rows = rows[np.random.RandomState(0).randint(len(rows), size=_SAMPLE)]
    zones = Counter(sorted(get_tz(lon[row], lat[row]) or "UTC" for row in rows))
    return {zone: count / len(rows) for zone, count in zones.most_common()}


def main_zone(lon: Floats, lat: Floats) -> str:
    return next(iter(zone_shares(lon, lat)), "UTC")


def zone_of_offsets(stated: list[tuple[int, int]]) -> tuple[str, float]:
    """A zone whose clock fits the most of these instants and their offsets, and the share that it fits."""

    def share(name: str) -> float:
        zone = ZoneInfo(name)
        fits = (datetime.fromtimestamp(at, zone).utcoffset() == timedelta(seconds=by) for at, by in stated)
        return sum(fits) / len(stated)

    # Of several that fit alike, one of a fixed offset comes first, since it claims no place.
    names = sorted(
        (name for name in available_timezones() if "/" in name),
        key=lambda it: (not it.startswith("Etc/"), it not in _USUAL, it),
    )
    best = max(names, key=share)
    return best, share(best)


def is_remote(zone: str) -> bool:
    """Whether a zone is that of the open sea or Antarctica."""
    return zone.startswith(("Etc/", "Antarctica/", "UTC"))


def abbreviations(zone: str) -> dict[str, float]:
    """What a zone calls its winter and summer time, in lower case, with their hours from UTC."""
    days = (datetime(2020, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    hours = {str(day.tzname()).lower(): (day.utcoffset() or timedelta()) / timedelta(hours=1) for day in days}
    # Australians leave out the A of AEST.
    return hours | {name[1:]: offset for name, offset in hours.items() if zone.startswith("Australia/")}


def to_instants(time: Ints, local: Bools, user: Ints, zone: str) -> tuple[Ints, int]:
    """The rows' times in UTC, and how many fall in a repeated hour without a sign of which pass they are in.

    When clocks go back an hour occurs twice. In a file kept in time order, as a whole or user by user,
    the second pass starts where the times step backwards. Otherwise the first pass is assumed.
    """
    wall = pd.DatetimeIndex(time[local].astype("datetime64[s]"))
    passes = [
        wall.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent=pd.Timedelta(HOUR, "s"))
        for summer in (True, False)
    ]
    early, late = time.copy(), time.copy()
    early[local], late[local] = np.sort([times.as_unit("s").asi8 for times in passes], axis=0)
    repeated = early != late
    if not repeated.any():
        return early, 0
    everyone = np.arange(len(time))
    by_user = pd.Series(everyone).groupby(user).indices
    interleaved = (np.diff(user) != 0).sum() >= len(by_user)
    sorted_as_a_whole = interleaved and _direction(early[~repeated])
    unsettled = int(repeated.sum())
    for rows in [everyone] if sorted_as_a_whole else [by_user[it] for it in np.unique(user[repeated])]:
        direction = _direction(early[rows[~repeated[rows]]])
        if not direction:
            continue
        doubtful = rows[repeated[rows]][::direction]  # oldest first
        for day in np.unique(time[doubtful] // DAY):
            night = doubtful[time[doubtful] // DAY == day]
            steps = np.diff(time[night])
            turns = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
            if len(turns) == 1:
                second_pass = night[turns[0] + 1 :]
                early[second_pass] = late[second_pass]
                unsettled -= len(night)
    return early, unsettled


def _direction(times: Ints) -> int:
    """1 for oldest first, -1 for newest first, 0 for no order."""
    steps = np.diff(times)
    return 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0


def find_clock(rows: pd.DataFrame, ledger: Ledger) -> Clock:
    """The clock of the zone that was given, or else of most coordinates, or else of the data's offsets."""
    options = ledger.options
    if options.tz:
        return Clock(options.tz)
    shares = zone_shares(rows["x"].to_numpy(), rows["y"].to_numpy()) if options.surface == "earth" else {}
    zone = next(iter(shares), "UTC")
    if not shares:
        fit = ""
        if any(offset for _, offset in ledger.offsets):
            zone, share = zone_of_offsets(ledger.offsets)
            fit = f": its clock fits {share:.0%} of the offsets in the data"
        true_zone = Resolution("you know the true one", {"tz": None})
        ledger.note(f"No coordinates show the time zone, so {zone} stands in{fit}.", true_zone)
    elif is_remote(zone):
        ledger.note(
            f"Most rows lie at sea or in Antarctica, in {zone}. Check that the coordinates are degrees."
        )
    elif shares[zone] < 0.95:
        ledger.note(f"About {shares[zone]:.0%} of the rows lie in {zone}, whose clock is used for all.")
    return Clock(zone)


def check_rhythm(rows: pd.DataFrame, clock: Clock, options: ImportOptions) -> None:
    """Ask if reading the times the other way would plainly put fewer moves at night."""
    if options.times or "utc" in options.columns:
        return
    for basis in set(rows["basis"].unique()) - {TimeBasis.STATED}:
        part = rows[rows["basis"] == basis]
        written = part["time"].to_numpy()
        if basis == TimeBasis.BY_COLUMN:
            written = clock.wall_seconds(written)
        moves = written[_moves(part, written, options.surface)]
        if len(moves) < _FEWEST_MOVES:
            continue
        # How much likelier each move's hour is if the times are in UTC.
        gain = _LOG_LIKELIHOOD[clock.wall_seconds(moves) // HOUR % 24] - _LOG_LIKELIHOOD[moves // HOUR % 24]
        taken, other = "local", "utc"
        if basis in (TimeBasis.UTC, TimeBasis.COUNTED):
            taken, other, gain = "utc", "local", -gain
        if gain.mean() >= max(_PLAIN_GAIN, _PLAIN_ERRORS * gain.std() / len(gain) ** 0.5):
            called = {"utc": "UTC", "local": f"local to {clock.timezone}"}
            raise Question(
                f"The times have no offset. Read as {called[taken]}, they have people moving about at night. "
                f"Read as {called[other]}, they do not.",
                [_THEY_ARE[other], _THEY_ARE[taken]],
            )


def _moves(rows: pd.DataFrame, time: Ints, surface: Surface) -> Ints:
    """The last row of each hour that a user ends somewhere else than their hour before."""
    user = rows["user"].cat.codes.to_numpy()
    order = np.argsort(user_time_key(user, time), kind="stable")
    ends = order[np.append((np.diff(user[order]) != 0) | (np.diff(time[order] // HOUR) != 0), True)]
    x, y = rows["x"].to_numpy()[ends], rows["y"].to_numpy()[ends]
    km = distance_km(surface, x[:-1], y[:-1], x[1:], y[1:])
    moved = km > _MOVE_KM
    if "place" in rows:
        moved |= np.isnan(km) & (np.diff(rows["place"].cat.codes.to_numpy()[ends]) != 0)
    return ends[1:][moved & (np.diff(user[ends]) == 0)]


def in_utc(rows: pd.DataFrame, clock: Clock, ledger: Ledger) -> pd.DataFrame:
    """The rows in order of time, which is now in UTC for all."""
    basis = rows.pop("basis").to_numpy()
    for way, called, other in (
        (TimeBasis.LOCAL, f"local to {clock.timezone}", "utc"),
        (TimeBasis.UTC, "UTC", "local"),
    ):
        if count := int((basis == way).sum()):
            which = "The times" if count == len(rows) else f"{count:,} of the times"
            answers = [] if ledger.options.times or clock.timezone == "UTC" else [_THEY_ARE[other]]
            ledger.note(f"{which} were read as {called}.", *answers)
    if (local := basis == TimeBasis.LOCAL).any():
        users = rows["user"].cat.codes.to_numpy()
        rows["time"], unsettled = to_instants(rows["time"].to_numpy(), local, users, clock.timezone)
        if unsettled:
            ledger.note(
                f"Times in the repeated autumn hour that were taken as its first pass: {unsettled:,}."
            )
    return rows.take(np.argsort(rows["time"].to_numpy(), kind="stable"))
