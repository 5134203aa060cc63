"""Where the user's datasets, runs and studies are kept, and how files get there whole."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

from mobility.errors import MobilityError


def home() -> Path:
    """The workspace folder: MOBILITY_HOME, or the platform's user data folder."""
    chosen = os.environ.get("MOBILITY_HOME")
    return Path(chosen).expanduser() if chosen else user_data_path("mobility-lab", appauthor=False)


def folder(*parts: str) -> Path:
    """A folder inside the workspace, made on first use. It holds movements, so only its owner may read it."""
    path = home().joinpath(*parts)
    try:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(path, error) from error
    return path


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that readers see the old content or the new, never a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise write_error(path, error) from error


@contextmanager
def locked(path: Path, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold a lock that the system frees if this process is killed. `waiting` may raise, to give up."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            waiting()
        except OSError as error:
            raise write_error(path, error) from error
    try:
        yield
    finally:
        lock.release()


def write_error(path: Path, error: OSError) -> MobilityError:
    return MobilityError(
        f"Could not write {path}: {error.strerror or error}. "
        "Check that the folder exists, is writable and has free space. Nothing stored earlier was changed."
    )


def require_version(what: str, found: int, newest: int) -> None:
    """Refuse something stored by a later release, which this one might misread or damage."""
    if found > newest:
        raise MobilityError(
            f"{what} was written by a newer Mobility Lab (format {found}; this one reads up to {newest}). "
            "Upgrade Mobility Lab to open it. It has not been changed."
        )
