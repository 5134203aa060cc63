"""Whose answer about street tiles a saved case follows. The name that it gives its dataset shows nothing."""

from collections.abc import Callable, Iterable, Iterator

from mobility.explain.scene import Scene
from mobility.explain.studies.model import Study
from mobility.explain.studies.source import datasets_holding, places_fingerprint, same_source
from mobility.ui.street_map import MapSubject


def subject_of(scene: Scene, among: Callable[[], Iterable[Study]] = tuple) -> MapSubject:
    """That of a dataset here which holds all its places, else one given for its own places."""

    def kin() -> Iterator[str]:
        """The collection's other cases from the same data, so that a talk asks once."""
        return (places_fingerprint(other.scene) for other in among() if same_source(scene, other.scene))

    if scene.dataset.has_street_map and (found := next(datasets_holding(scene), None)):
        return MapSubject(scene.dataset, found[1])
    return MapSubject(scene.dataset, places_fingerprint(scene), kin)
