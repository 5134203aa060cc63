"""One module for each layout. The first reader that recognises a file reads it."""

from importlib import import_module

from mobility.datasets.readers.base import Reader

# Each of these modules has a `READER`. `tables` takes any table, so it comes late.
MODULES = [
    "geolife",
    "gpx",
    "google",
    "atomic",
    "massive_steps",
    "foursquare",
    "gowalla",
    "yjmob",
    "shanghai",
    "tables",
    "loose",
]


def all_readers() -> list[Reader]:
    return [import_module(f"{__name__}.{module}").READER for module in MODULES]
