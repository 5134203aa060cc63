"""Importing files as a dataset: choosing their reader, building the dataset, and reporting on it."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spelling import option
from mobility.core.table import to_csv
from mobility.datasets import checks, store
from mobility.datasets.building import Builder
from mobility.datasets.folders import REPORT_FILE, SET_ASIDE_FILE
from mobility.datasets.model import Dataset
from mobility.datasets.options import ImportOptions, Input, PathLike
from mobility.datasets.parsing.columns import SPLIT_WORDS, words
from mobility.datasets.parsing.files import InputFile, existing, find_files
from mobility.datasets.parsing.formats import is_text, what_else
from mobility.datasets.parsing.geodata import InputFrame
from mobility.datasets.questions import Question, Reading, quoted_list
from mobility.datasets.readers.base import ImportInput, Reader
from mobility.datasets.readers.custom import read_with
from mobility.datasets.readers.published import CHECK_INS, SHANGHAI_ISP, YJMOB_CELLS
from mobility.datasets.readers.tables import ATOMIC_FILES, LAST_RESORT, TABLES
from mobility.datasets.readers.tracks import GOOGLE, TRACKS
from mobility.datasets.report import ImportReport, Ledger

# The first that recognises a file reads it. `TABLES` takes any table, so it comes late.
READERS = (*TRACKS, GOOGLE, ATOMIC_FILES, *CHECK_INS, YJMOB_CELLS, SHANGHAI_ISP, TABLES, LAST_RESORT)


@dataclass(frozen=True, eq=False)
class Import:
    """What an import made. It works wherever the dataset's name does.

    Attributes:
        dataset: The stored form. `open_dataset` gives it as frames.
        report: The counts of rows read, kept and set aside.
        set_aside: The rows that were not used, with the columns `file`, `line`, `reason` and `row`.
        readings: For each kind of table, the role of each column, and what its first rows became.
    """

    dataset: Dataset
    report: ImportReport
    set_aside: pd.DataFrame
    readings: tuple[Reading, ...] = ()

    def __repr__(self) -> str:
        info, counts = self.dataset.info, store.summarise(self.dataset).counts_label
        return "\n".join([f"{info.name}: {counts}, in {info.timezone}.", *self.account()])

    def account(self) -> list[str]:
        """Lines of text that say how the files were read, what was set aside, and what was assumed."""
        lines = [line for reading in self.readings for line in (*str(reading).split("\n"), "")]
        lines.append(self.report.sentence())
        for each in self.report.set_aside:
            where = f" ({each.first_lines})" if each.first_lines else ""
            lines.append(f"  {each.rows:,}: {each.reason}{where}")
        return lines + [note.sentence() for note in self.report.all_notes()]

    def set_aside_csv(self) -> bytes:
        """`set_aside` as a CSV file."""
        return to_csv(list(self.set_aside), self.set_aside.itertuples(index=False))

    def named(self, name: str) -> "Import":
        """The same under another `name`, not yet stored."""
        return replace(self, dataset=replace(self.dataset, info=replace(self.dataset.info, name=name)))

    def save(self, *, replace: bool = False) -> None:
        """Store the dataset. With `replace`, it overwrites one of the same name."""
        attachments = {REPORT_FILE: self.report.to_json()}
        if len(self.set_aside):
            attachments[SET_ASIDE_FILE] = self.set_aside_csv()
        store.save_dataset(self.dataset, replace=replace, attachments=attachments)


def import_dataset(
    paths: "Input | Sequence[Input]",
    name: str,
    *,
    replace: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Import:
    """Store visits or GPS fixes in the workspace as a dataset. If anything fails, nothing changes.

    Where the data can be read in more than one way, it raises a `Question`.

    Args:
        paths: A file, folder, archive, DataFrame or GeoDataFrame, or a list of them.
        name: What to call the dataset.
        replace: Overwrite a dataset of the same name.
        progress: Called with what is being done, the units done, and the units in all.
        options: The [import options](commands.md#import-options) as keywords, such as `tz="Europe/Berlin"`
            or `columns={"time": "Wann"}`. `places`, `polygons` and `areas` also take frames, and `reader` a
            function.
    """
    store.check_new_name(name, replace=replace)
    prepared = prepare_import(paths, name, options, progress)
    progress("Saving", 0, None)
    prepared.save(replace=replace)
    return prepared


def prepare_import(
    paths: "Input | Sequence[Input]", name: str, keywords: Mapping[str, Any], progress: Progress = silent
) -> Import:
    """Do all of an import but the saving."""
    paths = [paths] if isinstance(paths, str | os.PathLike | pd.DataFrame | pd.Series) else list(paths)
    inputs = [_input(each, f"DataFrame {at}" if len(paths) > 1 else "") for at, each in enumerate(paths, 1)]
    given = [it for it in ("places", "polygons", "areas") if keywords.get(it) is not None]
    files = {it: _input(keywords[it]) for it in given}
    ledger = Ledger(ImportOptions.of({**keywords, **files}))
    try:
        with ExitStack() as archives:
            progress("Looking at the files", 0, None)
            reader, source = _open(inputs, name, ledger, archives, progress)
            builder = Builder(reader.read(source), source, reader.credit)
            dataset = builder.build(name)
    except Question as question:
        question.readings = tuple(reading for reading, _ in ledger.shown)
        raise
    except MemoryError:
        raise MobilityError(
            f"There is too little memory for that data. Import a part of it, as with {option('top_users')}."
        ) from None
    listing = ledger.listing()
    report = ledger.report(reader.title, len(builder.rows), set(dataset.user_ids), listing)
    return Import(dataset, report, listing.reset_index(drop=True), builder.readings(dataset, listing))


def _account_for(unread: list[InputFile], first: InputFile, reader: Reader, ledger: Ledger) -> None:
    """Note the files that the reader cannot read, or refuse them if the user named them."""
    if named := [file.name for file in unread if file.named]:
        raise MobilityError(
            f"{first.name} is read as {reader.title}, but {quoted_list(named)} cannot be. Import them "
            f"apart. A file of places goes with {option('places')}, and polygons with {option('polygons')}."
        )
    if unread:
        names = sorted({file.path.name for file in unread})
        ledger.note(f"Files that were not read ({len(unread):,}): {quoted_list(names[:8])}.")


def _paths_beside(first: PathLike | InputFrame, reader: Reader, options: ImportOptions) -> list[Path]:
    """Files that may go with the input: the names of its categories, or the rest of a set of atomic files."""
    found: Iterable[Path] = ()
    if options.places and not isinstance(options.places, InputFrame):
        found = existing(options.places).parent.glob("*[cC]ategories*")
    elif reader.beside and not options.places and not isinstance(first, InputFrame):
        path = existing(first)
        found = path.parent.glob(reader.beside.format(glob.escape(path.stem)))
    return [path for path in found if path.is_file()]


def _open(
    inputs: list[PathLike | InputFrame], name: str, ledger: Ledger, archives: ExitStack, progress: Progress
) -> tuple[Reader, ImportInput]:
    """Find the files, their reader, and the files of places that go with them."""
    options = ledger.options

    def files_at(given: Sequence[PathLike | InputFrame], own_reader: Any = None) -> list[InputFile]:
        frames = [each for each in given if isinstance(each, InputFrame)]
        paths = [each for each in given if not isinstance(each, InputFrame)]
        if own_reader:
            frames, paths = [*read_with(own_reader, paths), *frames], []
        return [*find_files(paths, archives, options.encoding), *(frame.as_file() for frame in frames)]

    place_files = files_at([options.places]) if options.places else []
    found = files_at(inputs, options.reader)
    reader = _reader_of(found, inputs, options)
    files = [file for file in found if reader.recognises(file)]
    others = sorted(set(found) - set(files), key=lambda file: file.name)
    companions = [file for file in others if reader.is_companion(file)]
    unread = [file for file in others if file not in companions and not reader.ignores(file)]
    _account_for(unread, files[0], reader, ledger)
    if not companions or options.places:
        companions += filter(reader.is_companion, files_at(_paths_beside(inputs[0], reader, options)))
    chosen = _members(files, reader, options, name)
    if options.encoding and any(map(is_text, [*chosen, *place_files])):
        ledger.applied.add("encoding")
    return reader, ImportInput(chosen, [*place_files, *companions], ledger, progress, files)


def _reader_of(found: list[InputFile], inputs: list[PathLike | InputFrame], options: ImportOptions) -> Reader:
    wanted = [file for file in found if (options.member or "").casefold() in file.name.casefold()] or found
    for reader in READERS:
        if any(map(reader.recognises, wanted)):
            if options.surface == "plane" and not reader.has_columns:
                raise MobilityError(
                    f"Only a table of your own can be on a plane. Leave out {option('units')}."
                )
            return reader
    names = [each.name if isinstance(each, InputFrame) else existing(each).name for each in inputs]
    raise MobilityError(
        next(filter(None, map(what_else, found[:50])), None)
        or f"Found nothing to import in {quoted_list(names)}. Give a table (CSV, TSV, xlsx, Parquet or JSON "
        "Lines), points (GeoJSON or GeoPackage), GPX tracks, Google's location history, atomic files, or the "
        f"files of a public dataset. Any other layout takes a function of your own: {option('reader')}."
    )


def _members(files: list[InputFile], reader: Reader, options: ImportOptions, name: str) -> list[InputFile]:
    """The files to read. Where a publisher ships several datasets, `member` or the name picks one."""

    def matching(text: str) -> list[InputFile]:
        return [file for file in files if text.casefold() in file.name.split("/", 1)[-1].casefold()]

    if member := options.member:
        choices = quoted_list([file.path.name for file in files])
        if not (files := [file for file in files if file.name == member] or matching(member)):
            raise MobilityError(
                f"No file has {member!r} in its name. Give {option('member')} a part of one of: {choices}."
            )
    if not reader.one_file_each or len(files) == 1 or options.combine:
        return files
    if all(SPLIT_WORDS.keys() & set(words(file.path.name)) for file in files):
        return files
    if name and len(matching(name)) == 1 and not files[0].named:
        return matching(name)
    raise checks.several_datasets([file.path.name for file in files])


def _input(given: Input, name: str = "") -> PathLike | InputFrame:
    if isinstance(given, pd.Series):  # such as a GeoSeries
        given = given.to_frame()
    if isinstance(given, pd.DataFrame):
        return InputFrame(given, name or InputFrame.name)
    if not isinstance(given, str | os.PathLike):
        raise MobilityError(f"A {type(given).__name__} cannot be imported. Give a path or a DataFrame.")
    return given
