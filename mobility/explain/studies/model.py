"""Studies and collections, and their JSON. Users keep these files, so a new field needs a default."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.wording import one_line
from mobility.datasets.model import DatasetInfo
from mobility.explain.scene import AREAS_DRAWN, CANDIDATES_DRAWN, MapPoint, Scene, ShownPlace
from mobility.history.settings import Settings
from mobility.tracing import format_1
from mobility.tracing.events import Event
from mobility.tracing.trace import Trace

LONGEST_TITLE = 200
LONGEST_NOTES = 20_000
MOST_STUDIES = 500
FORMAT = 3  # the earlier ones lack only fields that have defaults, and the roles of format 1's events
LARGEST_FILE_MB = 200
MOST_STEPS = 300
WIDEST_PLANE_KM = 50_000
REMEDY = "Choose a JSON file that Mobility Lab exported, or export it again."


@dataclass(frozen=True)
class Study:
    scene: Scene
    title: str
    notes: str = ""

    @classmethod
    def of(cls, scene: Scene, title: str = "", notes: str = "") -> "Study":
        """A study with its title and notes checked, and a default title if it has none."""
        return cls(scene, checked_title(title or default_title(scene)), checked_notes(notes))


@dataclass(frozen=True)
class Collection:
    title: str
    studies: tuple[Study, ...]

    @classmethod
    def of(cls, what: "Study | Collection") -> "Collection":
        """A collection as it is, or a study as a collection of one."""
        return cls(what.title, (what,)) if isinstance(what, Study) else what


def default_title(scene: Scene) -> str:
    """The method and the time. That names neither the user nor the outcome, so it is safe to show."""
    return one_line(f"{scene.variant}, {scene.dataset.clock.label(scene.time)}", LONGEST_TITLE)


def checked_title(title: str) -> str:
    title = " ".join(title.split())
    if not 0 < len(title) <= LONGEST_TITLE:
        raise MobilityError(
            f"A title has 1 to {LONGEST_TITLE} characters, not {len(title):,}. Write another."
        )
    return title


def checked_notes(notes: str) -> str:
    if len(notes) > LONGEST_NOTES:
        raise MobilityError(
            f"Notes hold up to {LONGEST_NOTES:,} characters, not {len(notes):,}. Shorten them."
        )
    return notes.strip()


class Schema(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


class Versioned(Schema):
    version: int = Field(ge=1)

    @classmethod
    def read(cls, content: bytes | str, what: str, newest: int = FORMAT) -> Self:
        """Parse JSON, unless a newer release wrote it. The version is read first, as the rest may differ."""
        workspace.require_version(what, Versioned.model_validate_json(content).version, newest)
        return cls.model_validate_json(content)


class SceneSchema(Schema):
    """A `Scene` as it is stored. Everywhere in it, a place is a key of `places`."""

    dataset: DatasetInfo
    user: str
    time: int = Field(gt=-(2**32), lt=2**33)
    method: str
    model: str | None
    without: tuple[str, ...]
    truth: int | None
    strata: tuple[Literal["ih", "ooh", "fast", "hard", "stay", "move"], ...]
    events: tuple[Annotated[Event, Field(discriminator="type")], ...]
    places: dict[int, ShownPlace]
    own: tuple[int, ...]
    path: tuple[int, ...] = Field(min_length=1)
    city: tuple[MapPoint, ...]
    regions: dict[str, tuple[float, float, float, float]]
    backdrop: tuple[dict[str, Any], ...]
    areas: tuple[bytes, ...] = Field((), max_length=AREAS_DRAWN)
    settings: Settings | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)
    lettered: bool = False
    fork: str = ""

    @field_validator("events", mode="before")
    @classmethod
    def _with_roles(cls, events: Any) -> Any:
        return [format_1.upgraded(each) for each in events] if isinstance(events, list) else events

    @field_validator("places", mode="before")
    @classmethod
    def _without_nulls(cls, places: Any) -> Any:
        """JSON has null for unknown coordinates. Leaving it out gives their default, which is NaN."""
        for place in places.values() if isinstance(places, dict) else ():
            if isinstance(place, dict):
                has_position = place.get("x") is not None and place.get("y") is not None
                for name in ("x", "y", "km"):
                    if place.get(name) is None or not has_position:
                        place.pop(name, None)
        return places

    @classmethod
    def of(cls, scene: Scene) -> "SceneSchema":
        same = {name: getattr(scene, name) for name in cls.model_fields if name != "events"}
        return cls(events=scene.trace.events, **same)

    def scene(self) -> Scene:
        """The stored scene. Raises ValueError if its parts do not fit together."""
        scene = Scene(trace=Trace(self.events), **{name: value for name, value in self if name != "events"})
        _check(scene)
        return scene


class _Case(Schema):
    title: str
    notes: str = ""
    summary: dict[str, Any] = Field(default_factory=dict)  # for people and scripts; never read back
    scene: SceneSchema


class _Export(Versioned):
    format: Literal["mobility-lab-studies"]
    title: str
    cases: tuple[_Case, ...] = Field(min_length=1, max_length=MOST_STUDIES)


def collection_json(collection: Collection, about: Callable[[Scene], str]) -> bytes:
    """A collection as one file. `about` says where a case's data and decisions came from."""
    cases = tuple(
        _Case(
            title=it.title, notes=it.notes, summary=_summary(it.scene, about), scene=SceneSchema.of(it.scene)
        )
        for it in collection.studies
    )
    export = _Export(version=FORMAT, format="mobility-lab-studies", title=collection.title, cases=cases)
    return export.model_dump_json().encode()


def read_collection(content: bytes, name: str) -> Collection:
    """The collection in a file that `collection_json` wrote. `name` is the file's, for messages."""
    if len(content) > LARGEST_FILE_MB * 2**20:
        raise MobilityError(f"{name} is over {LARGEST_FILE_MB} MB. Export its cases as several collections.")
    with reading(name, REMEDY):
        # An editor may have saved it again, with a byte-order mark or as UTF-16.
        export = _Export.read(content.decode(json.detect_encoding(content)), name)
        studies = tuple(Study.of(case.scene.scene(), case.title, case.notes) for case in export.cases)
    return Collection(checked_title(export.title), studies)


def _summary(scene: Scene, about: Callable[[Scene], str]) -> dict[str, Any]:
    steps = [
        {"title": step.title, "candidates_before": step.before, "candidates_after": step.after}
        for step in scene.steps
    ]
    return {
        "about": about(scene),
        "time": scene.dataset.clock.iso(scene.time),
        "steps": steps,
        "ranking": [scene.places[place].id for place in scene.trace.ranking],
        "truth": None if scene.truth is None else scene.places[scene.truth].id,
        "verdict": scene.verdict and scene.verdict.sentence,
    }


@contextmanager
def reading(what: str, remedy: str) -> Iterator[None]:
    """Turn whatever is wrong with a file into one message."""
    try:
        yield
    except OSError as error:
        raise MobilityError(f"{what} cannot be read: {error.strerror}. {remedy}") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:80]
        problem = f"{where}: {first['msg']}".removeprefix(": ")[:200]
        raise MobilityError(f"{what} is damaged ({problem}). {remedy}") from error
    except UnicodeDecodeError as error:
        raise MobilityError(f"{what} is damaged (it is not Unicode text). {remedy}") from error
    except ValueError as error:
        raise MobilityError(f"{what} is damaged ({error}). {remedy}") from error


def _check(scene: Scene) -> None:
    try:
        ZoneInfo(scene.dataset.timezone)
    except (KeyError, ValueError, OSError):
        raise ValueError("its time zone is unknown") from None
    if not scene.trace.finished or not 0 < len(scene.steps) <= MOST_STEPS:
        raise ValueError(f"its trace does not end in 1 to {MOST_STEPS} steps")
    drawn = (place for step in scene.steps for place in (step.candidates or ())[:CANDIDATES_DRAWN])
    if missing := {*scene.own, *scene.path, scene.truth, *drawn} - {None, *scene.places}:
        raise ValueError(f"it refers to place {missing.pop()} and does not describe it")
    wide, high = (360, 90) if scene.dataset.surface == "earth" else (WIDEST_PLANE_KM, WIDEST_PLANE_KM)
    if any(abs(place.x) > wide or abs(place.y) > high for place in scene.places.values()):
        raise ValueError("a place lies off the map")
    if any(place.km < 0 or place.visits < 0 for place in scene.places.values()):
        raise ValueError("a place has a negative distance or count of visits")
