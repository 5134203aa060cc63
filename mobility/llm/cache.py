"""Replies on disk, by endpoint and request. A request is kept only as a hash."""

import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.llm.addresses import base_url
from mobility.llm.messages import ClientRequest, Reply, Request
from mobility.llm.model import Model

FORMAT = 1
_LOCK = threading.Lock()


def key_of(model: Model, request: Request | ClientRequest) -> str:
    """A request's key. The length limit that we add is left out, and so is the dialect.

    A setting at its default adds nothing, as in every cache written so far.
    """
    asked: list[object]
    if isinstance(request, ClientRequest):
        asked = [base_url(model.endpoint), request.path, request.body]
    else:
        messages = [(m.role, m.text, [(c.name, c.arguments) for c in m.calls]) for m in request.messages]
        asked = [base_url(model.endpoint), model.name, model.mode, model.effort, messages, request.tools]
        asked += [*model.sampling.items(), *sorted((model.extra_body or {}).items())]
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()


def find(key: str) -> Reply | None:
    with _database() as database:
        row = database.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
    try:
        return _codec().validate_json(row[0]) if row else None
    except ValidationError:
        return None  # it is asked for again and overwritten


def keep(key: str, reply: Reply) -> None:
    with _database() as database:
        database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, _codec().dump_json(reply)))


def forget(keys: Iterable[str]) -> None:
    with _database() as database:
        database.executemany("DELETE FROM replies WHERE key = ?", zip(keys))


@cache
def _codec() -> TypeAdapter[Reply]:
    return TypeAdapter(Reply)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = workspace.home() / "replies.sqlite"
    try:
        with _LOCK:
            if not path.exists():  # the user may delete the cache at any time
                _open.cache_clear()
            yield _open(path)
    except sqlite3.Error as error:
        raise MobilityError(
            f"Could not use the reply cache, {path}: {error}. If the disk is full, free space. "
            "If the file is damaged, delete it: runs are stored elsewhere."
        ) from error


@lru_cache(1)
def _open(path: Path) -> sqlite3.Connection:
    workspace.folder()
    database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    workspace.require_version(str(path), database.execute("PRAGMA user_version").fetchone()[0], FORMAT)
    database.executescript(
        f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {FORMAT};"
        "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB NOT NULL);"
    )
    return database
