"""What runs in another process. It imports little, so that starting one worker never holds up the next."""

import hashlib
import os
import pickle
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

_parcel = b""  # a local worker's pickled task
_preparing = threading.Lock()


def begin(lifeline: Connection, parcel: bytes) -> None:
    global _parcel
    _parcel = parcel
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent, which then ends its workers
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def run_batch(rows: list[int]) -> list[Any]:
    return run_parcel(_parcel, rows)


def run_parcel(parcel: bytes, rows: list[int]) -> list[Any]:
    with _preparing:
        run = _prepared(parcel)
    return run(rows)


def source_hash() -> str:
    """Of the whole package, since any of it can differ between a client and a cluster."""
    root = Path(__file__).parents[2]
    files = sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py"))
    sources = ((root / name).read_bytes() for name in files if not name.startswith("_dashboard"))
    return hashlib.sha256(b"".join(sources).replace(b"\r\n", b"\n")).hexdigest()


@lru_cache(maxsize=2)
def _prepared(parcel: bytes) -> Callable[[list[int]], list[Any]]:
    return pickle.loads(parcel)


def _end_with_parent(lifeline: Connection) -> None:
    """The parent holds the pipe's other end and never writes, so a read returns only when it is gone."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
