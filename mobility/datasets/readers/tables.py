"""Tables of one's own, LibCity's and RecBole's atomic files, and files of places."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mobility.core.errors import MobilityError
from mobility.core.geography import distance_km
from mobility.core.spelling import option
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing import geodata, values
from mobility.datasets.parsing.columns import MOST_ANSWERS, Columns, simplified, usual_columns, words
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import TABLE_SUFFIXES, is_text, read_tables, text_header
from mobility.datasets.parsing.positions import check_not_swapped, coordinates, unnamed_axes
from mobility.datasets.parsing.rows import checked_rows, concat_rows, find_columns
from mobility.datasets.parsing.table import Ledger, TextTable, is_numbered
from mobility.datasets.questions import ANY_HEADER, Question, naming, quoted_list
from mobility.datasets.readers.base import (
    ImportInput,
    RawRows,
    Reader,
    RowsWithoutUser,
    other_rules,
    with_users,
)

# Headers of measurements. Such a column is asked about only if people turn out to be merged.
_MEASUREMENT = re.compile(
    r"(ele|elevation|alt|altitude|speed|accuracy|bearing|heading|course|[hvp]dop|sat|satellite|batt|battery"
    r"|provider|source|note|comment|mode|(is)?activity|week(day|end)?|day(of.*)?|month|year|hour|minute"
    r"|duration|dwell|distance|height|rating|star|price|amount|weather|temperature|mood|city|country)s?"
)
_PLACE_KM = 0.5  # how far from its middle a place's rows may lie
_DEGREES = r"^\s*[-−]?[NSEW]?\d{1,3}[.,]\d+\s*°?\s*[NSEW]?$"
_POINT = rf"{values.GEOMETRY}|\d[.,]\d+°?[ ,;]+-?\d+[.,]\d"
_ATOMIC_PLACES = (".geo", ".item")
_ATOMIC_UNUSED = (".usr", ".rel", ".ext", ".user", ".net", ".kg", ".link")


def _recognises(file: InputFile) -> bool:
    """Any table that the user named; but in a folder or an archive, not the notes beside the data."""
    if file.named:
        return file.suffix in TABLE_SUFFIXES or geodata.is_geodata(file) or is_text(file)
    if file.suffix == ".txt":
        return len(usual_columns(text_header(file))) > 2
    return file.suffix in TABLE_SUFFIXES and file.size > 0


def _recognises_loosely(file: InputFile) -> bool:
    """What a folder is searched for last: JSON, files of points, and text with no header."""
    if file.suffix in (".json", ".geojson", ".gpkg"):
        return geodata.is_geodata(file) or file.is_json
    header = text_header(file) if file.suffix in (".txt", ".dat", ".log", "") else []
    return len(header) > 2 and is_numbered(header)


def _read(source: ImportInput, ask_about_unused: bool = True) -> RawRows:
    options, ledger = source.options, source.ledger
    parts, without_user, shapes = [], [], set()
    spare: dict[str, None] = {}
    user_column = ""
    for done, file in enumerate(source.files):
        source.progress(f"Reading {file.name}", done, len(source.files))
        for table in read_tables(file, options, ledger):
            columns = find_columns(table, options, ledger, _chosen_for(table, source))
            _check_position_is_known(table, columns, source)
            rows = checked_rows(table, options, ledger, columns)
            check_not_swapped(rows["x"].to_numpy(), rows["y"].to_numpy(), table, columns, options)
            possible_ids = _possible_ids(table, columns)
            if ask_about_unused:
                _check_unused(table, columns, possible_ids, source)
            spare |= dict.fromkeys(map(table.column_name, possible_ids))
            if "user" in columns:
                parts.append(rows)
                user_column = table.column_name(columns["user"])
            else:
                without_user.append(RowsWithoutUser(file, table.sheet, rows))
            shapes.add(("place" in columns, "end" in columns))
    if len({has_place for has_place, _ in shapes}) > 1:
        raise MobilityError("Some of these files have a place column and some have none. Import them apart.")
    return RawRows(
        concat_rows(parts + with_users(without_user, source)),
        are_visits=all(has_end for _, has_end in shapes),
        user_column=user_column,
        spare_columns=tuple(spare),
        user_rules=other_rules(without_user),
    )


def _chosen_for(table: TextTable, source: ImportInput) -> Mapping[str, str]:
    """The columns that the user named, less those that are another file's header for a role of this one."""
    chosen, titles = dict(source.options.columns), set(map(simplified, table.header))
    for role in chosen.keys() & usual_columns(table.header).keys():
        title = simplified(chosen[role])
        if (
            title not in titles
            and not title.isdecimal()
            and any(title in text_header(it) for it in source.files)
        ):
            del chosen[role]
    return chosen


def _check_position_is_known(table: TextTable, columns: Columns, source: ImportInput) -> None:
    """Ask if a table has no coordinates, unless it has places and no unused column could hold any."""
    if {"lat", "lon"} <= columns.keys() or "point" in columns:
        return
    points = [table.column_name(at) for at, cells in enumerate(table.cells) if values.mostly(cells, _POINT)]
    answers = [naming(f"{title!r} holds both", point=title) for title in points[:MOST_ANSWERS]]
    answers.append(naming("two hold them", lat=ANY_HEADER, lon=ANY_HEADER))
    if "place" in columns:
        if source.place_files or {"lat", "lon"} <= source.options.columns.keys():
            return
        unused = [cells for at, cells in enumerate(table.cells) if at not in columns.values()]
        if not (
            points or {"lat", "lon"} & columns.keys() or any(values.mostly(it, _DEGREES) for it in unused)
        ):
            return
        answers.append(naming("the places have no coordinates", lat="none", lon="none"))
    else:
        answers.append(naming("there are none, and one holds places", place=ANY_HEADER))
    doubt = f"{table.name} has no latitude and longitude that are known by their names. {table.described()}"
    raise Question(doubt, answers)


def _possible_ids(table: TextTable, columns: Columns) -> list[int]:
    """The columns that could be a user or a place: their values repeat, and are no fractions or times."""
    used = {
        at for role, at in columns.items() if role not in ("name", "session") or at == columns.get("place")
    }
    usual = usual_columns(table.header)
    used |= {at for role in ("time", "date", "lat", "lon", "offset") for at in usual.get(role, ())}
    return [
        at
        for at, title in enumerate(table.header)
        if title
        and at not in used
        and not values.mostly(table.cells[at], r"^\s*-?\d+[.,]\d*[1-9]\d*\s*$|\d:\d", 0.7)
        and 1 < pc.count_distinct(table.cells[at]).as_py() < len(table)
    ]


def _check_unused(table: TextTable, columns: Columns, possible_ids: list[int], source: ImportInput) -> None:
    """Ask if there is no user or place column and another could be one. A wrong guess would merge people."""
    options = source.options
    settled = {*columns, *options.columns}
    if options.grid or options.polygons or options.stays:
        settled.add("place")
    if options.user_from:
        settled.add("user")
    candidates = [at for at in possible_ids if not _is_measurement(table.header[at])]
    for role, otherwise in (("user", "it is all one person"), ("place", "the rows are GPS fixes")):
        if role in settled:
            continue
        likely = [at for at in candidates if role == "user" or _may_be_places(table, columns, at, options)]
        if titles := [table.column_name(at) for at in likely]:
            answers = [naming(f"{title!r} is the {role}", **{role: title}) for title in titles[:MOST_ANSWERS]]
            raise Question(
                f"{table.name} has no {role} column that is known by its name, but the values of "
                f"{quoted_list(titles)} repeat as a {role}'s do.",
                [*answers, naming(otherwise, **{role: "none"})],
            )


def _is_measurement(title: str) -> bool:
    return "id" not in words(title) and any(map(_MEASUREMENT.fullmatch, words(title)))


def _may_be_places(table: TextTable, columns: Columns, at: int, options: ImportOptions) -> bool:
    """Whether each of a column's values keeps to one spot. Rows with a category are no GPS fixes anyway."""
    if at == columns.get("session"):
        return False
    x, y = coordinates(table, columns, options)
    keys = [table.column(it).to_numpy() for it in (at, columns.get("user", at))]
    middle = pd.DataFrame({"x": x, "y": y}).groupby(keys).transform("median").to_numpy()
    far = distance_km(options.surface, x, y, middle[:, 0], middle[:, 1]) > _PLACE_KM
    return "category" in columns or bool(far.mean() < 0.1)


def _read_atomic(source: ImportInput) -> RawRows:
    """Visits are in `.dyna` or `.inter`, and places in `.geo` or `.item`."""
    for file in source.files:
        if file.suffix == ".dyna" and any(",state," in line for line in file.first_lines):
            raise MobilityError(
                f"{file.name} holds traffic states. Give a dataset of LibCity's trajectories."
            )
    source.place_files[:] = [file for file in source.place_files if not _is_atomic_unused(file)]
    return _read(source, ask_about_unused=False)  # their other columns count trips and clicks


def _is_atomic_unused(file: InputFile) -> bool:
    return file.suffix in _ATOMIC_UNUSED or file.path.name == "config.json"


def read_places(source: ImportInput, by_id: bool) -> pd.DataFrame:
    """The files of places, as the columns id, name and category (missing where not given), x and y."""
    parts, options = [], ImportOptions(units=source.options.units)
    # The id may have the header that it has among the visits.
    shown = [reading for reading, _ in source.ledger.readings() if "place" in reading.columns]
    id_titles = [*(simplified(it.header[it.columns["place"]]) for it in shown), "id"]
    for table in (table for file in source.place_files for table in read_tables(file, options, Ledger())):
        columns = {role: found[0] for role, found in usual_columns(table.header).items()}
        titles = list(map(simplified, table.header))
        for title in id_titles:
            if title in titles:
                columns.setdefault("place", titles.index(title))
        x, y = coordinates(table, columns, options)
        if by_id:
            source.ledger.unnamed_axes = source.ledger.unnamed_axes or unnamed_axes(table, columns, options)
        usable = "place" in columns if by_id else "category" in columns and not np.isnan(x).all()
        if not usable:
            needed = "an id column" if by_id else "the columns lat, lon and category"
            raise MobilityError(
                f"As a file of places, {table.name} needs {needed}. {table.described()} "
                f"Rename them, or leave out {option('places')}."
            )
        part = pd.DataFrame({"x": x, "y": y})
        for role, column in (("place", "id"), ("name", "name"), ("category", "category")):
            tidy = values.ids if role == "place" else values.categories
            part[column] = tidy(table.column(columns[role])).to_pandas() if role in columns else None
        parts.append(part.replace("", None))
    return pd.concat(parts, ignore_index=True)


TABLES = Reader("a table", _recognises, _read, has_columns=True)
LAST_RESORT = replace(TABLES, recognises=_recognises_loosely)
ATOMIC_FILES = Reader(
    "atomic files",
    lambda file: file.suffix in (".dyna", ".inter"),
    _read_atomic,
    is_companion=lambda file: file.suffix in _ATOMIC_PLACES or _is_atomic_unused(file),
    beside="{}.*",
    has_columns=True,
)
