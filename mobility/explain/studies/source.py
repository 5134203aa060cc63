"""Finding the dataset that a saved case came from. It is found by its places, since names can change."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.datasets.model import Dataset
from mobility.explain.scene import Scene

Mark = tuple[float, float] | str  # what a place is known by: its position, or without one its id


class Source(NamedTuple):
    dataset: str  # its name today
    user: str


def source_of(scene: Scene) -> Source:
    """The dataset that holds the case's places and its user's visits. Raises `MobilityError` with why not."""
    holding = [name for name, _ in datasets_holding(scene)]
    for name in holding:
        if len(users := _users_matching(scene, store.load_dataset(name))) == 1:
            return Source(name, users[0])
    if holding:
        raise MobilityError(
            f"The dataset {holding[0]!r} has this case's places, but no single user with its visits. "
            "Import the data as it was when the case was saved."
        )
    reused = scene.dataset.name in store.dataset_names()
    raise MobilityError(
        f"No dataset here holds this case. It came from one named {scene.dataset.name!r}"
        f"{', and the dataset that has that name here is other data' if reused else ''}. "
        "Import that data on the Data page, under any name."
    )


def named_as_today(scene: Scene) -> Scene:
    """The scene under the name that its dataset has here now. One from somebody else keeps its own."""
    if scene.lettered:
        return scene
    name = scene.dataset.name
    if found := next(datasets_holding(scene), None):
        name = found[0]
    elif name in store.dataset_names():
        name = f"{name} (earlier data)"
    return scene if name == scene.dataset.name else replace(scene, dataset=replace(scene.dataset, name=name))


def datasets_holding(scene: Scene) -> Iterator[tuple[str, str]]:
    """The name and fingerprint of each dataset that has all of a case's places, under the same numbers."""
    points = _points(scene)
    names = set(store.dataset_names()) - (set() if scene.dataset.synthetic else {store.DEMO})
    for name in sorted(names, key=lambda name: (name != scene.dataset.name, name)):
        with suppress(MobilityError):
            summary = store.dataset_summary(name)
            in_range = 0 <= min(points) <= max(points) < summary.places
            if in_range and summary.info.timezone == scene.dataset.timezone:
                fingerprint, places = _places(workspace.home(), name, store.dataset_stamp(name))
                if all(places[number] == point for number, point in points.items()):
                    yield name, fingerprint


def same_source(first: Scene, second: Scene) -> bool:
    """Whether two cases are from one dataset, which they are if they agree on every place that they share."""
    ours, theirs = _points(first), _points(second)
    shared = ours.keys() & theirs.keys()
    alike = (first.dataset.timezone, first.dataset.kind) == (second.dataset.timezone, second.dataset.kind)
    return alike and bool(shared) and all(ours[place] == theirs[place] for place in shared)


def places_fingerprint(scene: Scene) -> str:
    """A hash of a case's places, which stands in for the fingerprint of a dataset that is not here."""
    return hashlib.sha256(repr(sorted(_points(scene).items())).encode()).hexdigest()[:20]


def _points(scene: Scene) -> dict[int, Mark]:
    sample: dict[int, Mark] = {point.place: (point.x, point.y) for point in scene.city}
    return sample | {number: _mark(place.id, place.x, place.y) for number, place in scene.places.items()}


def _mark(place_id: str, x: float, y: float) -> Mark:
    return place_id if math.isnan(x) else (x, y)


def _users_matching(scene: Scene, dataset: Dataset) -> list[str]:
    """The users whose visits are the case's. The one with the case's own id is tried first."""
    past = dataset.known <= scene.time

    def matches(user: int) -> bool:
        places = dataset.place[past & (dataset.user == user)]
        if tuple(places[-len(scene.path) :]) != scene.path:
            return False
        now = dataset.place[(dataset.user == user) & (dataset.time == scene.time)]
        counted = all((places == place).sum() == scene.places[place].visits for place in scene.own)
        return counted and (scene.truth is None or scene.truth in now)

    if not scene.lettered and matches(dataset.user_numbers.get(scene.user, -1)):
        return [scene.user]
    clue = past & (dataset.place == scene.path[-1]) if scene.truth is None else dataset.time == scene.time
    return [str(dataset.user_ids[user]) for user in np.unique(dataset.user[clue]) if matches(user)]


@lru_cache(32)
def _places(home: Path, name: str, stamp: str) -> tuple[str, list[Mark]]:
    dataset = store.load_dataset(name)
    return dataset.fingerprint, list(starmap(_mark, dataset.places[["id", "x", "y"]].itertuples(index=False)))
