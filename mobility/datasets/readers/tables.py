"""A table of one's own: CSV, TSV, a workbook, Parquet, or a file of points."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.errors import MobilityError
from mobility.core.geography import distance_km
from mobility.core.spelling import option
from mobility.datasets.parsing.columns import choose_columns, guess_columns, quoted_list, simplified, words
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import TABLE_SUFFIXES, is_text, read_tables, text_header
from mobility.datasets.parsing.geodata import is_geodata
from mobility.datasets.parsing.headers import is_missing
from mobility.datasets.parsing.positions import HEMISPHERE, check_not_swapped, coordinates
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.parsing.values import GEOMETRY, mostly
from mobility.datasets.questions import ANY_HEADER, Question, naming
from mobility.datasets.readers.base import ImportInput, RawRows, Reader
from mobility.datasets.readers.users import RowsWithoutUser, other_rules, overlap, with_users

# Words in the headers of measurements. Such a column is asked about only if people turn out to be merged.
_MEASUREMENT = re.compile(
    r"(ele|elevation|alt|altitude|speed|accuracy|bearing|heading|course|[hvp]dop|sat|satellite|batt|battery"
    r"|provider|source|note|comment|timezone|tz|mode|(is)?activity|week(day|end)?|dayof.*|month|year|hour"
    r"|minute|duration|dwell|distance|height|rating|star|price|amount|weather|temperature|mood|city|country)"
    r"(s|id|no|type|name|level)?"
)
_EPISODE = re.compile(r"(tid|track|trip|traj|trajectory|segment|staypoint)(s|id|no|name)?")
_PLACE_KM = 0.5  # how far from its middle a place's rows may lie
_DEGREES = r"^\s*[-−]?[NSEW]?\d{1,3}[.,]\d+\s*°?\s*[NSEW]?$"
_POINT = rf"{GEOMETRY}|\d[.,]\d+°?[ ,;]+-?\d+[.,]\d"
_MOST_ANSWERS = 4


def recognises(file: InputFile) -> bool:
    """Any table that the user named; but in a folder or an archive, not the notes beside the data."""
    if file.named:
        return file.suffix in TABLE_SUFFIXES or is_geodata(file) or is_text(file)
    if file.suffix == ".txt":
        return len(guess_columns(text_header(file))) > 2
    return file.suffix in TABLE_SUFFIXES and file.size > 0


def _recognises_loosely(file: InputFile) -> bool:
    """What a folder is searched for last: files of points, and text with no header."""
    if file.suffix not in (".txt", ".dat", ".log", ""):
        return file.suffix in (".json", ".geojson", ".gpkg") and is_geodata(file)
    return len(header := text_header(file)) > 2 and is_missing(header)


def read(source: ImportInput, ask_about_spare: bool = True) -> RawRows:
    options, parts, unnamed, shapes = source.options, [], [], set()
    spare, user_column = dict[str, None](), ""
    for done, file in enumerate(source.files):
        source.progress(f"Reading {file.name}", done, len(source.files))
        for table in read_tables(file, options, source.ledger):
            columns = choose_columns(table.header, _chosen_for(table, source), file.name)
            if "user" in columns and len(table) and not pc.max(table.column(columns["user"])).as_py():
                del columns["user"]
            _check_complete(table, columns, file.name, source)
            rows = checked_rows(table, source.ledger, columns, options=options)
            check_not_swapped(rows["x"].to_numpy(), rows["y"].to_numpy(), table, columns, options)
            repeating = _possible_ids(table, columns)
            if ask_about_spare:
                spare_here = [title for title in repeating if not _is_incidental(table, title, rows, columns)]
                _check_spare(table, columns, spare_here, file.name, source)
            spare |= dict.fromkeys(repeating)
            if "user" in columns:
                parts.append(rows)
                user_column = table.header[columns["user"]]
            else:
                unnamed.append(RowsWithoutUser(file, table.sheet, rows))
            shapes.add(("place" in columns, "end" in columns))
    if len({has_place for has_place, _ in shapes}) > 1:
        raise MobilityError("Some of these files have a place column and some have none. Import them apart.")
    return RawRows(
        concat_rows(parts + with_users(unnamed, source)),
        are_visits=all(has_end for _, has_end in shapes),
        user_column=user_column,
        spare_columns=tuple(spare),
        user_rules=other_rules(unnamed),
    )


def _chosen_for(table: TextTable, source: ImportInput) -> Mapping[str, str]:
    """Of several files, one that lacks a chosen header may have that field under a usual name."""
    chosen, guessed = source.options.get("columns") or {}, guess_columns(table.header)
    titles = {simplified(title) for title in table.header} | {"", "none"}
    return {
        field: title
        for field, title in chosen.items()
        if len(source.files) == 1
        or field not in guessed
        or str(title).isdecimal()
        or simplified(str(title)) in titles
        or not any(simplified(str(title)) in text_header(file) for file in source.files)
    }


def _check_complete(table: TextTable, columns: Mapping[str, int], file: str, source: ImportInput) -> None:
    header, chosen = table.header, source.options.get("columns") or {}
    has = f"The columns are {quoted_list(header)}."
    if is_missing(header):
        first = [cells[0].as_py() for cells in table.cells] if len(table) else []
        has = (
            f"It has no header, so its columns go by position, from 1. The first row is {quoted_list(first)}."
        )
    if not {"time", "date"} & columns.keys():
        doubt = f"{file} has no time column that is known by its name. {has}"
        if len(source.files) > 1 and "place" in columns:
            doubt += f" A list of places goes apart from the visits, with {option('places')}."
        raise Question(doubt, [naming("one holds the time", time=ANY_HEADER)])
    if {"lat", "lon"} <= columns.keys() or "point" in columns:
        return
    answers = [naming("two hold them", lat=ANY_HEADER, lon=ANY_HEADER)]
    points = [title for title, cells in zip(header, table.cells, strict=True) if mostly(cells, _POINT)]
    answers[:0] = [naming(f"{title!r} holds both", point=title) for title in points[:_MOST_ANSWERS]]
    if "place" not in columns:
        answers.append(naming("there are none, and one holds places", place=ANY_HEADER))
    elif source.place_files or {"lat", "lon"} <= chosen.keys():
        return
    elif points or any(
        mostly(cells, _DEGREES) for at, cells in enumerate(table.cells) if at not in columns.values()
    ):
        answers.append(naming("the places have no coordinates", lat="none", lon="none"))
    elif not {"lat", "lon"} & columns.keys():
        return
    raise Question(f"{file} has no latitude and longitude that are known by their names. {has}", answers)


def _check_spare(
    table: TextTable, columns: Mapping[str, int], spare: list[str], file: str, source: ImportInput
) -> None:
    """Guessing that there is no such column would silently merge people, or turn venues into cells."""
    options = source.options
    settled = {*columns, *(options.get("columns") or {})}
    if options.get("grid") or options.get("polygons") or options.get("stays"):
        settled.add("place")
    if options.get("user_from"):
        settled.add("user")
    for field, otherwise in (("user", "it is all one person"), ("place", "the rows are GPS fixes")):
        if field in settled or not spare:
            continue
        likely = [
            title for title in spare if field == "user" or _may_be_places(table, columns, title, source)
        ]
        if not likely:
            source.ledger.note(
                f"The rows were read as GPS fixes. If {quoted_list(spare)} holds places, "
                f"name it with {option('columns', {'place': ANY_HEADER})}."
            )
            continue
        answers = [naming(f"{title!r} is the {field}", **{field: title}) for title in likely[:_MOST_ANSWERS]]
        raise Question(
            f"{file} has no {field} column that is known by its name, but the values of "
            f"{quoted_list(likely)} repeat as a {field}'s do.",
            [*answers, naming(otherwise, **{field: "none"})],
        )


def _possible_ids(table: TextTable, columns: Mapping[str, int]) -> list[str]:
    """The unused columns whose values repeat, as those of a user or a place do, and are not fractions."""
    used = {at for field, at in columns.items() if field != "name" or at == columns.get("place")}
    return [
        title
        for at, title in enumerate(table.header)
        if title
        and at not in used
        and not guess_columns([title]).keys() & {"time", "date", "lat", "lon"}
        and not mostly(table.cells[at], rf"^\s*-?\d+[.,]\d*[1-9]\d*\s*$|\d:\d|{HEMISPHERE}", 0.7)
        and 1 < pc.count_distinct(table.column(at)).as_py() < len(table)
    ]


def _is_incidental(table: TextTable, title: str, rows: pa.Table, columns: Mapping[str, int]) -> bool:
    """A measurement, or a count of trips. One person's trips do not overlap in time."""
    if not any(map(_EPISODE.fullmatch, words(title))):
        return any(map(_MEASUREMENT.fullmatch, words(title)))
    if "user" in columns:
        return True
    episode = table.column(table.column_numbers[title]).to_numpy()[np.isin(table.origins, rows["origin"])]
    spans = pd.Series(rows["time"].to_numpy()).groupby(episode).agg(["min", "max"])
    return not overlap(spans.to_numpy().tolist())


def _may_be_places(table: TextTable, columns: Mapping[str, int], title: str, source: ImportInput) -> bool:
    """Rows at one place lie together, and rows with one signal strength do not. Fixes have no category."""
    x, y = coordinates(table, columns, source.options)
    points = pd.DataFrame({"x": x, "y": y})
    keys = [table.column_numbers[title], *(at for field, at in columns.items() if field == "user")]
    middle = points.groupby([table.column(at).to_numpy() for at in keys]).transform("median").to_numpy()
    far = distance_km(source.surface, x, y, middle[:, 0], middle[:, 1]) > _PLACE_KM
    return "category" in columns or bool(far.mean() < 0.1)


READER = Reader("a table", recognises, read, has_columns=True)
LAST_RESORT = Reader(READER.title, _recognises_loosely, read, has_columns=True)
