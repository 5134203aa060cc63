"""What takes up the workspace's space, and freeing the parts that can be done without.

The workspace can be a project's folder, so only files with the names that we give are ever deleted.
"""

import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.table import Column, Table
from mobility.datasets.publishers import PUBLISHED

_HASHED = r"[0-9a-f]{12,}([-.].*)?"


@dataclass(frozen=True)
class Part:
    """A kind of thing in the workspace: whatever in `folders` has a name that fits `names`."""

    holds: str
    note: str  # what freeing it costs, or else where its things are deleted one by one
    folders: tuple[str, ...]
    names: str = ".*"
    can_be_freed: bool = False

    def paths(self) -> list[Path]:
        found = (path for folder in self.folders for path in (workspace.home() / folder).glob("*"))
        return [path for path in found if re.fullmatch(self.names, path.name)]

    def size(self) -> int:
        """Its size on disk, in bytes."""
        return sum(_size(path) for path in self.paths())


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names))


PARTS = {
    "datasets": Part("Imported datasets", "Delete one on the Data page.", ("datasets",)),
    "runs": Part("Evaluations", "Delete one with `mobility runs`, or on Compare.", ("runs", "experiments")),
    "studies": Part("Case studies", "Delete one on the Case studies page.", ("studies",)),
    "fits": Part(
        "Fitted models",
        "A method is fitted again when it is next used.",
        ("fits",),
        _HASHED,
        can_be_freed=True,
    ),
    "downloads": Part(
        "Publishers' files",
        "The datasets stay. Fetching one again downloads it again.",
        ("downloads",),
        _one_of(download.file for source in PUBLISHED.values() for download in source.downloads),
        can_be_freed=True,
    ),
    "replies": Part(
        "Models' cached replies",
        "Runs stay. Asking the same again calls the model, and may cost money.",
        (".",),
        r"replies\.sqlite(-wal|-shm)?",
        can_be_freed=True,
    ),
    "cache": Part(
        "Results kept to save time",
        "They are worked out again when they are next needed.",
        ("cache/difficulty", "cache/fingerprints"),
        r"[\w-]*[0-9a-f]{12,}([-.].*)?",
        can_be_freed=True,
    ),
    "traces": Part(
        "Explore's forks and models' answers",
        "Links to them stop working. Those saved as case studies stay.",
        ("traces",),
        _HASHED,
        can_be_freed=True,
    ),
}
FREEABLE = [name for name, part in PARTS.items() if part.can_be_freed]


def space_table() -> Table:
    rows = [(name, part.size() / 1e6, part.holds, part.note) for name, part in PARTS.items()]
    return Table(("Part", Column("MB", ",.1f"), "Holds", "Freeing it"), rows)


def free(names: Sequence[str]) -> int:
    """Delete some of `FREEABLE`, and return how many bytes that freed."""
    for name in names:
        if name not in FREEABLE:
            kept = f"{PARTS[name].note} " if name in PARTS else ""
            raise MobilityError(f"{name!r} cannot be freed. {kept}Choose from: {', '.join(FREEABLE)}.")
    paths = {path for name in names for path in PARTS[name].paths()}
    size = sum(map(_size, paths))
    for path in paths:
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise MobilityError(f"Could not delete {path}: {error.strerror}. Is it in use?") from error
    return size


def _size(path: Path) -> int:
    total = 0
    for file in (path, *path.rglob("*")):
        with suppress(OSError):  # it may go while it is being counted
            total += file.stat().st_size if file.is_file() else 0
    return total
