"""A quick look at files before they are imported, for a form to start from."""

from collections.abc import Sequence
from dataclasses import dataclass

from mobility.datasets.options import ImportOptions, PathLike
from mobility.datasets.parsing.columns import choose_columns
from mobility.datasets.parsing.formats import read_header
from mobility.datasets.readers import tables, yjmob
from mobility.datasets.sources import open_source


@dataclass(frozen=True)
class Glance:
    files: list[str]
    size: int
    several_datasets: bool  # one of `files` has to be chosen
    anonymous_grid: bool
    header: Sequence[str]  # of a table of one's own; publishers' layouts need none
    columns: dict[str, str]  # the guessed header for each field


def glance(paths: Sequence[PathLike], encoding: str | None = None, reader: str | None = None) -> Glance:
    with open_source(paths, ImportOptions(encoding=encoding, reader=reader), name=None) as (layout, source):
        files = source.files
        header = read_header(files[0], {}) if layout is tables.READER else []
        guessed = choose_columns(header, {}, files[0].name)
        return Glance(
            [file.name for file in files],
            sum(file.size for file in files),
            layout.one_file_each and len(files) > 1,
            layout is yjmob.READER,
            [title for title in dict.fromkeys(header) if title],
            {field: header[at] for field, at in guessed.items()},
        )
