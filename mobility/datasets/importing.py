"""Importing files as a dataset."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spelling import option
from mobility.core.spreadsheet import to_csv
from mobility.core.wording import first_few
from mobility.datasets import store
from mobility.datasets.building import Builder
from mobility.datasets.folders import REPORT_FILE, SET_ASIDE_FILE
from mobility.datasets.inputs import open_input
from mobility.datasets.model import Dataset
from mobility.datasets.options import ImportOptions, Input
from mobility.datasets.report import ImportReport, LostUsers, SetAside

_LINES_NAMED = 5


@dataclass(frozen=True, eq=False)
class Import:
    """What an import made. It works wherever the dataset's name does.

    Attributes:
        dataset: The stored form. `open_dataset` gives it as frames.
        report: The counts of rows read, kept and set aside.
        set_aside: The rows that were not used, with the columns `file`, `line`, `reason` and `row`.
    """

    dataset: Dataset
    report: ImportReport
    set_aside: pd.DataFrame

    def __repr__(self) -> str:
        info, counts = self.dataset.info, store.summarise(self.dataset).counts_label
        reasons = (f"  {each.rows:,}: {each.reason}" for each in self.report.set_aside)
        return "\n".join(
            [f"{info.name}: {counts}, in {info.timezone}.", self.report.sentence(), *reasons, *info.notes]
        )

    def set_aside_csv(self) -> bytes:
        """`set_aside` as a CSV file."""
        return to_csv(list(self.set_aside), self.set_aside.itertuples(index=False))

    def named(self, name: str) -> "Import":
        """The same under another `name`, not yet stored."""
        return replace(self, dataset=replace(self.dataset, info=replace(self.dataset.info, name=name)))

    def save(self, *, replace: bool = False) -> None:
        """Store the dataset. With `replace`, it overwrites one of the same name."""
        attachments = {REPORT_FILE: self.report.to_json()}
        if len(self.set_aside):
            attachments[SET_ASIDE_FILE] = self.set_aside_csv()
        store.save_dataset(self.dataset, replace=replace, attachments=attachments)


def import_dataset(
    paths: "Input | Sequence[Input]",
    name: str,
    *,
    replace: bool = False,
    progress: Progress = silent,
    **options: Unpack[ImportOptions],
) -> Import:
    """Store visits or GPS fixes in the workspace as a dataset. If anything fails, nothing changes.

    Where the data can be read in more than one way, it raises a `Question`.

    Args:
        paths: A file, folder, archive, DataFrame or GeoDataFrame, or a list of them.
        name: What to call the dataset.
        replace: Overwrite a dataset of the same name.
        progress: Called with what is being done, the units done, and the units in all.
        reader: Your own function from a path to a DataFrame, or its name, such as `FILE.py:NAME`.
        tz: The dataset's time zone. The default is that of most of its coordinates.
        places: A file or frame of venues by id, or of points of interest for cells and polygons.
        columns: The header of each field that has no usual name, or "none": `{"time": "Wann"}`.
            With no header, its position from 1.
        header_row: The header's row, from 1, or 0 if there is none.
        times: "local" or "utc": what times with no offset are.
        epoch: The date from which numeric times count, such as Apple's "2001-01-01". The default is 1970's.
        clock: "hours.minutes" or "decimal", for times of day such as 9.3.
        point_order: "lon-lat" or "lat-lon", for a point in one cell.
        units: "degrees", or "km" or "m" on a plane: what a table's coordinates are.
        place_ids: "shared", "per-user" or "per-position": which rows of one id are one place.
        keep_strays: Keep the few rows that lie years from the rest, or far off their track.
        date_order: "day-first", "month-first" or "year-first", for dates such as 03/04/24.
        encoding: If not UTF-8, UTF-16 or Windows-1252.
        member: In a folder or archive, read only the files with this in their name.
        user_from: "file", "folder", "sheet" or "none": what a person is, where no column says.
        grid: Make places of square cells, this many metres wide. The default for GPS is 500.
        polygons: Make places of the polygons in this file or GeoDataFrame.
        areas: Name places and regions by the polygons in this file or GeoDataFrame, and draw them.
        polygon_name: The property that names a polygon.
        slot: Make a visit of each slot of this many minutes that has data. The default for GPS is 60.
        stays: Make a visit of each stay, in place of slots.
        stay_radius, stay_minutes, stay_gap: A stay's metres (200), shortest length in minutes (10), and
            longest silence in minutes (60).
        top_users: Keep only this many users, those with most rows.
        min_visits: Keep places with this many visits or more, then users with as many.
    """
    store.check_new_name(name, replace=replace)
    prepared = prepare_import(paths, name, options, progress)
    progress("Saving", 0, None)
    prepared.save(replace=replace)
    return prepared


def prepare_import(
    paths: "Input | Sequence[Input]", name: str, options: ImportOptions, progress: Progress = silent
) -> Import:
    """Everything but the saving."""
    paths = [paths] if isinstance(paths, str | os.PathLike | pd.DataFrame | pd.Series) else list(paths)
    try:
        with open_input(paths, options, name, progress) as (reader, source):
            builder = Builder(reader.read(source), source)
            dataset = builder.build(name, reader.credit)
    except MemoryError:
        raise MobilityError(
            "This machine has too little memory for that data. "
            f"Import a part of it, as with {option('top_users')}."
        ) from None
    listing = source.ledger.listing()
    set_aside = tuple(
        SetAside(reason, rows, _first_lines(listing[listing["reason"] == reason]))
        for reason, rows in source.ledger.counts.most_common()
    )
    lost = tuple(
        LostUsers(reason, len(users), first_few([user[:40] for user in users], 3))
        for reason, users in source.ledger.lost_users(dataset.user_ids).items()
    )
    outside = builder.outside.round(5).tolist()
    report = ImportReport(reader.title, len(builder.rows), set_aside, outside, len(dataset.user_ids), lost)
    return Import(dataset, report, listing)


def _first_lines(listed: pd.DataFrame) -> str:
    if listed.empty:
        return ""
    file = listed["file"].iloc[0]
    lines = listed["line"][listed["file"] == file].head(_LINES_NAMED).tolist()
    more = ", ..." * (len(listed) > len(lines))
    return f"{file}, line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}{more}"
