"""Any file of rows, read as a `TextTable`: delimited text, workbooks, Parquet, JSON Lines and geodata."""

import io
import json
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.options import FIRST_ROWS, FREE_BYTES
from mobility.datasets.parsing import geodata
from mobility.datasets.parsing.columns import simplified, usual_columns
from mobility.datasets.parsing.delimited import find_header, find_layout, read_delimited
from mobility.datasets.parsing.files import DAMAGE, InputFile, refusing
from mobility.datasets.parsing.limits import check_workbook
from mobility.datasets.parsing.table import (
    TextTable,
)
from mobility.datasets.report import Ledger

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", *_WORKBOOKS, *_PARQUET)


def is_text(file: InputFile) -> bool:
    return file.suffix not in (*_WORKBOOKS, *_PARQUET, ".gpkg", ".shp") and bool(file.first_lines)


def text_header(file: InputFile) -> list[str]:
    """A delimited file's simplified headers, for recognising a layout. Any other file has none."""
    if file.header is None:
        file.header = []
        with suppress(MobilityError):
            if is_text(file) and not file.is_json and not what_else(file):
                file.header = list(map(simplified, find_layout(file).header))
    return file.header


def what_else(file: InputFile) -> str | None:
    """What a file is and what to do with it, if it is plainly no table."""
    start = file.opening
    if file.suffix == ".shp":
        return f"{file.name} is a shapefile. {geodata.for_polygons()} Save points as GeoJSON or a GeoPackage."
    if re.match(r"(?is)<(!doctype html|html|head|body|table|meta|div|script)|<[?!].*<html", start):
        return (
            f"{file.name} is a web page (HTML), and not data. A download that needs a login, or a link to a "
            "page about the file, gives one. Download the file itself."
        )
    if re.match(r"<(\?xml|kml|gpx)", start):
        return f"{file.name} is XML, and only a file that ends in .gpx is read as that. {_save_as_csv()}"
    if start.startswith("version https://git-lfs"):
        return f"{file.name} is a Git LFS pointer, and not the data. Run git lfs pull, or download the file."
    return None


def _save_as_csv() -> str:
    return f"Save it as CSV, or read it with a function of your own: {option('reader')}."


def read_tables(file: InputFile, ledger: Ledger) -> list[TextTable]:
    """A file's table, or those of its sheets or layers that hold the data."""
    if file.suffix in _PARQUET:
        tables = [geodata.read_parquet(file, ledger)]
    elif file.suffix in _WORKBOOKS:
        ledger.applied.add("header_row")
        tables = _sheets(file, ledger)
    elif geodata.is_geodata(file):
        tables = geodata.read_layers(file, ledger)
    elif file.is_json:
        tables = [_records(file, ledger)]
    elif other := what_else(file):
        raise MobilityError(other)
    else:
        ledger.applied.add("header_row")
        tables = [read_delimited(file, find_layout(file, ledger.options.header_row), ledger)]
    return [replace(table, name=file.name) for table in _alike(tables, ledger)]


def _records(file: InputFile, ledger: Ledger) -> TextTable:
    """JSON Lines, or a JSON array of objects, in which an object's number stands for its line."""
    if file.opening.startswith("[") or not re.match(r"\{.*\}\s*$", next(filter(None, file.first_lines))):
        document = file.json()
        records = dict(enumerate(document if isinstance(document, list) else [document], 1))
    else:
        records = {}
        for number, line in enumerate(file.text().decode().split("\n"), 1):
            try:
                records[number] = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError):
                records[number] = line
    objects = {number: it for number, it in records.items() if isinstance(it, dict)}
    header = list(dict.fromkeys(key for each in objects.values() for key in each))
    # One object that holds others is a document of some other kind, and not a row.
    is_wrapped = len(objects) == 1 and any(
        _json_text(it).startswith("[{") for each in objects.values() for it in each.values()
    )
    if not header or is_wrapped or len(header) * len(records) > max(FREE_BYTES, file.size):
        raise MobilityError(
            f"{file.name} is JSON, with the keys {', '.join(header[:5])[:100] or '(none)'}, but is neither "
            f"a list of visits, GeoJSON nor Google's location history. {_save_as_csv()}"
        )
    faulty = np.array([number for number in records if number not in objects], np.int64)
    ledger.unreadable.add(reason := "it is not a JSON object")
    start = ledger.origin(file.name)
    ledger.set_aside(
        reason, faulty > 0, start + faulty, lambda rows: [str(records[it]) for it in faulty[rows]]
    )
    columns = ([_json_text(each.get(key)) for each in objects.values()] for key in header)
    return TextTable.of_columns(header, columns, start + np.array(list(objects))).without_empty_rows()


def _json_text(value: object) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half of a character
    return "" if value is None else json.dumps(value)


def _sheets(file: InputFile, ledger: Ledger) -> list[TextTable]:
    content, sheets = file.content(), []
    message = "{name} is not a readable workbook ({cause}). Save it again, or export it as CSV."
    with refusing(file.name, message, CalamineError, *DAMAGE, ExpatError, ValueError):
        if zipfile.is_zipfile(io.BytesIO(content)):
            check_workbook(file.name, file.limit, zipfile.ZipFile(io.BytesIO(content)))
        elif other := what_else(file):  # some sites export a web page, and call it .xls
            raise MobilityError(other)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=file.suffix != ".ods")
            if not sheet.height:
                continue
            rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            if file.suffix != ".ods":
                _fill_merged(rows, sheet.merged_cell_ranges, file, name)
            try:
                titles, top = find_header(rows[:FIRST_ROWS], ledger.options.header_row, file.name)
            except MobilityError:
                if len(book.sheet_names) == 1:
                    raise
                titles, top = [""], 0  # such as a sheet of notes, too short for `header_row`
            origins = ledger.origin(f"{file.name} [{name}]", 1) + np.arange(top, len(rows))
            sheets.append(replace(TextTable.of_rows(titles, rows[top:], origins), sheet=name))
    if not sheets:
        raise MobilityError(f"{file.name} has only empty sheets. Check that it is the right file.")
    return [sheet.without_empty_rows() for sheet in sheets]


def _fill_merged(rows: list[list[str]], ranges: list[Any], file: InputFile, sheet: str) -> None:
    """Copy each cell that is merged downwards, as a person's or a day's often is, into all its rows."""
    size = 0
    for (top, column), (bottom, _) in ranges:
        if (below := rows[top + 1 : bottom + 1]) and column < len(rows[top]):
            size += len(below) * (len(rows[top][column]) + 8)
            file.limit.count((file.name, sheet, "merged"), size)
            for row in below:
                row[column] = rows[top][column]


def _alike(sheets: list[TextTable], ledger: Ledger) -> list[TextTable]:
    """The sheet or layer that looks most like data, and every other with the same header or roles."""

    def roles(table: TextTable) -> set[str]:
        named = {role for role, title in ledger.options.columns.items() if title in table.header}
        return named | usual_columns(table.header).keys()

    best, alike = max(sheets, key=lambda table: (len(roles(table)), len(table))), []
    for table in sheets:
        if table.header == best.header or (len(roles(best)) > 2 and roles(table) == roles(best)):
            alike.append(table)
        else:
            ledger.note(f"{table.sheet!r} has other columns, and its {len(table):,} rows were not read.")
    return alike


def _cell_text(value: object) -> str:
    """A cell as text. A workbook stores the id 7 as 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
