"""Massive-STEPS: check-ins in 15 cities, from two periods whose clocks differ."""

import numpy as np
import pandas as pd

from mobility.core.clock import Clock
from mobility.core.spelling import option
from mobility.datasets import credits
from mobility.datasets.parsing.columns import choose_columns
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import read_tables, text_header
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.time_columns import TimeBasis
from mobility.datasets.readers.base import ImportInput, RawRows, Reader
from mobility.datasets.rhythm import evident_basis
from mobility.datasets.zones import main_zone

_SECOND_PERIOD = 1_420_070_400  # 2015 lies between the two
_SPLITS = ("_train", "_validation", "_test")


def recognises(file: InputFile) -> bool:
    return {"trailid", "venueid", "venuecity", "timestamp"} <= set(text_header(file))


def read(source: ImportInput) -> RawRows:
    options, ledger, parts = source.options, source.ledger, []
    wholes = {file.path.with_name(file.path.stem + split) for file in source.files for split in _SPLITS}
    for done, file in enumerate(source.files):
        source.progress(f"Reading {file.name}", done, len(source.files))
        if file.path.with_suffix("") in wholes:
            ledger.note("The files of the publisher's split repeat the whole, and were not read.")
            continue
        for table in read_tables(file, options, ledger):
            columns = choose_columns(table.header, options.get("columns") or {}, file.name)
            parts.append(checked_rows(table, ledger, columns, options=options))
    rows = concat_rows(parts)
    if not options.get("times"):
        _read_periods(rows, source)
    ledger.note(
        "The publisher splits trails at random, which lets the future into training. Here the split is by "
        "time, so figures cannot be set beside the published ones."
    )
    return RawRows(rows)


def _read_periods(rows: pd.DataFrame, source: ImportInput) -> None:
    """The offsets were cut off. Where the rhythm is not plain, 2012-13 is UTC and 2017-18 local."""
    clock = Clock(source.options.get("tz") or main_zone(rows["x"].to_numpy(), rows["y"].to_numpy()))
    late, naive = rows["time"] >= _SECOND_PERIOD, rows["basis"] == TimeBasis.LOCAL
    for period, within, usual in (("2012-13", naive & ~late, "utc"), ("2017-18", naive & late, "local")):
        if within.any():
            plain = evident_basis(rows[within], rows["time"][within].to_numpy(), clock)
            as_utc = (plain or usual) == "utc"
            rows.loc[within, "basis"] = np.int8(TimeBasis.UTC if as_utc else TimeBasis.LOCAL)
            why = "as their daily rhythm shows" if plain else f"unproven, and {option('times')} overrules it"
            source.ledger.note(f"The times of {period} are {'UTC' if as_utc else 'local'}: that is {why}.")


READER = Reader("Massive-STEPS", recognises, read, credits.STEPS)
