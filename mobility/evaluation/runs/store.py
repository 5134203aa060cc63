"""Runs on disk: one SQLite file each, so that damage to one run never reaches another.

A file holds plain data: a record, each case's outcome, and each case's trace as compressed JSON.
"""

import json
import sqlite3
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mobility.core import workspace
from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.spelling import shell_command
from mobility.evaluation.outcomes import Answer, Outcome, judge, outcome_table
from mobility.evaluation.runs import upgrade
from mobility.evaluation.runs.record import Record
from mobility.evaluation.scoring import impairment
from mobility.history import Timeline
from mobility.methods.inputs import Inputs, merged
from mobility.tracing.trace import Trace

FORMAT = 3
SUFFIX = ".sqlite"
LONGEST_LIST = 1000  # of a step's candidates, only so many are stored
_COLUMNS = ", ".join(f'"{name}"' for name in Outcome._fields)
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
_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_BUSY")


class Header(NamedTuple):
    """What a list of runs needs of one, which is quick to read."""

    name: str
    record: Record
    done: int
    failed: int  # of those, the cases with no answer,
    impaired: int  # the cases that failed, fell back or had a prompt cut,
    to_retry: int  # and the cases lost to a passing fault


class Batch(NamedTuple):
    """Some answered cases, ready to store."""

    outcomes: list[Outcome]
    traces: list[bytes]
    inputs: Inputs = ()  # what a user's code had read by then
    outside_cases: tuple[int, int] = (0, 0)  # as in a `Record`

    @classmethod
    def of(cls, timeline: Timeline, answers: Sequence[Answer]) -> "Batch":
        """Judge some answers, and pack their traces."""
        outcomes = judge(timeline, answers)
        traces = [
            zlib.compress(answer.trace.shortened(LONGEST_LIST, outcome.truth).to_json(), 1)
            for answer, outcome in zip(answers, outcomes, strict=True)
        ]
        return cls(outcomes, traces)


def run_files() -> list["RunFile"]:
    return [RunFile(path) for path in sorted((workspace.home() / "runs").glob(f"*{SUFFIX}"))]


class RunFile:
    """One run's file. Each method opens it afresh, so any thread or process may use it."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.stem

    @classmethod
    def of(cls, record: Record) -> "RunFile":
        return cls(workspace.home() / "runs" / f"{record.id}{SUFFIX}")

    @classmethod
    def created(
        cls,
        record: Record,
        rows: Ints,
        place_ids: Sequence[str],
        batches: Iterable[Batch] = (),
        progress: Progress = silent,
    ) -> "RunFile":
        """A record's file. If there is none, it is written, and appears whole with these `batches` in it."""
        file = cls.of(record)
        with file.claimed(progress):
            if not file.path.exists():
                file._write(record, rows, place_ids, batches)
        return file

    def _write(self, record: Record, rows: Ints, place_ids: Sequence[str], batches: Iterable[Batch]) -> None:
        # The places' ids are stored too, so that the file can be read without its dataset.
        lists = (rows.astype("<i8").tobytes(), json.dumps(list(place_ids)).encode())
        draft = workspace.folder("runs") / f".{uuid.uuid4().hex}.part"
        try:
            with closing(sqlite3.connect(draft)) as db, db:
                db.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {_SCHEMA}")
                db.execute("INSERT INTO run VALUES ('', ?)", (_records().dump_json(record).decode(),))
                db.execute("INSERT INTO lists VALUES (?, ?)", [zlib.compress(each, 1) for each in lists])
                for batch in batches:
                    _insert(db, batch)
            draft.replace(self.path)
        except (sqlite3.Error, OSError) as error:
            raise workspace.write_error(self.path, OSError(error)) from error
        finally:
            draft.unlink(missing_ok=True)

    def add(self, batch: Batch) -> None:
        """Store a batch: all of its cases, or none."""
        with self._open() as db:
            _insert(db, batch)
            if batch.inputs:
                _update(db, inputs=merged(_stored_record(db).inputs, batch.inputs))
            if batch.outside_cases[0]:
                _update(db, outside_cases=max(_stored_record(db).outside_cases, batch.outside_cases))

    def rename(self, name: str) -> None:
        with self._open() as db:
            db.execute("UPDATE run SET name = ?", (name,))

    def update(self, **changes: Any) -> None:
        """Change fields of the record that are no part of the run's id."""
        with self._open() as db:
            _update(db, **changes)

    def delete(self) -> None:
        def refuse(label: str, done: int, total: int | None) -> None:
            raise MobilityError(f"The run {self.id} is still being evaluated. Stop it, then delete it.")

        with self.claimed(refuse):
            self.path.unlink(missing_ok=True)
            self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)

    def claimed(self, progress: Progress) -> AbstractContextManager[None]:
        """Wait to be the run's only writer, and stay so for a `with` block."""
        lock = workspace.folder("runs", ".locks") / self.id
        return workspace.locked(
            lock, lambda: progress("Waiting for the same run, started elsewhere", 0, None)
        )

    def header(self) -> Header:
        conditions = ("", "WHERE failed", f"WHERE {impairment.SQL}", "WHERE transient")
        counting = ", ".join(f"(SELECT count(*) FROM outcomes {condition})" for condition in conditions)
        with self._open() as db:
            [(name, *counts)] = db.execute(f"SELECT name, {counting} FROM run")
            record = _stored_record(db)
            if _format(db) < 3:
                record = upgrade.record(record, db, _format(db))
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

    def outcomes(self) -> pd.DataFrame:
        """A row for each case that is done. A column that an older file lacks holds its default."""
        with self._open() as db:
            if _format(db) == 1:
                return outcome_table(upgrade.format_1_outcomes(db, bool(_stored_record(db).model)))
            present = {column[1] for column in db.execute("PRAGMA table_info(outcomes)")}
            wanted = ", ".join(f'"{name}"' if name in present else f":{name}" for name in Outcome._fields)
            return outcome_table(
                db.execute(f'SELECT {wanted} FROM outcomes ORDER BY "row"', Outcome._field_defaults)
            )

    def traces(self, rows: Iterable[int], timeline: Timeline | None = None) -> dict[int, Trace]:
        """The traces of those of these cases that have been answered.

        Format 2 needs the `timeline` for the ends of its long lists of candidates. All else is there without.
        """
        with self._open() as db:
            read = upgrade.format_1_trace if _format(db) == 1 else Trace.from_json
            found = {}
            for row in map(int, rows):
                if stored := db.execute('SELECT trace FROM traces WHERE "row" = ?', (row,)).fetchone():
                    found[row] = read(zlib.decompress(stored[0]))
            if _format(db) == 2 and timeline:
                settings = _stored_record(db).settings
                for row, trace in found.items():
                    found[row] = upgrade.format_2_lists(trace, timeline, settings)
            return found

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            raise MobilityError(f"The run {self.id} has been deleted. `mobility runs` lists the others.")
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as db, db:
                workspace.require_version(f"The run {self.id}", _format(db), FORMAT)
                yield db
        except (sqlite3.Error, zlib.error, OSError, ValueError, TypeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DISK_FAULTS):
                raise workspace.write_error(self.path, OSError(error)) from error
            raise MobilityError(
                f"The run {self.id} is damaged ({str(error).splitlines()[0][:80]}). Delete it, with "
                f"`{shell_command('runs', self.id, delete=True)}`, and evaluate again. "
                "Other runs are not affected."
            ) from error


@cache
def _records() -> TypeAdapter[Record]:
    return TypeAdapter(Record)


def _format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _stored_record(db: sqlite3.Connection) -> Record:
    [(written,)] = db.execute("SELECT record FROM run")
    return _records().validate_json(written)


def _update(db: sqlite3.Connection, **changes: Any) -> None:
    """Write only these fields, so that an older file keeps its form and two writers undo nothing."""
    written = _records().dump_python(
        replace(_stored_record(db), **changes), mode="json", include=set(changes)
    )
    for name, value in written.items():
        db.execute("UPDATE run SET record = json_set(record, ?, json(?))", (f"$.{name}", json.dumps(value)))


def _insert(db: sqlite3.Connection, batch: Batch) -> None:
    marks = ", ".join("?" * len(Outcome._fields))
    db.executemany(f"REPLACE INTO outcomes ({_COLUMNS}) VALUES ({marks})", batch.outcomes)
    rows = (outcome.row for outcome in batch.outcomes)
    db.executemany("REPLACE INTO traces VALUES (?, ?)", zip(rows, batch.traces, strict=True))
