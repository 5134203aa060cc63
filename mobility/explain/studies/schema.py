"""A scene as JSON. Users keep these for years, so a field may be added only with a default."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.datasets.model import DatasetInfo
from mobility.explain.scene import AREAS_DRAWN, CANDIDATES_DRAWN, MapPoint, Scene, ShownPlace
from mobility.history.settings import Settings
from mobility.tracing import format_1
from mobility.tracing.events import Event
from mobility.tracing.trace import Trace

FORMAT = 3  # the earlier ones lack only fields that have defaults, and the roles of format 1's events
MOST_STEPS = 300
WIDEST_PLANE_KM = 50_000


class Schema(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64")


class Versioned(Schema):
    version: int = Field(ge=1)


class PlaceSchema(Schema):
    id: str
    label: str
    category: str
    area: str
    description: str
    x: float | None  # these two and `km` are None where a place has no coordinates
    y: float | None
    shape: bytes
    km: float | None = Field(ge=0)
    visits: int = Field(ge=0)
    region: str = ""


class SceneSchema(Schema):
    """Everywhere in it, a place is a key of `places`."""

    dataset: DatasetInfo
    user: str
    time: int = Field(gt=-(2**32), lt=2**33)
    method: str
    model: str | None
    without: tuple[str, ...]
    truth: int | None
    strata: tuple[Literal["ih", "ooh", "fast", "hard", "stay", "move"], ...]
    events: tuple[Annotated[Event, Field(discriminator="type")], ...]
    places: dict[int, PlaceSchema]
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

    @classmethod
    def of(cls, scene: Scene) -> "SceneSchema":
        places = {
            number: PlaceSchema(**_with_unknown(asdict(place), None))
            for number, place in scene.places.items()
        }
        same = {name: getattr(scene, name) for name in cls.model_fields.keys() - {"events", "places"}}
        return cls(events=scene.trace.events, places=places, **same)

    def scene(self) -> Scene:
        """Raises ValueError if the parts do not fit together."""
        same = {name: value for name, value in self if name not in ("events", "places")}
        places = {
            number: ShownPlace(**_with_unknown(dict(place), math.nan))
            for number, place in self.places.items()
        }
        scene = Scene(trace=Trace(self.events), places=places, **same)
        _check(scene)
        return scene


def _with_unknown(place: dict[str, Any], unknown: float | None) -> dict[str, Any]:
    """A place with `unknown` for its missing coordinates: None in JSON, and NaN in a scene."""
    if place["x"] is None or place["y"] is None:
        place = place | {"x": None, "y": None}
    return place | {it: unknown for it in ("x", "y", "km") if place[it] is None or math.isnan(place[it])}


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
    except ValueError as error:
        raise MobilityError(f"{what} is damaged ({error}). {remedy}") from error


def require_readable(what: str, content: bytes) -> None:
    """Refuse a file from a newer release. Only its version is read, since all else may differ."""
    workspace.require_version(what, Versioned.model_validate_json(content).version, FORMAT)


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
