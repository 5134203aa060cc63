"""What in a dataset's folder is ours, and may be removed.

The workspace can be a project folder, so `datasets/NAME` may also hold the user's own files.
"""

import json
import re
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mobility.core import workspace

MANIFEST = "dataset.json"
REPORT_FILE = "import.json"
SET_ASIDE_FILE = "set-aside.csv"
VISIT_COLUMNS = ["user", "place", "time", "known"]
_FILES = ("users.parquet", "places.parquet", REPORT_FILE, SET_ASIDE_FILE, "visits.parquet")
_TABLES = re.compile(r"tables-[0-9a-f]{32}")
_SHORT_TABLES = re.compile(r"[0-9a-f]{12}")  # 0.1.0's names, which a user's 202403051200 also fits


def holds_dataset(folder: Path) -> bool:
    """Whether a folder has our dataset, even a damaged one. Other programs write `dataset.json` too."""
    try:
        return (folder / MANIFEST).is_file() and (
            any(_TABLES.fullmatch(path.name) for path in folder.iterdir())
            or {"format", "tables", "counts"} <= _manifest(folder).keys()
            or bool(_table_folders(folder))
        )
    except OSError:
        return False


def has_room(folder: Path) -> bool:
    """Whether a dataset can be put here without overwriting anything but a dataset."""
    manifest = folder / MANIFEST
    taken = folder.is_file() or manifest.exists() or manifest.is_symlink()
    return not taken or holds_dataset(folder)


def install(folder: Path, fill: Callable[[Path], dict[str, Any]]) -> None:
    """Have `fill` write tables and give their manifest, and then swap that in."""
    tables, existed = folder / f"tables-{uuid.uuid4().hex}", folder.exists()
    earlier = _table_folders(folder) if existed else []
    try:
        tables.mkdir(parents=True)
        manifest = fill(tables) | {"tables": tables.name}
        workspace.write_whole(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
    finally:  # an interrupt can come on either side of the swap, and only the disk knows which
        _remove_tables(earlier if _manifest(folder).get("tables") == tables.name else [tables])
        if not existed:
            _remove_if_empty(folder)


def move(folder: Path, target: Path) -> None:
    """Move a dataset, and leave the user's files where they are."""
    alone = set(folder.iterdir()) == {folder / MANIFEST, *_table_folders(folder)}
    if target.samefile(folder) if target.exists() else alone:
        folder.rename(target)
        return
    manifest = _manifest(folder)

    def copy(tables: Path) -> dict[str, Any]:
        for path in (folder / str(manifest.get("tables")) / file for file in _FILES):
            if path.is_file():
                (tables / path.name).write_bytes(path.read_bytes())
        return manifest

    install(target, copy)
    remove(folder)


def remove(folder: Path) -> None:
    tables = _table_folders(folder)
    (folder / MANIFEST).unlink()
    _remove_tables(tables)
    _remove_if_empty(folder)


def _manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest, or an empty one if it is missing or damaged."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _table_folders(folder: Path) -> list[Path]:
    """Our folders of tables: the current one, and any that a killed save left."""
    current = _manifest(folder).get("tables")
    return [
        path
        for path in folder.iterdir()
        if not path.is_symlink()
        and (
            _TABLES.fullmatch(path.name)
            or (_SHORT_TABLES.fullmatch(path.name) and (path.name == current or _has_our_visits(path)))
        )
    ]


def _has_our_visits(tables: Path) -> bool:
    try:
        return pq.read_schema(tables / "visits.parquet").names == VISIT_COLUMNS
    except (OSError, pa.ArrowException):
        return False


def _remove_tables(folders: Iterable[Path]) -> None:
    for tables in folders:
        for file in _FILES:
            with suppress(OSError):  # on Windows a reader may hold it; the next save tries again
                (tables / file).unlink()
        _remove_if_empty(tables)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
