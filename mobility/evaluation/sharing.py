"""Exporting and importing runs as one file for a co-author, who can browse them with no endpoint.

The file is a zip archive of the runs, and perhaps of an experiment's record and the datasets. Reading one
never runs code, and never replaces anything in the workspace.
"""

import sqlite3
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import BaseModel, Field

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.wording import counted, first_few
from mobility.datasets import store as datasets
from mobility.evaluation.experiments.results import ExperimentRecord, stored_experiments
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import SUFFIX, RunFile
from mobility.methods.inputs import digest

FORMAT = 1
IN_A_FOLDER = "runs.zip"  # its name beside an experiment's tables
LARGEST = 8 * 10**9  # bytes, unpacked
_CONTENTS = "contents.json"
_Name = Annotated[str, Field(pattern=r"^\w[\w.-]{0,80}$")]


class _Version(BaseModel):
    version: int


class _Manifest(_Version):
    runs: list[_Name]
    datasets: dict[_Name, str]  # each one's fingerprint, by its name
    experiment: ExperimentRecord | None


@dataclass(frozen=True)
class ImportedRuns:
    """What `import_runs` brought into the workspace.

    Attributes:
        runs: Each run of the file, whether it is new here or not.
        datasets: The names of the datasets that were added.
        missing: The datasets that runs were made on, and that are neither in the file nor here.
    """

    runs: list[Run]
    datasets: list[str]
    missing: list[str]

    @property
    def sentence(self) -> str:
        """The same in words."""
        words = f"Imported {counted(len(self.runs), 'run')}"
        words += f", with the data {first_few(self.datasets)}." if self.datasets else "."
        if self.missing:
            words += f" To open their cases, import the same data as {first_few(self.missing)}."
        return words


def packed_runs(
    runs: Sequence[Run], *, with_data: bool = False, experiment: ExperimentRecord | None = None
) -> bytes:
    """The archive's content. A model's run brings its run under rules, which it is measured against."""
    chosen = {run.id: run for run in runs}
    for run in runs:
        if (pair := run.record.rules_run) and run.file.path.with_name(pair + SUFFIX).exists():
            chosen.setdefault(pair, open_run(pair))
    named = {run.record.dataset: run.record.fingerprint for run in chosen.values() if with_data}
    named.pop(datasets.DEMO, None)
    if gone := sorted(named.keys() - datasets.dataset_names()):
        raise MobilityError(
            f"The data {gone[0]!r} is no longer in the workspace. Export the runs without it."
        )
    contents = _Manifest(version=FORMAT, runs=list(chosen), datasets=named, experiment=experiment)
    files = {_CONTENTS: contents.model_dump_json().encode()}
    files |= {f"runs/{run.id}{SUFFIX}": _without_local_paths(run) for run in chosen.values()}
    for name in named:
        files |= {f"datasets/{name}/{file}": content for file, content in datasets.files_of(name).items()}
    with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
        for name, content in files.items():  # with no date, so the same runs give the same bytes
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def export_runs(runs: Sequence[Run | str], path: Path | str, *, with_data: bool = False) -> None:
    """Write runs to one file. It holds people's movements: users, times, places and every prompt.

    Args:
        runs: Each is a run, or its id or name.
        path: The file to write, ending in .zip.
        with_data: Add their datasets, so that their cases open. Check first that its terms let you share it.
    """
    if (path := Path(path).expanduser()).suffix != ".zip":
        raise MobilityError(f"Runs are exported as a zip file. Name one, such as {path.stem or 'runs'}.zip.")
    opened = [run if isinstance(run, Run) else open_run(run) for run in runs]
    workspace.write_whole(path, packed_runs(opened, with_data=with_data))


def import_runs(path: Path | str) -> ImportedRuns:
    """Bring exported runs into the workspace. Nothing that is here already is replaced.

    Args:
        path: A file from `export_runs`, or an experiment's folder that was written with its runs.
    """
    path = Path(path).expanduser()
    path = path / IN_A_FOLDER if path.is_dir() else path
    try:
        with zipfile.ZipFile(path) as archive, TemporaryDirectory(dir=workspace.folder("runs")) as scratch:
            if sum(member.file_size for member in archive.infolist()) > LARGEST:
                raise MobilityError(
                    f"{path.name} holds over {LARGEST // 10**9} GB. Export fewer runs at once."
                )
            written = archive.read(_CONTENTS)
            workspace.require_version(path.name, _Version.model_validate_json(written).version, FORMAT)
            return _unpack(archive, _Manifest.model_validate_json(written), Path(scratch))
    except FileNotFoundError:
        raise MobilityError(f"There is no file {path}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError):
        raise MobilityError(
            f"{path.name} is damaged, or holds no exported runs. Export them again."
        ) from None
    except OSError as error:
        raise MobilityError(f"Could not import {path}: {error.strerror or error}.") from error


def _without_local_paths(run: Run) -> bytes:
    """A copy of a run's file. Of what a user's code read, it keeps only the names of the data files."""
    with TemporaryDirectory(dir=run.file.path.parent) as scratch:
        copy = RunFile(Path(scratch, run.file.path.name))
        with closing(sqlite3.connect(run.file.path)) as original, closing(sqlite3.connect(copy.path)) as db:
            original.backup(db)
        files = (each for each in run.record.inputs if each.name in run.record.outside_files)
        inputs = tuple(each._replace(name=PurePath(each.name).name) for each in files)
        copy.update(reference="", inputs=inputs, audit=run.record.audit, dataset=run.record.dataset)
        with closing(sqlite3.connect(copy.path)) as db:
            db.execute("VACUUM")  # or the old record would still lie in the file
        return copy.path.read_bytes()


def _unpack(archive: zipfile.ZipFile, contents: _Manifest, scratch: Path) -> ImportedRuns:
    drafts = {}
    for run_id in contents.runs:  # all are read through before any is added
        drafts[run_id] = draft = RunFile(scratch / f"{run_id}{SUFFIX}")
        draft.path.write_bytes(archive.read(f"runs/{draft.path.name}"))
        try:
            draft.header()
            draft.outcomes()
        except MobilityError as error:
            raise MobilityError(f"Nothing was imported. {str(error).partition(' Delete it')[0]}") from error

    added = []
    for name, fingerprint in contents.datasets.items():
        if not datasets.name_of(fingerprint):
            added.append(_add_dataset(archive, name, fingerprint))

    ids = {run_id: _id_here(draft) for run_id, draft in drafts.items()}
    for run_id, draft in drafts.items():
        if (pair := draft.header().record.rules_run) in ids:
            draft.update(rules_run=ids[pair])
        if not (target := scratch.parent / f"{ids[run_id]}{SUFFIX}").exists():
            draft.path.replace(target)
    if contents.experiment:
        _add_experiment(contents.experiment, ids)

    runs = [open_run(run_id) for run_id in ids.values()]
    records = [run.record for run in runs if run.record.dataset != datasets.DEMO]
    missing = {record.dataset for record in records if not datasets.name_of(record.fingerprint)}
    return ImportedRuns(runs, added, sorted(missing))


def _add_dataset(archive: zipfile.ZipFile, name: str, fingerprint: str) -> str:
    """Add one of the archive's datasets, under another name if its own is taken. Returns the name."""
    folder = f"datasets/{name}/"
    if name.casefold() in map(str.casefold, datasets.dataset_names()):
        name = f"{name[:50]}-{fingerprint[:6]}"
    members = (each for each in archive.namelist() if each.startswith(folder))
    datasets.add_files(name, {each.removeprefix(folder): archive.read(each) for each in members})
    return name


def _id_here(draft: RunFile) -> str:
    """The id for an imported run: its own, unless a run made here has that, perhaps with other replies."""
    here = RunFile(draft.path.parents[1] / draft.path.name)
    theirs = (draft.header().record.created, draft.header().done)
    if not here.path.exists() or (here.header().record.created, here.header().done) == theirs:
        return draft.id
    return f"{draft.id}-{digest(theirs)[:4]}"


def _add_experiment(record: ExperimentRecord, ids: dict[str, str]) -> None:
    cells = tuple(replace(cell, runs=tuple(ids.get(run, run) for run in cell.runs)) for cell in record.cells)
    record = replace(record, cells=cells)
    here = stored_experiments()[0].get(record.id)
    if here and here.cells != cells:
        record = replace(record, title=f"{record.title} (imported)")
    record.store()
