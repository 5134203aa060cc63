"""Tables of one's own, LibCity's and RecBole's atomic files, and files of places."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.geography import distance_km
from mobility.core.spelling import option
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing import geodata
from mobility.datasets.parsing.columns import MOST_ANSWERS, simplified, usual_columns, words
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import TABLE_SUFFIXES, is_text, read_tables, text_header
from mobility.datasets.parsing.positions import GEOMETRY, check_not_swapped, coordinates, unnamed_axes
from mobility.datasets.parsing.rows import checked_rows, find_roles
from mobility.datasets.parsing.table import (
    TextTable,
    count_distinct,
    mostly,
    numbered_header,
    read_ids,
    read_labels,
)
from mobility.datasets.questions import ANY_HEADER, Question, naming, quoted_list
from mobility.datasets.readers.base import (
    ImportInput,
    RawRows,
    Reader,
    RowsWithoutUser,
    concat_rows,
    other_rules,
    with_users,
)
from mobility.datasets.report import Ledger

# Headers of measurements. Such a column is asked about only if people turn out to be merged.
_MEASUREMENT = re.compile(
    r"(ele|elevation|alt|altitude|speed|accuracy|bearing|heading|course|[hvp]dop|sat|satellite|batt|battery"
    r"|provider|source|note|comment|mode|(is)?activity|week(day|end)?|day(of.*)?|month|year|hour|minute"
    r"|duration|dwell|distance|height|rating|star|price|amount|weather|temperature|mood|city|country)s?"
)
_PLACE_KM = 0.5  # how far from its middle a place's rows may lie
_DEGREES = r"^\s*[-−]?[NSEW]?\d{1,3}[.,]\d+\s*°?\s*[NSEW]?$"
_POINT = rf"{GEOMETRY}|\d[.,]\d+°?[ ,;]+-?\d+[.,]\d"
_ATOMIC_PLACES = (".geo", ".item")
_ATOMIC_UNUSED = (".usr", ".rel", ".ext", ".user", ".net", ".kg", ".link")


def _recognises(file: InputFile) -> bool:
    """Whether a file is a table. In a folder or an archive, the notes beside the data must not count."""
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
    return len(header) > 2 and header == numbered_header(len(header))


def _read(source: ImportInput, ask_about_unused: bool = True) -> RawRows:
    options, ledger = source.options, source.ledger
    parts, without_user, shapes = [], [], set()
    spare: dict[str, None] = {}
    user_column = ""
    for file in source.each_file():
        for table in read_tables(file, ledger):
            find_roles(table, ledger, _chosen_for(table, source))
            _check_position_is_known(table, source)
            rows = checked_rows(table, ledger)
            check_not_swapped(rows["x"].to_numpy(), rows["y"].to_numpy(), table, options)
            possible_ids = _possible_ids(table)
            if ask_about_unused:
                _check_unused(table, possible_ids, options)
            spare |= dict.fromkeys(map(table.column_name, possible_ids))
            if table.has("user"):
                parts.append(rows)
                user_column = table.column_name(table.roles["user"])
            else:
                without_user.append(RowsWithoutUser(file, table.sheet, rows))
            shapes.add((table.has("place"), table.has("end")))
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
        is_absent = title not in titles and not title.isdecimal()
        if is_absent and any(title in text_header(file) for file in source.files):
            del chosen[role]
    return chosen


def _check_position_is_known(table: TextTable, source: ImportInput) -> None:
    """Ask if a table has no coordinates, unless it has places and no unused column could hold any."""
    if table.has("lat", "lon") or table.has("point"):
        return
    points = [table.column_name(at) for at, cells in enumerate(table.cells) if mostly(cells, _POINT)]
    answers = [naming(f"{title!r} holds both", point=title) for title in points[:MOST_ANSWERS]]
    answers.append(naming("two hold them", lat=ANY_HEADER, lon=ANY_HEADER))
    if table.has("place"):
        if source.place_files or {"lat", "lon"} <= source.options.columns.keys():
            return
        has_degrees = any(mostly(table.cells[at], _DEGREES) for at in table.unused())
        if not (points or has_degrees or table.has("lat") or table.has("lon")):
            return
        answers.append(naming("the places have no coordinates", lat="none", lon="none"))
    else:
        answers.append(naming("there are none, and one holds places", place=ANY_HEADER))
    doubt = f"{table.name} has no latitude and longitude that are known by their names. {table.described()}"
    raise Question(doubt, answers)


def _possible_ids(table: TextTable) -> list[int]:
    """The columns that could be a user or a place: their values repeat, and are no fractions or times."""
    used = {at for role, at in table.roles.items() if role not in ("name", "session")}
    usual = usual_columns(table.header)
    used |= {at for role in ("time", "date", "lat", "lon", "offset") for at in usual.get(role, ())}
    return [
        at
        for at, title in enumerate(table.header)
        if title
        and at not in used
        and not mostly(table.cells[at], r"^\s*-?\d+[.,]\d*[1-9]\d*\s*$|\d:\d", 0.7)
        and 1 < count_distinct(table.cells[at]) < len(table)
    ]


def _check_unused(table: TextTable, possible_ids: list[int], options: ImportOptions) -> None:
    """Ask if there is no user or place column and another could be one. A wrong guess would merge people."""
    settled = {*table.roles, *options.columns}
    if options.grid or options.polygons or options.stays:
        settled.add("place")
    if options.user_from:
        settled.add("user")
    candidates = [at for at in possible_ids if not _is_measurement(table.header[at])]
    for role, otherwise in (("user", "it is all one person"), ("place", "the rows are GPS fixes")):
        if role in settled:
            continue
        likely = [at for at in candidates if role == "user" or _may_be_places(table, at, options)]
        if titles := [table.column_name(at) for at in likely]:
            answers = [naming(f"{title!r} is the {role}", **{role: title}) for title in titles[:MOST_ANSWERS]]
            raise Question(
                f"{table.name} has no {role} column that is known by its name, but the values of "
                f"{quoted_list(titles)} repeat as a {role}'s do.",
                [*answers, naming(otherwise, **{role: "none"})],
            )


def _is_measurement(title: str) -> bool:
    return "id" not in words(title) and any(map(_MEASUREMENT.fullmatch, words(title)))


def _may_be_places(table: TextTable, at: int, options: ImportOptions) -> bool:
    """Whether each of a column's values keeps to one spot. Rows with a category are no GPS fixes anyway."""
    if at == table.roles.get("session"):
        return False
    x, y = coordinates(table, options)
    keys = [table.column(it).to_numpy() for it in (at, table.roles.get("user", at))]
    middle = pd.DataFrame({"x": x, "y": y}).groupby(keys).transform("median").to_numpy()
    far = distance_km(options.surface, x, y, middle[:, 0], middle[:, 1]) > _PLACE_KM
    return table.has("category") or bool(far.mean() < 0.1)


def _read_atomic(source: ImportInput) -> RawRows:
    """Read the visits in `.dyna` or `.inter` files, whose places are in `.geo` or `.item` files."""
    for file in source.files:
        if file.suffix == ".dyna" and any(",state," in line for line in file.first_lines):
            raise MobilityError(
                f"{file.name} holds traffic states. Give a dataset of LibCity's trajectories."
            )
    return _read(source, ask_about_unused=False)  # their other columns count trips and clicks


def read_places(source: ImportInput, by_id: bool) -> pd.DataFrame:
    """The files of places, as the columns id, name and category (missing where not given), x and y."""
    parts, options, ledger = [], ImportOptions(units=source.options.units), source.ledger
    # The id may have the header that it has among the visits.
    shown = [reading for reading, _ in ledger.shown if "place" in reading.columns]
    id_titles = [*(simplified(it.header[it.columns["place"]]) for it in shown), "id"]
    for table in (table for file in source.place_files for table in read_tables(file, Ledger(options))):
        table.roles.update({role: found[0] for role, found in usual_columns(table.header).items()})
        titles = list(map(simplified, table.header))
        for title in id_titles:
            if title in titles:
                table.roles.setdefault("place", titles.index(title))
        x, y = coordinates(table, options)
        if by_id:
            ledger.unnamed_axes = ledger.unnamed_axes or unnamed_axes(table, options)
        usable = table.has("place") if by_id else table.has("category") and not np.isnan(x).all()
        if not usable:
            needed = "an id column" if by_id else "the columns lat, lon and category"
            raise MobilityError(
                f"As a file of places, {table.name} needs {needed}. {table.described()} "
                f"Rename them, or leave out {option('places')}."
            )
        part = pd.DataFrame({"x": x, "y": y})
        part["id"] = read_ids(table["place"]).to_pandas() if table.has("place") else None
        for role in ("name", "category"):
            part[role] = read_labels(table[role]).to_pandas() if table.has(role) else None
        parts.append(part.replace("", None))
    return pd.concat(parts, ignore_index=True)


TABLES = Reader("a table", _recognises, _read, has_columns=True)
LAST_RESORT = replace(TABLES, recognises=_recognises_loosely)
ATOMIC_FILES = Reader(
    "atomic files",
    lambda file: file.suffix in (".dyna", ".inter"),
    _read_atomic,
    is_companion=lambda file: file.suffix in _ATOMIC_PLACES,
    ignores=lambda file: file.suffix in _ATOMIC_UNUSED or file.path.name == "config.json",
    beside="{}.*",
    has_columns=True,
)
