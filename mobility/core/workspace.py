"""Where the user's datasets, runs and studies are kept, and how files get there whole."""

import os
import stat
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from platformdirs import user_data_path

from mobility.core.errors import MobilityError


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
    """Write a file so that readers see the old content or the new, never a part.

    A link is followed, a file keeps its owner and mode, and a pipe or device is written into.
    """
    try:
        old = path.stat() if path.exists() else None
        if old and (stream := _own_output(old)):
            stream.flush()
            with open(stream.fileno(), "wb", closefd=False) as output:
                output.write(content)
        elif old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(content)
        else:
            write_together({path: content})
    except OSError as error:
        raise write_error(path, error) from error


def _own_output(found: os.stat_result) -> TextIO | None:
    """/dev/stdout may lead to a plain file, which also holds whatever else is printed."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with suppress(OSError, ValueError):  # it is closed
            if os.path.samestat(found, os.fstat(stream.fileno())):
                return stream
    return None


def write_together(files: Mapping[Path, bytes]) -> None:
    """Write several files, and replace none of them until all are on the disk."""
    with ExitStack() as stack:
        drafts = {}
        try:
            for path, content in files.items():
                drafts[path] = stack.enter_context(_draft_of(path, content))
            for path, draft in drafts.items():
                draft.replace(os.path.realpath(path))
        except OSError as error:
            raise write_error(path, error) from error


@contextmanager
def _draft_of(path: Path, content: bytes) -> Iterator[Path]:
    """A hidden file beside `path`, with the new content and the old file's owner and mode."""
    old = path.stat() if path.exists() else None
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise MobilityError(f"{path} is read-only, and was left as it is. Unlock it, or name another.")
    draft = Path(os.path.realpath(path)).with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        draft.write_bytes(content)
        if old and sys.platform != "win32":
            # Only root may give a file away, and some disks have no modes.
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):
                    os.chown(draft, *owner)
            with suppress(OSError):
                draft.chmod(stat.S_IMODE(old.st_mode))
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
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
