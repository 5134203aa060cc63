"""Importing files as a dataset."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spreadsheet import to_csv
from mobility.datasets import store
from mobility.datasets.building import Builder
from mobility.datasets.folders import REPORT_FILE, SET_ASIDE_FILE
from mobility.datasets.model import Dataset
from mobility.datasets.options import ImportOptions, PathLike
from mobility.datasets.report import ImportReport, SetAside
from mobility.datasets.sources import open_source

_LINES_NAMED = 5


@dataclass(frozen=True, eq=False)
class Import:
    dataset: Dataset
    report: ImportReport
    set_aside: pd.DataFrame  # file, line, reason and row

    def set_aside_csv(self) -> bytes:
        return to_csv(list(self.set_aside), self.set_aside.itertuples(index=False))

    def named(self, name: str) -> "Import":
        return replace(self, dataset=replace(self.dataset, info=replace(self.dataset.info, name=name)))

    def save(self, *, replace: bool = False) -> None:
        attachments = {REPORT_FILE: self.report.to_json()}
        if len(self.set_aside):
            attachments[SET_ASIDE_FILE] = self.set_aside_csv()
        store.save_dataset(self.dataset, replace=replace, attachments=attachments)


def import_dataset(
    paths: PathLike | Sequence[PathLike],
    name: str,
    *,
    replace: bool = False,
    progress: Progress = silent,
    **options: Unpack[ImportOptions],
) -> Import:
    """Read files, folders or archives, and store them in the workspace as the dataset `name`.

    The options are those of `mobility import`. If anything fails, the workspace is left as it was.
    """
    store.check_new_name(name, replace=replace)
    prepared = prepare_import(paths, name, options, progress)
    progress("Saving", 0, None)
    prepared.save(replace=replace)
    return prepared


def prepare_import(
    paths: PathLike | Sequence[PathLike], name: str, options: ImportOptions, progress: Progress = silent
) -> Import:
    """Everything but the saving."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    try:
        with open_source(paths, options, name, progress) as (reader, source):
            builder = Builder(reader.read(source), source)
            dataset = builder.build(name, reader.credit)
    except MemoryError:
        raise MobilityError(
            "This machine has too little memory for that data. Import a part of it, as with --top-users."
        ) from None
    listing = source.ledger.listing()
    set_aside = tuple(
        SetAside(reason, rows, _first_lines(listing[listing["reason"] == reason]))
        for reason, rows in source.ledger.counts.most_common()
    )
    report = ImportReport(reader.title, len(builder.rows), set_aside, builder.outside.round(5).tolist())
    return Import(dataset, report, listing)


def _first_lines(listed: pd.DataFrame) -> str:
    if listed.empty:
        return ""
    file = listed["file"].iloc[0]
    lines = listed["line"][listed["file"] == file].head(_LINES_NAMED).tolist()
    more = ", ..." * (len(listed) > len(lines))
    return f"{file}, line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}{more}"
