"""Cases as files for other people: paper figures, a self-contained page, and JSON."""

import re
from pathlib import Path

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.model import DatasetInfo
from mobility.explain.scene import Scene
from mobility.explain.studies.model import REMEDY, Collection, Study, collection_json, read_collection
from mobility.explain.studies.privacy import DoubtfulIds, Letters, shareable
from mobility.explain.studies.source import same_source
from mobility.figures.caption import disclosure
from mobility.figures.standalone import standalone_html

MEDIA_TYPES = {
    "pdf": "application/pdf",
    "svg": "image/svg+xml",
    "png": "image/png",
    "html": "text/html",
    "json": "application/json",
}
COLLECTION_FORMATS = ("html", "json")


def format_of(path: Path) -> str:
    if (suffix := path.suffix[1:].lower()) not in MEDIA_TYPES:
        endings = ", ".join(f".{each}" for each in MEDIA_TYPES)
        raise MobilityError(f"Cannot tell a format from the name {path.name!r}. End it in one of {endings}.")
    return suffix


def figure_format_of(path: Path) -> str:
    if (form := format_of(path)) in COLLECTION_FORMATS:
        raise MobilityError(f"A path is drawn as a figure. End {path.name!r} in .pdf, .svg or .png.")
    return form


def check_streets(form: str, dataset: DatasetInfo) -> None:
    if form in COLLECTION_FORMATS:
        raise MobilityError("Only a figure has street tiles. Export PDF, SVG or PNG, or go without streets.")
    if not dataset.has_street_map:
        raise MobilityError(f"{dataset.name} lies on no real map, so it has no streets. Go without them.")


def exported(
    what: Study | Collection,
    form: str,
    *,
    keep_user_id: bool = False,
    doubtful_ids: DoubtfulIds = "ask",
    letters: Letters | None = None,
    titled: bool = False,
    reason: bool = False,
    wide: bool = False,
    streets: bool = False,
) -> bytes:
    """The content of a file in one of the `MEDIA_TYPES`. A figure is of one case, or of `under_two_methods`.

    A case that is exported alone is given its collection's `letters`. `titled` heads a figure with its
    study's title, and the options after it are those of a `CaseFigure`.
    """
    collection = shareable(
        Collection.of(what), keep_user_id=keep_user_id, letters=letters, doubtful_ids=doubtful_ids
    )
    first, *others = scenes = [study.scene for study in collection.studies]
    if streets:
        check_streets(form, first.dataset)
    if not all(scene.trace.finished for scene in scenes):
        raise MobilityError("This case is still running. Export it once it has an answer.")
    if form == "json":
        return collection_json(collection, disclosure)
    if form == "html":
        return standalone_html(collection).encode()
    from mobility.figures.paper.case import CaseFigure

    if reason and not first.last_reasoned_step:
        raise MobilityError(f"No model gave a reason in this case. Export it without {option('reason')}.")
    title = collection.studies[0].title if titled else ""
    beside = others[0] if others else None
    return CaseFigure(first, title, reason=reason, beside=beside, wide=wide, streets=streets).file(form)


def under_two_methods(study: Study, other: Scene) -> Collection:
    """A study and another method's scene of the same case, as a collection to export together."""
    scene = study.scene
    same_case = (scene.user, scene.time, scene.truth) == (other.user, other.time, other.truth)
    if not same_case or not same_source(scene, other):
        raise MobilityError("The two methods were asked about different cases. Predict one case with both.")
    return Collection(study.title, (study, Study.of(other)))


def file_stem(what: Study | Collection) -> str:
    """A name for a download. It is never made from a title, since people write user ids in those."""
    if isinstance(what, Collection):
        return "case-studies"
    scene = what.scene
    return re.sub(r"[^a-z0-9]+", "-", f"{scene.method} {scene.dataset.clock.label(scene.time)}".lower())


def imported(content: bytes, name: str) -> Collection:
    """Read an exported JSON file. Each step is drawn once now, so that no flaw waits to appear in a talk."""
    collection = read_collection(content, name)
    for number, study in enumerate(collection.studies, 1):
        try:
            standalone_html(Collection.of(study))
        except Exception as error:  # the geometry library's errors share no narrower base with Python's
            problem = f"case {number} contradicts itself, and cannot be drawn"
            raise MobilityError(f"{name} is damaged ({problem}). {REMEDY}") from error
    return collection
