"""Cases as files for other people: paper figures, a self-contained page, and JSON."""

import re
from pathlib import Path
from typing import Any

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.datasets.model import DatasetInfo
from mobility.explain.scene import Scene
from mobility.explain.studies import bundle
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.privacy import DoubtfulIds, Letters, shareable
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


def export_scene(scene: Scene, path: Path | str, **options: Any) -> Path:
    """Write a case in the format that the path ends in. The options are those of `exported`."""
    path = Path(path).expanduser()
    content = exported(Study.of(scene), format_of(path), **options)
    workspace.write_whole(path, content)
    return path


def format_of(path: Path) -> str:
    if (suffix := path.suffix[1:].lower()) not in MEDIA_TYPES:
        endings = ", ".join(f".{each}" for each in MEDIA_TYPES)
        raise MobilityError(f"Cannot tell a format from the name {path.name!r}. End it in one of {endings}.")
    return suffix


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
    wide: bool = False,
    streets: bool = False,
) -> bytes:
    """A file's content. A whole collection takes one of `COLLECTION_FORMATS`.

    A case that is exported alone is given its collection's `letters`. `wide` and `streets` are for figures.
    """
    collection = shareable(
        Collection.of(what), keep_user_id=keep_user_id, letters=letters, doubtful_ids=doubtful_ids
    )
    scenes = [study.scene for study in collection.studies]
    if streets:
        check_streets(form, scenes[0].dataset)
    if not all(scene.trace.finished for scene in scenes):
        raise MobilityError("This case is still running. Export it once it has an answer.")
    if form == "json":
        return bundle.to_json(collection, [disclosure(scene) for scene in scenes])
    if form == "html":
        return standalone_html(collection).encode()
    from mobility.figures.paper import paper_figure

    return paper_figure(scenes[0], form, wide=wide, streets=streets)


def file_stem(what: Study | Collection) -> str:
    """A name for a download. It is never made from a title, since people write user ids in those."""
    if isinstance(what, Collection):
        return "case-studies"
    scene = what.scene
    return re.sub(r"[^a-z0-9]+", "-", f"{scene.method} {scene.dataset.clock.label(scene.time)}".lower())


def imported(content: bytes, name: str) -> Collection:
    """Read an exported JSON file. Each step is drawn once now, so that no flaw waits to appear in a talk."""
    collection = bundle.from_json(content, name)
    for number, study in enumerate(collection.studies, 1):
        try:
            standalone_html(Collection.of(study))
        except Exception as error:  # the geometry library's errors share no narrower base with Python's
            problem = f"case {number} contradicts itself, and cannot be drawn"
            raise MobilityError(f"{name} is damaged ({problem}). {bundle.REMEDY}") from error
    return collection
