"""Foursquare New York and Tokyo (TSMC 2014), as published. Copies with a header are ordinary tables."""

import re

from mobility.datasets import credits
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import is_text
from mobility.datasets.parsing.rows import checked_rows, joined
from mobility.datasets.parsing.table import Layout, read_delimited
from mobility.datasets.readers.base import Reader, Records, Source

_HEADER = ("user", "place", "category id", "category", "lat", "lon", "stated offset", "time")
_ROW = re.compile(r"(?:[^\t]*\t){7}\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4}\s*")


def recognises(file: InputFile) -> bool:
    return is_text(file) and bool(_ROW.fullmatch(next(filter(None, file.first_lines), "")))


def read(source: Source) -> Records:
    """The offset column is ignored: it has strays, and the zone comes from the coordinates."""
    layout, columns = Layout(_HEADER, "\t", quoted=False), {name: at for at, name in enumerate(_HEADER)}
    tables = (read_delimited(file, layout, source.ledger) for file in source.files)
    return Records(joined([checked_rows(table, columns, source.ledger) for table in tables]))


READER = Reader("Foursquare check-ins", recognises, read, credits.FOURSQUARE, one_file_each=True)
