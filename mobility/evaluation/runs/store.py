"""Runs on disk: one SQLite file each, so that damage to one run never reaches another."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import asdict, replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from mobility.core import workspace
from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.core.spelling import shell_command
from mobility.evaluation.analysis import impairment
from mobility.evaluation.analysis.metrics import depth_of
from mobility.evaluation.outcome_table import as_frame, column_batches, outcome_table, schema
from mobility.evaluation.outcomes import Outcome, model_use
from mobility.evaluation.runs.packing import PackedCase, unpacked
from mobility.evaluation.runs.record import IMPORTED, Record
from mobility.llm.prices import Prices
from mobility.tracing.trace import Trace

FORMAT = 2
SUFFIX = ".sqlite"
WORTH_COLUMNS = 5000  # cases


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


_COLUMNS = _listed(Outcome._fields)
_SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    CREATE TABLE run (name TEXT, record TEXT);
    CREATE TABLE lists (rows BLOB, place_ids BLOB);
    CREATE TABLE outcomes ({_COLUMNS.replace('"row"', '"row" INTEGER PRIMARY KEY')});
    CREATE INDEX to_retry ON outcomes (transient) WHERE transient;
    CREATE INDEX impaired ON outcomes (failed) WHERE {impairment.SQL};
    CREATE INDEX failed ON outcomes (failed) WHERE failed;
    CREATE TABLE traces ("row" INTEGER PRIMARY KEY, trace BLOB);
"""
# Format 1 had a column for each stage of the two agents. Its files are read through this.
_FORMAT_1_OUTCOMES = """(SELECT *, '' AS adapted, 0 AS hand_set, rank_retrieval AS cut_rank,
    0 AS output_tokens, 0 AS cached_tokens, 0 AS reasons, 0 AS unsupported_reasons,
    NULL AS own_visits, NULL AS truth_visits, NULL AS last_place, NULL AS gap, NULL AS moved_km,
    '' AS category, NULL AS closeness,
    coalesce(rank_statistics, rank_retrieval + 0 * rank_rerank) AS offered_rank,
    coalesce(rank_controller, rank_rerank) AS decided_rank,
    json_object('retrieval', rank_retrieval, 'rerank', rank_rerank, 'statistics', rank_statistics,
        'controller', rank_controller, 'calibration', rank_calibration) AS stages
    FROM outcomes)"""
_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")


class Header(NamedTuple):
    name: str
    record: Record
    done: int
    failed: int  # of those, the cases with no answer,
    impaired: int  # the cases that failed, fell back or had a prompt cut,
    to_retry: int  # and the cases lost to a passing fault


@cache
def _records() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def _format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _has_columns(db: sqlite3.Connection) -> bool:
    """Only a large run gets that table, and it is empty while the run's outcomes change."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'columns'").fetchall())


def _columns_copy(db: sqlite3.Connection) -> bytes | None:
    found = db.execute("SELECT parquet FROM columns").fetchall() if _has_columns(db) else []
    return found[0][0] if found else None


def _column(parquet: pq.ParquetFile, name: str) -> pa.ChunkedArray:
    return parquet.read([name], use_threads=False)[name]


def _with_model_use(db: sqlite3.Connection, row: Sequence[Any]) -> Outcome:
    """Format 1 kept these figures only in a case's trace."""
    if not (outcome := Outcome(*row)).model_calls:
        return outcome
    [(packed,)] = db.execute('SELECT trace FROM traces WHERE "row" = ?', (outcome.row,))
    return outcome._replace(**model_use(unpacked(packed))._asdict())


def run_files() -> list["RunFile"]:
    return [RunFile(path) for path in sorted((workspace.home() / "runs").glob(f"*{SUFFIX}"))]


class RunFile:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem

    @classmethod
    def of(cls, record: Record) -> "RunFile":
        return cls(workspace.home() / "runs" / f"{record.id}{SUFFIX}")

    def create(self, record: Record, rows: Ints, place_ids: Sequence[str]) -> None:
        """The file appears whole. It holds the place ids, so that it can be read without its dataset."""
        lists = (rows.astype("<i8").tobytes(), json.dumps(list(place_ids)).encode())
        with closing(sqlite3.connect(":memory:")) as draft:
            draft.executescript(_SCHEMA)
            draft.execute("INSERT INTO run VALUES ('', ?)", (_records().dump_json(record).decode(),))
            draft.execute("INSERT INTO lists VALUES (?, ?)", [zlib.compress(each, 1) for each in lists])
            draft.commit()
            workspace.write_whole(self.path, draft.serialize())

    def add(self, results: Sequence[PackedCase]) -> None:
        """All of these cases are stored, or none."""
        marks = ", ".join("?" * len(Outcome._fields))
        with self._open() as db:
            if _has_columns(db):
                db.execute("DELETE FROM columns")
            db.executemany(f"REPLACE INTO outcomes VALUES ({marks})", (each.outcome for each in results))
            traces = ((each.outcome.row, each.trace) for each in results)
            db.executemany("REPLACE INTO traces VALUES (?, ?)", traces)

    def copy_into_columns(self) -> None:
        """Keep a large run's outcomes as Parquet too, which is read ten times as fast. `add` drops it."""
        with self._open() as db:
            if db.execute("SELECT count(*) FROM outcomes").fetchone()[0] < WORTH_COLUMNS:
                return
            db.execute("CREATE TABLE IF NOT EXISTS columns (parquet BLOB)")
            if db.execute("SELECT 1 FROM columns").fetchall():
                return
            with pq.ParquetWriter(
                copy := pa.BufferOutputStream(), schema(), write_page_checksum=True
            ) as writer:
                for batch in column_batches(db.execute(f"SELECT {_COLUMNS} FROM outcomes")):
                    writer.write_batch(batch)
            db.execute("INSERT INTO columns VALUES (?)", (memoryview(copy.getvalue()),))

    def rename(self, name: str) -> None:
        with self._open() as db:
            db.execute("UPDATE run SET name = ?", (name,))

    def set_prices(self, prices: Prices | None) -> None:
        with self._open() as db:
            written = json.dumps(prices and asdict(prices))
            db.execute("UPDATE run SET record = json_set(record, '$.prices', json(?))", (written,))

    def delete(self) -> None:
        def refuse(label: str, done: int, total: int | None) -> None:
            raise MobilityError(f"The run {self.id} is still being evaluated. Stop it, then delete it.")

        with self.claimed(refuse):
            self.path.unlink(missing_ok=True)
            self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)

    def claimed(self, progress: Progress) -> AbstractContextManager[None]:
        """Be the run's only writer."""
        lock = workspace.folder("runs", ".locks") / self.id
        return workspace.locked(
            lock, lambda: progress("Waiting for the same run, started elsewhere", 0, None)
        )

    def header(self) -> Header:
        conditions = ("", "WHERE failed", f"WHERE {impairment.SQL}", "WHERE transient")
        counting = ", ".join(f"(SELECT count(*) FROM outcomes {condition})" for condition in conditions)
        with self._open() as db:
            [(name, written, *counts)] = db.execute(f"SELECT name, record, {counting} FROM run")
            record = _records().validate_json(written)
            if _format(db) == 1 and record.method == IMPORTED:  # that format did not note a file's depth
                packed = db.execute("SELECT trace FROM traces")
                lengths = [
                    len(json.loads(zlib.decompress(each))[-1].get("ranking", ())) for (each,) in packed
                ]
                record = replace(record, depth=depth_of(lengths))
            return Header(name, record, *counts)

    def rows(self) -> Ints:
        with self._open() as db:
            [(packed,)] = db.execute("SELECT rows FROM lists")
            return np.frombuffer(zlib.decompress(packed), "<i8")

    def place_ids(self) -> list[str]:
        with self._open() as db:
            [(packed,)] = db.execute("SELECT place_ids FROM lists")
            return json.loads(zlib.decompress(packed))

    def pending(self) -> Ints:
        """The cases with no answer yet, and those lost to a passing fault."""
        with self._open() as db:
            settled = [row for (row,) in db.execute('SELECT "row" FROM outcomes WHERE NOT transient')]
        return np.setdiff1d(self.rows(), np.array(settled, np.int64), assume_unique=True)

    def outcomes(self, names: Sequence[str] = Outcome._fields) -> pd.DataFrame:
        with self._open() as db:
            if _format(db) == 1:
                rows = db.execute(f"SELECT {_COLUMNS} FROM {_FORMAT_1_OUTCOMES}").fetchall()
                return outcome_table(
                    map(attrgetter(*names), (_with_model_use(db, row) for row in rows)), names
                )
            if copy := _columns_copy(db):
                parquet = pq.ParquetFile(pa.BufferReader(copy), page_checksum_verification=True)
                return as_frame(names, partial(_column, parquet))
            return outcome_table(db.execute(f'SELECT {_listed(names)} FROM outcomes ORDER BY "row"'), names)

    def traces(self, rows: Iterable[int]) -> dict[int, Trace]:
        """The traces of those of these cases that have been answered."""
        with self._open() as db:
            return {
                row: unpacked(packed)
                for row in map(int, rows)
                for (packed,) in db.execute('SELECT trace FROM traces WHERE "row" = ?', (row,))
            }

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            raise MobilityError(f"The run {self.id} has been deleted. `mobility runs` lists the others.")
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as db, db:
                workspace.require_version(f"The run {self.id}", _format(db), FORMAT)
                yield db
        except (sqlite3.Error, zlib.error, pa.ArrowException, OSError, ValueError, TypeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DISK_FAULTS):
                raise workspace.write_error(self.path, OSError(error)) from error
            raise MobilityError(
                f"The run {self.id} is damaged ({str(error).splitlines()[0][:80]}). Delete it, with "
                f"`{shell_command('runs', self.id, delete=True)}`, and evaluate again. "
                "Other runs are not affected."
            ) from error
