"""The place descriptions that models have written, kept in the workspace under the facts they describe."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mobility.core import workspace
from mobility.core.errors import MobilityError

FORMAT = 1


@dataclass(frozen=True)
class Written:
    entries: dict[str, tuple[str, str]]  # a key to (the sentence, the model that wrote it)
    digest: str | None = None


def key_of(facts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(facts).encode()).hexdigest()[:20]


def stored() -> Written:
    """Tools call this for every place that they describe, so the disk is looked at once a second."""
    return _stored(os.environ.get("MOBILITY_HOME"), int(time.monotonic()))


def update(added: dict[str, tuple[str, str]], removed: Iterable[str] = ()) -> None:
    from filelock import FileLock

    with FileLock(workspace.folder() / "descriptions.lock"):
        _forget_reads()
        entries = stored().entries | added
        for key in removed:
            entries.pop(key, None)
        content = {key: {"text": text, "model": model} for key, (text, model) in sorted(entries.items())}
        workspace.write_whole(_path(), json.dumps({"version": FORMAT, "descriptions": content}).encode())
        _forget_reads()


def _path() -> Path:
    return workspace.home() / "descriptions.json"


def _forget_reads() -> None:
    _stored.cache_clear()
    _read.cache_clear()


@lru_cache(1)
def _stored(home: str | None, second: int) -> Written:
    path = _path()
    return _read(path, path.stat().st_mtime_ns) if path.exists() else Written({})


@lru_cache(1)
def _read(path: Path, changed: int) -> Written:
    try:
        content = path.read_bytes()
        found = json.loads(content)
        workspace.require_version(str(path), found["version"], FORMAT)
        entries = {key: (each["text"], each["model"]) for key, each in found["descriptions"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MobilityError(
            f"{path} is damaged. Delete it to go back to template descriptions; "
            "`mobility describe` can then write them again from cached replies."
        ) from error
    return Written(entries, hashlib.sha256(content).hexdigest()[:12] if entries else None)
