"""A dataset's clock, and each row's instant. The report says how times with no offset were read."""

import numpy as np
import pandas as pd

from mobility.core.clock import Clock
from mobility.core.spelling import option
from mobility.datasets import zones
from mobility.datasets.parsing.moments import Reading
from mobility.datasets.questions import Answer, Question
from mobility.datasets.readers.base import Source
from mobility.datasets.rhythm import plain_reading

_ANSWERS = (Answer("they are in UTC", {"times": "utc"}), Answer("they are local", {"times": "local"}))


def find_clock(rows: pd.DataFrame, source: Source) -> Clock:
    if zone := source.options.get("tz"):
        return Clock(zone)
    shares = zones.zone_shares(rows["x"].to_numpy(), rows["y"].to_numpy())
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
    elif shares[zone] < 0.95:
        source.ledger.note(
            f"About {shares[zone]:.0%} of the rows lie in {zone}, whose clock is used for all."
        )
    return Clock(zone)


def check_rhythm(rows: pd.DataFrame, clock: Clock, source: Source) -> None:
    """Call it before `in_utc`. Each way in which times were read has to fit by itself."""
    if source.options.get("times") or "utc" in (source.options.get("columns") or {}):
        return
    for reading in map(Reading, np.unique(rows["reading"])):
        if reading is Reading.STATED:
            continue
        part = rows[rows["reading"] == reading]
        written = part["time"].to_numpy()
        if reading is Reading.BY_COLUMN:
            written = clock.wall_seconds(written)
        as_utc = reading in (Reading.UTC, Reading.COUNTED)
        if plain_reading(part, written, clock) == ("local" if as_utc else "utc"):
            ways = [f"local to {clock.timezone}", "UTC"][:: -1 if as_utc else 1]
            raise Question(
                f"The times have no offset. Read as {ways[0]}, they have people moving about at night. "
                f"Read as {ways[1]}, they do not.",
                _ANSWERS[:: -1 if as_utc else 1],
            )


def in_utc(rows: pd.DataFrame, clock: Clock, source: Source) -> pd.DataFrame:
    """The rows in order of time, which is now in UTC for all."""
    reading, ledger = rows.pop("reading").to_numpy(), source.ledger
    for way, words, other in (
        (Reading.LOCAL, f"local to {clock.timezone}", _ANSWERS[0]),
        (Reading.UTC, "UTC", _ANSWERS[1]),
    ):
        if count := int((reading == way).sum()):
            which = "The times have" if count == len(rows) else f"{count:,} of the times have"
            doubt = "" if source.options.get("times") else f" {other.sentence()}"
            ledger.note(f"{which} no offset, and were read as {words}.{doubt}")
    if (local := reading == Reading.LOCAL).any():
        users = rows["user"].cat.codes.to_numpy()
        rows["time"], unsettled = zones.to_instants(rows["time"].to_numpy(), local, users, clock.timezone)
        if unsettled:
            ledger.note(
                f"Times in the repeated autumn hour that were taken as its first pass: {unsettled:,}."
            )
    return rows.take(np.argsort(rows["time"].to_numpy(), kind="stable"))
