"""A dataset's clock, and each row's instant. The report says how times with no offset were read."""

import numpy as np
import pandas as pd

from mobility.core.clock import Clock
from mobility.core.spelling import option
from mobility.datasets import zones
from mobility.datasets.parsing.time_columns import TimeBasis
from mobility.datasets.questions import Question, Resolution
from mobility.datasets.readers.base import ImportInput
from mobility.datasets.rhythm import evident_basis

_ANSWERS = (Resolution("they are in UTC", {"times": "utc"}), Resolution("they are local", {"times": "local"}))


def find_clock(rows: pd.DataFrame, source: ImportInput) -> Clock:
    if zone := source.options.get("tz"):
        return Clock(zone)
    shares = (
        zones.zone_shares(rows["x"].to_numpy(), rows["y"].to_numpy()) if source.surface == "earth" else {}
    )
    zone = next(iter(shares), "UTC")
    if not shares and any(offset for _, offset in source.ledger.offsets):
        zone, share = zones.zone_of_offsets(source.ledger.offsets)
        source.ledger.note(
            f"No coordinates show the time zone, so {zone} stands in: its clock fits {share:.0%} of the "
            f"offsets in the data. Name the true one with {option('tz')}."
        )
    elif not shares:
        source.ledger.note(
            f"No coordinates show the time zone, so UTC stands in. Name the true one with {option('tz')}."
        )
    elif zones.is_remote(zone):
        source.ledger.note(
            f"Most rows lie at sea or in Antarctica, in {zone}. Check that the coordinates are degrees."
        )
    elif shares[zone] < 0.95:
        source.ledger.note(
            f"About {shares[zone]:.0%} of the rows lie in {zone}, whose clock is used for all."
        )
    return Clock(zone)


def check_rhythm(rows: pd.DataFrame, clock: Clock, source: ImportInput) -> None:
    """Call it before `in_utc`. Each way in which times were read has to fit by itself."""
    if source.options.get("times") or "utc" in (source.options.get("columns") or {}):
        return
    for basis in map(TimeBasis, np.unique(rows["basis"])):
        if basis is TimeBasis.STATED:
            continue
        part = rows[rows["basis"] == basis]
        written = part["time"].to_numpy()
        if basis is TimeBasis.BY_COLUMN:
            written = clock.wall_seconds(written)
        as_utc = basis in (TimeBasis.UTC, TimeBasis.COUNTED)
        if evident_basis(part, written, clock, source.surface) == ("local" if as_utc else "utc"):
            ways = [f"local to {clock.timezone}", "UTC"][:: -1 if as_utc else 1]
            raise Question(
                f"The times have no offset. Read as {ways[0]}, they have people moving about at night. "
                f"Read as {ways[1]}, they do not.",
                _ANSWERS[:: -1 if as_utc else 1],
            )


def in_utc(rows: pd.DataFrame, clock: Clock, source: ImportInput) -> pd.DataFrame:
    """The rows in order of time, which is now in UTC for all."""
    basis, ledger = rows.pop("basis").to_numpy(), source.ledger
    for way, words, other in (
        (TimeBasis.LOCAL, f"local to {clock.timezone}", _ANSWERS[0]),
        (TimeBasis.UTC, "UTC", _ANSWERS[1]),
    ):
        if count := int((basis == way).sum()):
            which = "The times have" if count == len(rows) else f"{count:,} of the times have"
            doubt = "" if source.options.get("times") else f" {other.sentence()}"
            ledger.note(f"{which} no offset, and were read as {words}.{doubt}")
    if (local := basis == TimeBasis.LOCAL).any():
        users = rows["user"].cat.codes.to_numpy()
        rows["time"], unsettled = zones.to_instants(rows["time"].to_numpy(), local, users, clock.timezone)
        if unsettled:
            ledger.note(
                f"Times in the repeated autumn hour that were taken as its first pass: {unsettled:,}."
            )
    return rows.take(np.argsort(rows["time"].to_numpy(), kind="stable"))
