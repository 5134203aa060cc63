"""A quick look at files before they are imported, for a form to start from."""

from collections.abc import Sequence
from dataclasses import dataclass

from mobility.datasets.inputs import open_input
from mobility.datasets.options import ImportOptions, PathLike
from mobility.datasets.parsing.columns import guess_columns
from mobility.datasets.parsing.formats import first_rows
from mobility.datasets.readers import yjmob

_FILES_SEEN = 20


@dataclass(frozen=True)
class FilePreview:
    files: list[str]
    size: int
    several_datasets: bool  # one of `files` has to be chosen
    anonymous_grid: bool
    header: Sequence[str]  # of all the tables of one's own; publishers' layouts need none
    columns: dict[str, str]  # the guessed header for each field
    first_header: Sequence[str]
    first_rows: dict[int, Sequence[str]]  # of the first table, by their numbers


def preview_files(paths: Sequence[PathLike], options: ImportOptions) -> FilePreview:
    with open_input(paths, options, name=None) as (reader, source):
        files = source.files
        tops = [first_rows(file, options) for file in files[:_FILES_SEEN]] if reader.has_columns else []
        guessed: dict[str, str] = {}
        for header, _ in tops:
            guessed = {field: header[at] for field, at in guess_columns(header).items()} | guessed
        return FilePreview(
            [file.name for file in files],
            sum(file.size for file in files),
            reader.one_file_each and len(files) > 1,
            reader is yjmob.READER,
            list(dict.fromkeys(title for header, _ in tops for title in header if title)),
            guessed,
            *(tops[0] if tops else ([], {})),
        )
