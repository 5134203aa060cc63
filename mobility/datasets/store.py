"""Datasets in the workspace, as versioned Parquet.

`datasets/NAME/dataset.json` names the folder beside it that holds the tables. A save fills a fresh folder
and then swaps that one small file, so a reader finds the old dataset or the new one, and never a mixture.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.wording import counted
from mobility.datasets import folders
from mobility.datasets.folders import MANIFEST
from mobility.datasets.model import Dataset, DatasetInfo, Sessions

DEMO = "demo"
# From 2 a place may have no position, and from 3 a visit may have a split and a session.
FORMAT = 3
_TABLES = ("visits.parquet", "users.parquet", "places.parquet")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, pa.ArrowException)
_NAME = re.compile(r"\w(?:[\w.-]{0,62}\w)?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class DatasetSummary:
    """What can be said of a dataset without loading it.

    Attributes:
        info: Its `name`, `timezone`, `kind`, `credit` and `notes`.
        visits, users, places: Counts.
        start, end: Its first and last visit, in seconds since 1970.
    """

    info: DatasetInfo
    visits: int
    users: int
    places: int
    start: int
    end: int

    @property
    def kind_label(self) -> str:
        """Such as "check-ins"."""
        kind = self.info.kind.replace("checkins", "check-ins")
        return f"{kind} (synthetic)" if self.info.synthetic else kind

    @property
    def counts_label(self) -> str:
        """Its counts, in words."""
        visits, users = counted(self.visits, "visit"), counted(self.users, "user")
        return f"{visits}, {users} and {counted(self.places, 'place')}"

    @property
    def period_label(self) -> str:
        """Its first and last day, in words."""
        return f"{self.info.clock.day_label(self.start)} to {self.info.clock.day_label(self.end)}"


def dataset_names() -> list[str]:
    """`demo`, then every stored dataset, the damaged ones included."""
    stored = (path.name for path in _root().glob("*") if folders.holds_dataset(path))
    return [DEMO, *sorted((name for name in stored if _NAME.fullmatch(name)), key=str.casefold)]


def dataset_stamp(name: str) -> str:
    """A cheap token that changes whenever the named dataset is replaced, for keying caches."""
    if name == DEMO:
        return ""
    with _reading(name):
        return str(_manifest(name)["tables"])


def current_name(fingerprint: str, was: str) -> str:
    """The present name of data that `was` called something. If other data has taken that, it says so."""
    if was == DEMO:
        return was
    return name_of(fingerprint, was) or (f"{was} (earlier data)" if was in dataset_names() else was)


def name_of(fingerprint: str, likeliest: str = "") -> str | None:
    """The name of a stored dataset with this fingerprint, if there is one."""
    for name in sorted(dataset_names()[1:], key=lambda name: name != likeliest):
        with suppress(MobilityError):
            if _fingerprint(name) == fingerprint:
                return name
    return None


def _fingerprint(name: str) -> str:
    """A stored dataset's fingerprint, which is cached since it takes the whole dataset to work out."""
    path = workspace.home() / "cache" / "fingerprints" / Path(dataset_stamp(name)).name
    with suppress(OSError):
        return path.read_text("ascii", "replace")
    fingerprint = load_dataset(name).fingerprint
    with suppress(MobilityError):  # a workspace may be read-only
        workspace.folder("cache", "fingerprints")
        workspace.write_whole(path, fingerprint.encode())
    return fingerprint


def summarise(dataset: Dataset) -> DatasetSummary:
    return DatasetSummary(dataset.info, **_counts(dataset))


def dataset_summary(name: str) -> DatasetSummary:
    if name == DEMO:
        return summarise(load_dataset(DEMO))
    with _reading(name):
        manifest = _manifest(name)
        for file, size in manifest["sizes"].items():
            if (_root() / name / manifest["tables"] / file).stat().st_size != size:
                raise ValueError(f"{file} has changed size")
        summary = DatasetSummary(_info(name, manifest), **manifest["counts"])
        _ = summary.kind_label, summary.counts_label, summary.period_label  # fails here, and not in a list
        return summary


def dataset_listing() -> dict[str, DatasetSummary | MobilityError]:
    """Each dataset's summary, or the reason why it cannot be opened."""
    listing: dict[str, DatasetSummary | MobilityError] = {}
    for name in dataset_names():
        try:
            listing[name] = dataset_summary(name)
        except MobilityError as error:
            listing[name] = error
    return listing


def load_dataset(name: str) -> Dataset:
    if name == DEMO:
        from mobility.datasets.demo import demo_city

        return demo_city()
    stamp = dataset_stamp(name)
    try:
        return _load(name)
    except MobilityError:
        if dataset_stamp(name) == stamp:
            raise
        return load_dataset(name)  # it was replaced while it was being read


def attachment(name: str, file: str) -> Path | None:
    """A file that was saved with the dataset, such as the rows that its import set aside."""
    path = _root() / name / dataset_stamp(name) / file
    return path if path.is_file() else None


def check_new_name(name: str, *, replace: bool = False) -> None:
    if not _NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        raise MobilityError(
            f"{name[:80]!r} cannot name a dataset. Use up to 64 letters, digits and underscores, "
            "with dots or hyphens inside, such as 'my-city'."
        )
    # Names that differ only in case are one folder on macOS and Windows.
    taken = next((other for other in dataset_names() if other.casefold() == name.casefold()), None)
    if taken == DEMO:
        raise MobilityError(f"{DEMO!r} is the built-in dataset. Choose another name.")
    if taken and not (replace and taken == name):
        remedy = f", or overwrite it with {option('replace', True)}" if taken == name else ""
        raise MobilityError(f"A dataset named {taken!r} already exists. Choose another name{remedy}.")
    if taken:
        _refuse_newer(name)
    _check_room(name)


def save_dataset(
    dataset: Dataset, *, replace: bool = False, attachments: Mapping[str, bytes] | None = None
) -> None:
    def fill(tables: Path) -> dict[str, Any]:
        _write_tables(dataset, tables, attachments or {})
        return {
            "format": _oldest_format(dataset),
            "sizes": {path.name: path.stat().st_size for path in tables.glob("*.parquet")},
            "info": {key: value for key, value in asdict(dataset.info).items() if key != "name"},
            "counts": _counts(dataset),
            "backdrop": dataset.backdrop,
            "cohort": dataset.cohort,
        }

    with _writing():
        check_new_name(dataset.info.name, replace=replace)
        folders.install(_root() / dataset.info.name, fill)


def files_of(name: str) -> dict[str, bytes]:
    """A stored dataset as files, by name, without the rows that its import set aside."""
    with _reading(name):
        tables = _root() / name / dataset_stamp(name)
        return {MANIFEST: (tables.parent / MANIFEST).read_bytes()} | {
            file: (tables / file).read_bytes() for file in _TABLES
        }


def add_files(name: str, files: Mapping[str, bytes]) -> None:
    """Store a dataset from what `files_of` gave. If it cannot be read, nothing is left of it."""

    def fill(tables: Path) -> dict[str, Any]:
        for file in _TABLES:
            (tables / file).write_bytes(files[file])
        return dict(json.loads(files[MANIFEST]))

    with _writing():
        check_new_name(name)
        folders.install(_root() / name, fill)
        try:
            load_dataset(name)
        except MobilityError:
            folders.remove(_root() / name)
            raise


def rename_dataset(name: str, new_name: str) -> None:
    with _writing():
        folder = _changeable(name)
        if new_name.lower() != name.lower() or new_name in set(dataset_names()) - {name}:
            check_new_name(new_name)
        _check_room(new_name)
        folders.move(folder, folder.with_name(new_name))


def delete_dataset(name: str) -> None:
    with _writing():
        folders.remove(_changeable(name))


def _oldest_format(dataset: Dataset) -> int:
    """The oldest format that holds the dataset, which is written so that earlier releases can open it."""
    if dataset.split is not None or dataset.sessions:
        return 3
    return 2 if dataset.places["x"].hasnans else 1


def _check_room(name: str) -> None:
    if not folders.has_room(folder := _root() / name):
        raise MobilityError(
            f"{folder / MANIFEST if folder.is_dir() else folder} is in the way, and this version of "
            "Mobility Lab did not write it. Choose another name, or move that file."
        )


def _root() -> Path:
    return workspace.home() / "datasets"


def _stored(name: str) -> Path:
    if name not in (names := dataset_names()):
        raise MobilityError(f"There is no dataset named {name!r}. Choose from: {', '.join(names)}.")
    return _root() / name


def _changeable(name: str) -> Path:
    if name == DEMO:
        raise MobilityError(f"{DEMO!r} is built in, and cannot be renamed or deleted.")
    _refuse_newer(name)
    return _stored(name)


def _manifest(name: str) -> dict[str, Any]:
    manifest = json.loads((_stored(name) / MANIFEST).read_bytes())
    workspace.require_version(f"The dataset {name!r}", manifest["format"], FORMAT)
    return manifest


def _refuse_newer(name: str) -> None:
    """Raise if a later release wrote the dataset. A damaged one passes, so that it can be replaced."""
    with suppress(ValueError, KeyError, TypeError):
        _manifest(name)


def _info(name: str, manifest: dict[str, Any]) -> DatasetInfo:
    info = DatasetInfo(**{**manifest["info"], "name": name, "notes": tuple(manifest["info"]["notes"])})
    info.clock.local(0)  # fails here, and not later, on a zone that does not exist
    return info


def _counts(dataset: Dataset) -> dict[str, int]:
    return {
        "visits": len(dataset),
        "users": len(dataset.user_ids),
        "places": len(dataset.places),
        "start": int(dataset.time.min()),
        "end": int(dataset.time.max()),
    }


def _write_tables(dataset: Dataset, folder: Path, attachments: Mapping[str, bytes]) -> None:
    tables = {
        "visits": pa.table(dataset.visit_columns()),
        "users": pa.table({"id": pa.array(dataset.user_ids, pa.string())}),
        "places": pa.Table.from_pandas(dataset.places, preserve_index=False).replace_schema_metadata(),
    }
    for file, table in tables.items():
        pq.write_table(table, folder / f"{file}.parquet", write_page_checksum=True)
    for file, content in attachments.items():
        (folder / file).write_bytes(content)


def _load(name: str) -> Dataset:
    with _reading(name):
        manifest = _manifest(name)

        def read(file: str) -> pa.Table:
            path = _root() / name / manifest["tables"] / f"{file}.parquet"
            with pq.ParquetFile(path, page_checksum_verification=True) as parquet:
                if parquet.metadata.num_rows != manifest["counts"][file]:
                    raise ValueError(f"{path.name} has the wrong number of rows")
                return parquet.read()

        visits, users = read("visits"), np.asarray(read("users")["id"].to_pylist(), dtype=object)
        columns = {column: visits[column].to_numpy() for column in visits.column_names}
        session = columns.pop("session", None)
        return Dataset(
            info=_info(name, manifest),
            user_ids=users,
            places=read("places").to_pandas(),
            backdrop=tuple(manifest["backdrop"]),
            cohort=tuple(manifest.get("cohort", ())),
            sessions=None if session is None else Sessions.of(columns["user"], columns["time"], session),
            **columns,
        )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise MobilityError(
            f"The dataset {name!r} is damaged ({str(error).strip()[:120]}). Import it again and replace it, "
            "or delete it on the Data page. Other datasets are not affected."
        ) from error


@contextmanager
def _writing() -> Iterator[None]:
    try:
        with workspace.locked(workspace.folder("datasets") / ".lock"):
            yield
    except OSError as error:
        raise workspace.write_error(_root(), error) from error
