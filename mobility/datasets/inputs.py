"""Which reader reads the files at some paths, and which of those files it reads."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spelling import option
from mobility.datasets.options import ImportOptions, Input, OwnReader, PathLike, check_options, surface_of
from mobility.datasets.parsing.columns import quoted_list
from mobility.datasets.parsing.documents import what_else
from mobility.datasets.parsing.files import InputFile, existing, find_files
from mobility.datasets.parsing.frames import InputFrame
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.questions import Question, Resolution
from mobility.datasets.readers import (
    atomic,
    foursquare,
    geolife,
    google,
    gowalla,
    gpx,
    massive_steps,
    shanghai,
    tables,
    yjmob,
)
from mobility.datasets.readers.base import ImportInput, Reader
from mobility.datasets.readers.custom import read_with

# The first that recognises a file reads it. `tables` takes any table, so it comes last.
READERS = (
    *(
        it.READER
        for it in (geolife, gpx, google, atomic, massive_steps, foursquare, gowalla, yjmob, shanghai)
    ),
    tables.READER,
    tables.LAST_RESORT,
)


@contextmanager
def open_input(
    paths: Sequence[Input], options: ImportOptions, name: str | None, progress: Progress = silent
) -> Iterator[tuple[Reader, ImportInput]]:
    """Where `member` does not pick among the datasets in an archive, `name` does. None takes them all."""
    check_options(options)
    files_given = {
        name: _input(given)
        for name in ("places", "polygons", "areas")
        if (given := options.get(name)) is not None
    }
    options = cast(ImportOptions, {**options, **files_given})
    inputs = [_input(each, f"DataFrame {at}" * (len(paths) > 1)) for at, each in enumerate(paths, 1)]
    with ExitStack() as archives:

        def files_at(*given: PathLike | InputFrame, reader: str | OwnReader | None = None) -> list[InputFile]:
            frames = [each for each in given if isinstance(each, InputFrame)]
            paths = [each for each in given if not isinstance(each, InputFrame)]
            if reader:
                frames, paths = [*read_with(reader, paths), *frames], []
            return [*find_files(paths, archives, options.get("encoding")), *map(InputFrame.as_file, frames)]

        progress("Looking at the files", 0, None)
        places = options.get("places")
        place_files = files_at(places) if places else []
        found = files_at(*inputs, reader=options.get("reader"))
        member = options.get("member") or ""
        wanted = [file for file in found if member.casefold() in file.name.casefold()] or found
        for reader in READERS:
            if any(map(reader.recognises, wanted)):
                files = [file for file in found if reader.recognises(file)]
                break
        else:
            if other := next(filter(None, map(what_else, found[:50])), None):
                raise MobilityError(other)
            names = [each.name if isinstance(each, InputFrame) else existing(each).name for each in inputs]
            raise MobilityError(
                f"Found nothing to import in {quoted_list(names)}. "
                "Give a table (CSV, TSV, xlsx or Parquet), points (GeoJSON or GeoPackage), GPX tracks, "
                "Google's location history, atomic files, or the files of one of the papers' datasets. "
                f"Any other layout takes a function of your own, with {option('reader')}."
            )
        if surface_of(options) == "plane" and not reader.has_columns:
            raise MobilityError(f"Only a table of your own can be on a plane. Leave out {option('units')}.")
        recognised = set(files)
        others = [file for file in found if file not in recognised]
        companions = [file for file in others if reader.is_companion(file)]
        if strays := [file.name for file in others if file.named and file not in companions]:
            raise MobilityError(
                f"{files[0].name} is read as {reader.title}, but {quoted_list(strays)} cannot be. "
                f"Import them apart. A file of places goes with {option('places')}, "
                f"and one of areas with {option('polygons')}."
            )
        beside: list[Path] = []
        if places and not isinstance(places, InputFrame):  # the names of its categories may lie beside it
            beside += existing(places).parent.glob("*[cC]ategories*")
        elif reader.beside and not (places or companions or isinstance(inputs[0], InputFrame)):
            first = existing(inputs[0])
            beside += first.parent.glob(reader.beside.format(glob.escape(first.stem)))
        companions += filter(reader.is_companion, files_at(*filter(Path.is_file, beside)))
        ledger = Ledger()
        if unread := [file.path.name for file in others if file not in companions]:
            ledger.note(
                f"Files that were not read ({len(unread):,}): {quoted_list(sorted(set(unread))[:8])}."
            )
        chosen = files if name is None else _members(files, reader, options.get("member"), name)
        yield reader, ImportInput(chosen, [*place_files, *companions], options, ledger, progress, files)


def _input(given: Input, name: str = "") -> PathLike | InputFrame:
    if isinstance(given, pd.Series):  # such as a GeoSeries
        given = given.to_frame()
    if isinstance(given, pd.DataFrame):
        return InputFrame(given, name or InputFrame.name)
    if not isinstance(given, str | os.PathLike):
        raise MobilityError(f"A {type(given).__name__} cannot be imported. Give a path or a DataFrame.")
    return given


def _members(files: list[InputFile], reader: Reader, member: str | None, name: str) -> list[InputFile]:
    def matching(text: str) -> list[InputFile]:
        return [file for file in files if text.casefold() in file.name.split("/", 1)[-1].casefold()]

    choices = quoted_list([file.path.name for file in files])
    if member and not (files := [file for file in files if file.name == member] or matching(member)):
        raise MobilityError(
            f"No file has {member!r} in its name. Give {option('member')} a part of one of: {choices}."
        )
    if not reader.one_file_each or len(files) == 1 or all(file.named for file in files):
        return files
    if name and len(matching(name)) == 1:
        return matching(name)
    answers = [Resolution(f"you want {file.path.name}", {"member": file.path.name}) for file in files[:8]]
    raise Question(f"There are several datasets here: {choices}.", answers)
