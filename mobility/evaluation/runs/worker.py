"""What runs in another process. It imports little, so that starting one worker never holds up the next."""

import os
import pickle
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any

from mobility.core.progress import silent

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
    from mobility.evaluation.runs.record import code_hash

    return code_hash()


@lru_cache(maxsize=2)
def _prepared(parcel: bytes) -> Callable[[list[int]], list[Any]]:
    return pickle.loads(parcel).prepare(silent)


def _end_with_parent(lifeline: Connection) -> None:
    """The parent holds the pipe's other end and never writes, so a read returns only when it is gone."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)
