"""Foursquare New York and Tokyo (TSMC 2014), as published. Copies with a header are ordinary tables."""

import re

from mobility.datasets import credits
from mobility.datasets.parsing.columns import guess_columns
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import is_text, text_header
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.table import Layout, read_delimited, split_line
from mobility.datasets.readers.base import ImportInput, RawRows, Reader

_HEADER = ("user", "place", "category id", "category", "lat", "lon", "stated offset", "time")
_ROW = re.compile(r'([\t,;])"? *\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4}["\s,;]*$')


def _layout(file: InputFile) -> Layout | None:
    """The publisher's tabs, or what a spreadsheet made of them."""
    for line in file.first_lines if is_text(file) else []:
        if found := _ROW.search(line[-50:]):
            layout = Layout(_HEADER, found[1], quoted=found[1] != "\t" or line.startswith('"'))
            cells = split_line(line.rstrip("\t,; "), layout.delimiter, layout.quoted)
            has_header = "time" in guess_columns(text_header(file))
            return layout if len(cells) == len(_HEADER) and not has_header else None
    return None


def read(source: ImportInput) -> RawRows:
    """The offset column is ignored: it has strays, and the zone comes from the coordinates."""
    tables = (
        read_delimited(file, layout, source.ledger) for file in source.files if (layout := _layout(file))
    )
    return RawRows(concat_rows([checked_rows(table, source.ledger) for table in tables]))


READER = Reader(
    "Foursquare check-ins", lambda file: bool(_layout(file)), read, credits.FOURSQUARE, one_file_each=True
)
