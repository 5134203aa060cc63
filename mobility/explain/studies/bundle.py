"""One case, or a whole collection, as a single JSON file that opens on any machine."""

from typing import Any, Literal

from pydantic import Field

from mobility.core.errors import MobilityError
from mobility.explain.studies.model import MOST_STUDIES, Collection, Study, checked_title
from mobility.explain.studies.schema import FORMAT, SceneSchema, Schema, Versioned, reading, require_readable

LARGEST_FILE_MB = 200
REMEDY = "Choose a JSON file that Mobility Lab exported, or export it again."


class _Case(Schema):
    title: str
    notes: str = ""
    summary: dict[str, Any] = Field(default_factory=dict)  # for people and scripts; never read back
    scene: SceneSchema


class _Bundle(Versioned):
    format: Literal["mobility-lab-studies"]
    title: str
    cases: tuple[_Case, ...] = Field(min_length=1, max_length=MOST_STUDIES)


def to_json(collection: Collection, about: list[str]) -> bytes:
    """A collection as a file. `about` says of each study where its data and decisions came from."""
    cases = tuple(
        _Case(
            title=study.title,
            notes=study.notes,
            summary=_summary(study, words),
            scene=SceneSchema.of(study.scene),
        )
        for study, words in zip(collection.studies, about, strict=True)
    )
    bundle = _Bundle(version=FORMAT, format="mobility-lab-studies", title=collection.title, cases=cases)
    return bundle.model_dump_json().encode()


def from_json(content: bytes, name: str) -> Collection:
    if len(content) > LARGEST_FILE_MB * 2**20:
        raise MobilityError(f"{name} is over {LARGEST_FILE_MB} MB. Export its cases as several collections.")
    from charset_normalizer import from_bytes

    with reading(name, REMEDY):
        # An editor may have saved it again, with a byte-order mark or as UTF-16.
        content = str(
            from_bytes(content, cp_isolation=["utf_8", "utf_16"], threshold=1).best() or ""
        ).encode()
        require_readable(name, content)
        bundle = _Bundle.model_validate_json(content)
        studies = tuple(Study.of(case.scene.scene(), case.title, case.notes) for case in bundle.cases)
    return Collection(checked_title(bundle.title), studies)


def _summary(study: Study, about: str) -> dict[str, Any]:
    scene = study.scene
    steps = [
        {"title": step.title, "candidates_before": step.before, "candidates_after": step.after}
        for step in scene.steps
    ]
    return {
        "about": about,
        "time": scene.dataset.clock.iso(scene.time),
        "steps": steps,
        "ranking": [scene.places[place].id for place in scene.trace.ranking],
        "truth": None if scene.truth is None else scene.places[scene.truth].id,
        "verdict": scene.verdict and scene.verdict.sentence,
    }
