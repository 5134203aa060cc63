"""A dataset's clock, and each row's instant.

Most people are still at night, which shows whether times with no offset are local or in UTC.
"""

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.clock import HOUR, Clock
from mobility.core.geography import Surface, distance_km
from mobility.datasets import zones
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing.table import Ledger
from mobility.datasets.parsing.time_columns import TimeBasis
from mobility.datasets.questions import Question, Resolution

_THEY_ARE = {
    "utc": Resolution("they are in UTC", {"times": "utc"}),
    "local": Resolution("they are local", {"times": "local"}),
}
# How likely a move is in each hour. The day is flat, so that no daytime habit counts as evidence.
_LOG_LIKELIHOOD = np.log([0.45, 0.25, 0.12, 0.12, 0.12, 0.3, 0.6, *[1.0] * 16, 0.7])
_MOVE_KM = 0.3
_FEWEST_MOVES = 20
_PLAIN_GAIN, _PLAIN_ERRORS = 0.1, 4  # for each move, and in standard errors


def find_clock(rows: pd.DataFrame, options: ImportOptions, ledger: Ledger) -> Clock:
    """The clock of the zone that was given, or else of most coordinates, or else of the data's offsets."""
    if options.tz:
        return Clock(options.tz)
    shares = (
        zones.zone_shares(rows["x"].to_numpy(), rows["y"].to_numpy()) if options.surface == "earth" else {}
    )
    zone = next(iter(shares), "UTC")
    if not shares:
        fit = ""
        if any(offset for _, offset in ledger.offsets):
            zone, share = zones.zone_of_offsets(ledger.offsets)
            fit = f": its clock fits {share:.0%} of the offsets in the data"
        true_zone = Resolution("you know the true one", {"tz": None})
        ledger.note(f"No coordinates show the time zone, so {zone} stands in{fit}.", true_zone)
    elif zones.is_remote(zone):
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
    order = np.argsort((user.astype(np.int64) << 34) + time, kind="stable")
    ends = order[np.append((np.diff(user[order]) != 0) | (np.diff(time[order] // HOUR) != 0), True)]
    x, y = rows["x"].to_numpy()[ends], rows["y"].to_numpy()[ends]
    km = distance_km(surface, x[:-1], y[:-1], x[1:], y[1:])
    moved = km > _MOVE_KM
    if "place" in rows:
        moved |= np.isnan(km) & (np.diff(rows["place"].cat.codes.to_numpy()[ends]) != 0)
    return ends[1:][moved & (np.diff(user[ends]) == 0)]


def in_utc(rows: pd.DataFrame, clock: Clock, options: ImportOptions, ledger: Ledger) -> pd.DataFrame:
    """The rows in order of time, which is now in UTC for all."""
    basis = rows.pop("basis").to_numpy()
    for way, called, other in (
        (TimeBasis.LOCAL, f"local to {clock.timezone}", "utc"),
        (TimeBasis.UTC, "UTC", "local"),
    ):
        if count := int((basis == way).sum()):
            which = "The times" if count == len(rows) else f"{count:,} of the times"
            ledger.note(
                f"{which} were read as {called}.",
                *([] if options.times or clock.timezone == "UTC" else [_THEY_ARE[other]]),
            )
    if (local := basis == TimeBasis.LOCAL).any():
        users = rows["user"].cat.codes.to_numpy()
        rows["time"], unsettled = zones.to_instants(rows["time"].to_numpy(), local, users, clock.timezone)
        if unsettled:
            ledger.note(
                f"Times in the repeated autumn hour that were taken as its first pass: {unsettled:,}."
            )
    return rows.take(np.argsort(rows["time"].to_numpy(), kind="stable"))
