"""Whose answer about street tiles a saved case follows. The name that it gives its dataset shows nothing."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import streamlit as st

from mobility.core.arrays import Floats
from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.explain.scene import Scene
from mobility.explain.studies.demo import DemoCollection
from mobility.explain.studies.store import CollectionStore
from mobility.ui.street_map import Mapped


def mapped_case(scene: Scene, collection_store: CollectionStore | DemoCollection) -> Mapped:
    """That of a dataset here which holds all its places, else one given for its own places."""

    def kin() -> Iterator[str]:
        """The collection's other cases from the same data, so that a talk asks once."""
        for entry in collection_store.entries():
            with suppress(MobilityError):
                other = collection_store.study(entry.id).scene
                if _same_source(scene, other):
                    yield _own_fingerprint(other)

    if scene.dataset.has_street_map and (fingerprint := _dataset_holding(scene)):
        return Mapped(scene.dataset, fingerprint)
    return Mapped(scene.dataset, _own_fingerprint(scene), kin)


def _points(scene: Scene) -> dict[int, tuple[float, float]]:
    specks = {speck.place: (speck.x, speck.y) for speck in scene.city}
    return specks | {number: (place.x, place.y) for number, place in scene.places.items()}


def _own_fingerprint(scene: Scene) -> str:
    return hashlib.sha256(repr(sorted(_points(scene).items())).encode()).hexdigest()[:20]


def _same_source(first: Scene, second: Scene) -> bool:
    """A dataset numbers its places once, so its cases agree on every place that they share."""
    ours, theirs = _points(first), _points(second)
    shared = ours.keys() & theirs.keys()
    alike = replace(first.dataset, notes=()) == replace(second.dataset, notes=())  # exports drop the notes
    return alike and bool(shared) and all(ours[place] == theirs[place] for place in shared)


def _dataset_holding(scene: Scene) -> str | None:
    points = _points(scene)
    for name in sorted(set(store.dataset_names()) - {store.DEMO}, key=lambda n: (n != scene.dataset.name, n)):
        with suppress(MobilityError):
            summary = store.dataset_summary(name)
            in_range = 0 <= min(points) <= max(points) < summary.places
            if in_range and summary.info.timezone == scene.dataset.timezone:
                fingerprint, places = _places(name, store.dataset_stamp(name))
                if np.array_equal(places[list(points)], list(points.values())):
                    return fingerprint
    return None


@st.cache_resource(max_entries=32, show_spinner=False)
def _places(name: str, stamp: str) -> tuple[str, Floats]:
    dataset = store.load_dataset(name)
    return dataset.fingerprint, dataset.places[["x", "y"]].to_numpy()
