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
from mobility.llm.messages import Reply, Request
from mobility.llm.model import Model

FORMAT = 1
_LOCK = threading.Lock()


def key_of(model: Model, request: Request) -> str:
    """The dialect is left out, so that a repeated run need not find it again by asking.

    A request that leaves sampling to the server adds nothing for it, as in every cache written so far.
    """
    messages = [(m.role, m.text, [(call.name, call.arguments) for call in m.calls]) for m in request.messages]
    asked = (base_url(model.endpoint), model.name, model.mode, model.effort, messages, request.tools)
    return hashlib.sha256(json.dumps((*asked, *model.sampling.items())).encode()).hexdigest()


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
