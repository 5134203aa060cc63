"""The place descriptions that models have written, kept in the workspace under the facts they describe."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.datasets.model import Dataset, Description

FORMAT = 1


class PlaceFacts(NamedTuple):
    """All that a description rests on. A written one is stored under these, and lapses if they change."""

    name: str
    area: str
    category: str
    pois: str


def facts(place_id: str, name: str, area: str, category: str, pois: str) -> PlaceFacts:
    return PlaceFacts("" if name == place_id else name, area, category, pois)  # a cell's id would locate it


def key_of(known: PlaceFacts) -> str:
    return hashlib.sha256("\0".join(known).encode()).hexdigest()[:20]


def described(dataset: Dataset) -> Dataset:
    """The dataset with what has been written of its places, as that stands now."""
    if dataset.info.kind == "checkins" or not (entries := _read()):
        return dataset
    rows = dataset.places[["id", *PlaceFacts._fields]].to_numpy(object).tolist()
    found = {row[0]: entry for row in rows if (entry := entries.get(key_of(facts(*row))))}
    return replace(dataset, descriptions=found)


def stamp() -> tuple[int, int]:
    """A cheap token that changes whenever a description does, for keying caches."""
    status = _path().stat() if _path().exists() else None
    return (status.st_mtime_ns, status.st_size) if status else (0, 0)


def update(added: dict[str, Description], removed: Iterable[str] = ()) -> None:
    with workspace.locked(workspace.folder() / "descriptions.lock"):
        entries = _read() | added
        for key in removed:
            entries.pop(key, None)
        content = {key: entry._asdict() for key, entry in sorted(entries.items())}
        workspace.write_whole(_path(), json.dumps({"version": FORMAT, "descriptions": content}).encode())


def _path() -> Path:
    return workspace.home() / "descriptions.json"


def _read() -> dict[str, Description]:
    if not (path := _path()).exists():
        return {}
    try:
        found = json.loads(path.read_bytes())
        workspace.require_version(str(path), found["version"], FORMAT)
        return {key: Description(each["text"], each["model"]) for key, each in found["descriptions"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MobilityError(
            f"{path} is damaged. Delete it to go back to template descriptions; "
            "`mobility describe` can then write them again from cached replies."
        ) from error
