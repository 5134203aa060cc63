"""Tables that a folder is searched for last: text with no header, and files of points."""

from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import text_header
from mobility.datasets.parsing.geodata import is_geodata
from mobility.datasets.parsing.headers import is_missing
from mobility.datasets.readers import tables
from mobility.datasets.readers.base import Reader


def recognises(file: InputFile) -> bool:
    if file.suffix not in (".txt", ".dat", ".log", ""):
        return file.suffix in (".json", ".geojson", ".gpkg") and is_geodata(file)
    return len(header := text_header(file)) > 2 and is_missing(header)


READER = Reader(tables.READER.title, recognises, tables.read, has_columns=True)
