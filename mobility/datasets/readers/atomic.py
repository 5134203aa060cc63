"""LibCity's and RecBole's atomic files: visits in `.dyna` or `.inter`, and places in `.geo` or `.item`."""

from mobility.core.errors import MobilityError
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.readers import tables
from mobility.datasets.readers.base import ImportInput, RawRows, Reader

_PLACES = (".geo", ".item")
_UNUSED = (".usr", ".rel", ".ext", ".user", ".net", ".kg", ".link")


def read(source: ImportInput) -> RawRows:
    for file in source.files:
        if file.suffix == ".dyna" and any(",state," in line for line in file.first_lines):
            raise MobilityError(
                f"{file.name} holds traffic states. Give a dataset of LibCity's trajectories."
            )
    source.place_files[:] = [file for file in source.place_files if not _is_unused(file)]
    # Their other columns count trips and clicks, and never hold a user or a place.
    return tables.read(source, ask_about_spare=False)


def _is_unused(file: InputFile) -> bool:
    return file.suffix in _UNUSED or file.path.name == "config.json"


READER = Reader(
    "atomic files",
    lambda file: file.suffix in (".dyna", ".inter"),
    read,
    is_companion=lambda file: file.suffix in _PLACES or _is_unused(file),
    beside="{}.*",
    has_columns=True,
)
