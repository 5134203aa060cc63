"""Collections in the workspace: a folder each, with a file for each case, so that damage stays in one file.

A case's file has two lines of JSON. The first is all that a list needs; the second is the scene.
The workspace may hold the user's own files, so a file counts only if its name is one of our ids or it parses.
"""

import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.explain.scene import Scene
from mobility.explain.studies.model import (
    FORMAT,
    MOST_STUDIES,
    Collection,
    SceneSchema,
    Study,
    Versioned,
    checked_notes,
    checked_title,
    reading,
)

FIRST_COLLECTION = "My cases"
_CONTENTS = "collection.json"
_REMEDY = "Remove it, and save it again from Explore."
_ID = re.compile(r"[0-9a-f]{22}")


class EditConflictError(MobilityError):
    """An edit would overwrite what was saved meanwhile. `theirs` has that text, by field."""

    def __init__(self, theirs: dict[str, str]) -> None:
        super().__init__(
            f"Another tab changed this case's {' and '.join(theirs)} meanwhile, and nothing was saved. "
            "Take what you need from its text below, and save again to replace it."
        )
        self.theirs = theirs


class _Contents(Versioned):
    title: str
    order: list[str]


class _Heading(Versioned):
    title: str
    notes: str


@dataclass(frozen=True)
class ListedCase:
    """A case in a list. With a `problem`, it cannot be opened, but can be removed."""

    id: str
    title: str
    notes: str = ""
    problem: str = ""


@dataclass(frozen=True)
class CollectionStore:
    """A stored collection. Every method reads the disk afresh, since another tab may have changed it."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        try:
            return self._contents().title
        except MobilityError:
            return f"Unreadable collection {self.id[-6:]}"

    @property
    def problem(self) -> str:
        """What is wrong with the collection's own file. Its cases can be read all the same."""
        try:
            self._contents()
        except MobilityError as error:
            return str(error)
        return ""

    def entries(self) -> list[ListedCase]:
        return [self._entry(case) for case in self._order()]

    def study(self, case: str) -> Study:
        heading = self._heading(case)
        with reading(f"The case “{heading.title}”", _REMEDY):
            scene = _parsed(self._scene_line(case))
        return Study(scene, heading.title, heading.notes)

    def collection(self) -> Collection:
        return Collection(self.title, tuple(self.readable()))

    def readable(self) -> Iterator[Study]:
        """The cases in order, without any that cannot be read."""
        for case in self._order():
            with suppress(MobilityError):
                yield self.study(case)

    def unreadable(self) -> list[str]:
        """The number and title of each case that cannot be opened."""
        found = []
        for number, entry in enumerate(self.entries(), 1):
            try:
                self.study(entry.id)
            except MobilityError:
                found.append(f"{number}. {entry.title}")
        return found

    def add(self, study: Study) -> str:
        """Put a study last, unless it is here already with the same title and notes. Returns its id."""
        scene = _scene_json(study.scene)
        with self._changing() as contents:
            for entry in self.entries():
                same_words = (entry.title, entry.notes) == (study.title, study.notes)
                if same_words and self._scene_line(entry.id) == scene:
                    return entry.id
            if len(contents.order) >= MOST_STUDIES:
                raise MobilityError(f"A collection holds up to {MOST_STUDIES} cases. Start another.")
            contents.order.append(case := _new_id())
            self._write(case, study.title, study.notes, scene)
        return case

    def edit(self, case: str, edits: Mapping[str, tuple[str, str]]) -> None:
        """Change the "title" or the "notes". Each is given as the text that was seen, and the new text."""
        with _locked():
            heading = self._heading(case)  # refuses a file from a newer version
            now = {"title": heading.title, "notes": heading.notes}
            if theirs := {name: now[name] for name, edit in edits.items() if now[name] not in edit}:
                raise EditConflictError(theirs)
            now |= {name: new for name, (_, new) in edits.items()}
            self._write(case, now["title"], now["notes"], self._scene_line(case))

    def move(self, case: str, by: int) -> None:
        with self._changing() as contents:
            if case in (order := contents.order):
                at = order.index(case)
                order.insert(max(at + by, 0), order.pop(at))

    def remove(self, case: str) -> None:
        with _locked():
            if self._is_case(case):
                self._path(case).unlink(missing_ok=True)

    def rename(self, title: str) -> None:
        with self._changing() as contents:
            contents.title = checked_title(title)
            if contents.title in (other.title for other in collection_stores() if other != self):
                raise MobilityError(f"Another collection is named “{contents.title}”. Choose another name.")

    def delete(self) -> None:
        with _locked():
            if self._is_collection():
                for path in (*map(self._path, self._order()), self.folder / _CONTENTS):
                    path.unlink(missing_ok=True)
            with suppress(OSError):  # the user's own files keep it
                self.folder.rmdir()

    def _is_collection(self) -> bool:
        has_contents = os.path.isfile(self.folder / _CONTENTS)  # noqa: PTH113 (Path.is_file raises if barred)
        if _ID.fullmatch(self.id):
            return has_contents or bool(self._order())
        return has_contents and not self.problem

    def _is_case(self, case: str) -> bool:
        return bool(_ID.fullmatch(case)) or not self._entry(case).problem

    def _contents(self) -> _Contents:
        path = self.folder / _CONTENTS
        with reading(str(path), "Its cases are safe. Delete that file to get them back under a new name."):
            if not path.exists():
                return _Contents(version=FORMAT, title="Recovered cases", order=[])
            return _Contents.read(path.read_bytes(), str(path))

    def _order(self) -> list[str]:
        """The ids of the cases that have files. Any that the stored order omits come last, oldest first."""
        found = sorted(path.stem for path in self.folder.glob("*.jsonl") if self._is_case(path.stem))
        ordered = [] if self.problem else [case for case in self._contents().order if case in found]
        return list(dict.fromkeys(ordered + found))

    @contextmanager
    def _changing(self) -> Iterator[_Contents]:
        """Lock the collections, and store the title and order as the block leaves them."""
        with _locked():
            contents = self._contents()
            contents.order = self._order()
            yield contents
            workspace.write_whole(self.folder / _CONTENTS, contents.model_dump_json().encode())

    def _path(self, case: str) -> Path:
        return self.folder / f"{case}.jsonl"

    def _heading(self, case: str) -> _Heading:
        what = f"This case's file, {self._path(case)},"
        with reading(what, _REMEDY), self._path(case).open("rb") as file:
            return _Heading.read(file.readline(), what)

    def _scene_line(self, case: str) -> bytes:
        return self._path(case).read_bytes().partition(b"\n")[2]

    def _entry(self, case: str) -> ListedCase:
        try:
            heading = self._heading(case)
        except MobilityError as error:
            return ListedCase(case, "Unreadable case", problem=str(error))
        return ListedCase(case, heading.title, heading.notes)

    def _write(self, case: str, title: str, notes: str, scene: bytes) -> None:
        heading = _Heading(version=FORMAT, title=checked_title(title), notes=checked_notes(notes))
        workspace.write_whole(self._path(case), heading.model_dump_json().encode() + b"\n" + scene)


def collection_stores() -> list[CollectionStore]:
    """The stored collections, oldest first."""
    found = map(CollectionStore, sorted((workspace.home() / "studies").glob("*")))
    return [store for store in found if store._is_collection()]


def new_collection(collection: Collection) -> CollectionStore:
    """Store a collection beside those there are, whole or not at all. A title that is taken gets a number."""
    title = checked_title(collection.title)
    store = CollectionStore(workspace.folder("studies", _new_id()))
    try:
        with store._changing() as contents:
            taken = {other.title for other in collection_stores()}
            contents.title, number = title, 2
            while contents.title in taken:
                contents.title, number = f"{title[:190]} ({number})", number + 1
            for study in collection.studies:
                contents.order.append(case := _new_id())
                store._write(case, study.title, study.notes, _scene_json(study.scene))
    except BaseException:
        with suppress(MobilityError):
            store.delete()
        raise
    return store


def collection_titled(title: str) -> CollectionStore:
    """The collection with this title, which is started if there is none."""
    title = checked_title(title)
    for store in collection_stores():
        if store.title == title:
            return store
    return new_collection(Collection(title, ()))


@lru_cache(32)
def _parsed(line: bytes) -> Scene:
    """The scene in a file's line. It is cached, so that stepping through a case reads it once."""
    return SceneSchema.model_validate_json(line).scene()


def _scene_json(scene: Scene) -> bytes:
    if not scene.trace.finished:
        raise MobilityError("This case is still running. Save it once it has an answer.")
    return SceneSchema.of(scene).model_dump_json().encode()


def _new_id() -> str:
    return f"{time.time_ns():016x}{uuid.uuid4().hex[:6]}"


@contextmanager
def _locked() -> Iterator[None]:
    folder = workspace.folder("studies")
    try:
        with workspace.locked(folder / ".lock"):
            yield
    except OSError as error:
        raise workspace.write_error(folder, error) from error
