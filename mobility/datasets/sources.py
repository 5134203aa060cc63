"""Which reader reads the files at some paths, and which of those files it reads."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.datasets.options import ImportOptions, PathLike, check_options
from mobility.datasets.parsing.columns import listed
from mobility.datasets.parsing.files import InputFile, existing, find_files
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.readers import all_readers
from mobility.datasets.readers.base import Reader, Source


@contextmanager
def open_source(
    paths: Sequence[PathLike], options: ImportOptions, name: str | None, progress: Progress = silent
) -> Iterator[tuple[Reader, Source]]:
    """Where --member does not pick among the datasets in an archive, `name` does. None takes them all."""
    check_options(options)
    with ExitStack() as archives:

        def files_at(*given: PathLike) -> list[InputFile]:
            return find_files(given, archives, options.get("encoding"))

        progress("Looking at the files", 0, None)
        places = options.get("places")
        place_files = files_at(places) if places else []
        found = files_at(*paths)
        for reader in all_readers():
            if files := [file for file in found if reader.recognises(file)]:
                break
        else:
            raise MobilityError(
                f"Found nothing to import in {listed([existing(path).name for path in paths])}. "
                "Give a table (CSV, TSV, xlsx or Parquet), GPX tracks, "
                "or Foursquare, Gowalla, YJMob, Shanghai ISP or GeoLife files."
            )
        recognised = set(files)
        others = [file for file in found if file not in recognised]
        companions = [file for file in others if reader.is_companion(file)]
        if strays := [file.name for file in others if file.named and file not in companions]:
            raise MobilityError(
                f"{files[0].name} is read as {reader.title}, but {listed(strays)} cannot be. "
                "Import them apart. A file of places goes with --places, and one of areas with --polygons."
            )
        if places:  # the names of a POI file's categories may lie beside it
            beside = [path for path in existing(places).parent.glob("*[cC]ategories*") if path.is_file()]
            companions += filter(reader.is_companion, files_at(*beside))
        ledger = Ledger()
        if unread := [file.path.name for file in others if file not in companions]:
            ledger.note(f"Files that were not read ({len(unread):,}): {listed(sorted(set(unread))[:8])}.")
        if name is not None:
            files = _members(files, reader, options.get("member"), name)
        yield reader, Source(files, [*place_files, *companions], options, ledger, progress)


def _members(files: list[InputFile], reader: Reader, member: str | None, name: str) -> list[InputFile]:
    def matching(text: str) -> list[InputFile]:
        return [file for file in files if text.casefold() in file.name.split("/", 1)[-1].casefold()]

    choices = listed([file.path.name for file in files])
    if member and not (files := [file for file in files if file.name == member] or matching(member)):
        raise MobilityError(f"No file has {member!r} in its name. Give --member a part of one of: {choices}.")
    if not reader.one_file_each or len(files) == 1 or all(file.named for file in files):
        return files
    if name and len(matching(name)) == 1:
        return matching(name)
    raise MobilityError(
        f"There are several datasets here: {choices}. Choose one with --member and a part of its name."
    )
