"""A scene is one case with everything that is shown of it, so that it can be drawn without its dataset."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from mobility.core.arrays import commonest
from mobility.core.wording import counted, first_few
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.explain.finder import Finder, Target
from mobility.history.case import Case
from mobility.history.places import NO_REGION, describe
from mobility.history.settings import Settings
from mobility.methods.config import MethodConfig
from mobility.methods.registry import IMPORTED, METHODS
from mobility.tracing.events import Answered, Preferences, Sentence, Started, ToolCalled, say
from mobility.tracing.grounding import CheckedReason, checked_reasons
from mobility.tracing.steps import Step, steps_of
from mobility.tracing.trace import Trace
from mobility.tracing.verdicts import Verdict, verdict

CANDIDATES_DRAWN = 300
OWN_PLACES_DRAWN = 100
CITY_PLACES_DRAWN = 800
PATH_LENGTH = 6
AREAS_DRAWN = 1500
OUTLINE_TOLERANCE = {"earth": 0.0002, "plane": 0.02}  # about 20 m


@dataclass(frozen=True, kw_only=True)
class ShownPlace:
    """A place as a scene describes it. `x`, `y` and `km` are NaN where coordinates are unknown."""

    id: str
    label: str
    category: str
    area: str
    description: str
    x: float = math.nan  # in the dataset's own coordinates
    y: float = math.nan
    shape: bytes  # WKB for a cell or polygon
    km: float = math.nan  # from the user's last place
    visits: int  # by this user, before the target time
    region: str = ""

    @property
    def kind(self) -> str:
        """The place's category and area, or its description, without what its label already says."""
        parts = (self.description.rstrip("."),) if self.shape else (self.category, self.area)
        return " · ".join(part for part in parts if part and part not in self.label)

    @property
    def tip(self) -> str:
        """The place's tooltip on a map."""
        return " · ".join(part for part in (self.label, self.kind, counted(self.visits, "visit")) if part)


class MapPoint(NamedTuple):
    place: int
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Scene:
    """A case, one method's trace of it, and the places that they name."""

    dataset: DatasetInfo
    user: str
    time: int
    method: str
    model: str | None
    without: tuple[str, ...]
    trace: Trace
    truth: int | None
    strata: tuple[str, ...]
    places: dict[int, ShownPlace]
    own: tuple[int, ...]  # the user's most visited places
    path: tuple[int, ...]  # the latest places, oldest first
    city: tuple[MapPoint, ...]  # a sample of all places
    regions: dict[str, tuple[float, float, float, float]]  # the bounds of those that the trace names
    backdrop: tuple[dict[str, Any], ...]
    areas: tuple[bytes, ...] = ()  # WKB of the dataset's cells or polygons round the user
    settings: Settings | None = None  # None in a case that was saved before they were kept
    parameters: dict[str, Any] = field(default_factory=dict)
    lettered: bool = False  # `user` is the letter that an export put in place of the id
    fork: str = ""  # what a fork changed, such as "no Rerank at step 8"

    @cached_property
    def steps(self) -> list[Step]:
        return steps_of(self.trace)

    def checked(self, step: Step) -> CheckedReason | None:
        """A step's reason with its claims, if a model gave it."""
        return next((each for at, each in self._reasons.items() if self.trace.events[at] is step.event), None)

    @cached_property
    def _reasons(self) -> dict[int, CheckedReason]:
        return checked_reasons(self.trace)

    @cached_property
    def verdict(self) -> Verdict | None:
        return verdict(self.trace, self.truth) if self.truth is not None and self.trace.finished else None

    @property
    def unchecked(self) -> str:
        """A sentence about the data files that the method read, if it read any."""
        files = [name for answer in self.trace.all(Answered) for name in answer.outside_files]
        return f"It read files that may hold the future: {first_few(files)}." if files else ""

    @property
    def is_plug_in(self) -> bool:
        """Whether the method is a user's own, whose steps must not be credited to our rules."""
        return self.method not in (*METHODS, IMPORTED)

    @property
    def variant(self) -> str:
        """The method with what was changed in it, such as "tool4poi without rerank"."""
        without = f" without {', '.join(self.without)}" if self.without else ""
        changed = [f"at step {number}" for number, step in enumerate(self.steps, 1) if step.by == "user"]
        fork = self.fork or " and ".join(changed)  # releases before 0.3 saved no words for a fork
        return f"{self.method}{without} (forked: {fork})" if fork else f"{self.method}{without}"

    @property
    def decider(self) -> str:
        """The method and who ran it, such as "tool4poi without rerank, under rules"."""
        words = [self.variant]
        deciders = {step.by for step in self.steps if step.by}
        if self.trace.time_hidden:
            words.append("time hidden")
        if any(started.session_only for started in self.trace.all(Started)):
            words.append("session history")
        if self.is_plug_in:
            words.append("a plug-in")
        if self.model:
            words.append(f"with {self.model}")
        elif deciders and not self.is_plug_in:
            words.append("with a model and then under rules" if "model" in deciders else "under rules")
        return ", ".join(words)

    def name(self, place: int) -> str:
        return self.places[place].label

    def region_name(self, region: str) -> str:
        """A region's code, with the area in it that the user has visited most."""
        visits = Counter[str]()
        for number in self.own:
            place = self.places[number]
            if place.region == region and place.area:
                visits[place.area] += place.visits
        return " · ".join([region, *(area for area, _ in visits.most_common(1))])

    @property
    def last_reasoned_step(self) -> Step | None:
        """The last step for which a model gave a reason."""
        return next((step for step in reversed(self.steps) if step.by == "model" and step.reason), None)

    def handles(self, step: Step) -> dict[str, int]:
        """The places that a step's prompt calls P1, P2 and so on."""
        return {f"P{number}": place for number, place in enumerate(step.handles, 1) if place in self.places}

    def reason_in_words(self, step: Step) -> str:
        """A step's reason with names for P1, P2 and so on, and then its unsupported claims."""
        names = {handle: self.name(place) for handle, place in self.handles(step).items()}
        words = re.sub(r"\bP\d+\b", lambda handle: names.get(handle[0], handle[0]), step.reason)
        if (checked := self.checked(step)) and checked.unsupported:
            words += f" (Unsupported: {', '.join(dict.fromkeys(map(checked.words, checked.unsupported)))}.)"
        return words

    def say(self, sentence: Sentence) -> str:
        return say(sentence, self.name)


def build_scene(
    finder: Finder, target: Target, config: MethodConfig, trace: Trace, also: int | None = None
) -> Scene:
    """Gather all that is shown of a case. `also` is one more place to describe, such as a picked one."""
    dataset, query = finder.dataset, target.query
    case = Case(query, finder.timeline.before(query.time), config.settings)
    own = tuple(commonest(case.own.place)[0][:OWN_PLACES_DRAWN].tolist())
    path = tuple(case.recent.place[-PATH_LENGTH:].tolist())
    extra = (place for place in (target.truth, also) if place is not None)
    named = sorted({*own, *path, *extra, *_places_named(trace)})
    located = np.flatnonzero(~np.isnan(case.places.x))
    sample = located[:: math.ceil(len(located) / CITY_PLACES_DRAWN) or 1].tolist()
    every = finder.timeline.whole().places
    return Scene(
        dataset=dataset.info,
        user=query.user,
        time=query.time,
        method=config.name,
        model=trace.model or (config.model.name if config.model else None),
        without=tuple(sorted(config.without)),
        trace=trace,
        truth=target.truth,
        strata=finder.strata(target),
        places=_shown_places(finder, case, named),
        own=own,
        path=path,
        city=tuple(MapPoint(n, float(every.x[n]), float(every.y[n]), every.label(n)) for n in sample),
        regions=_regions_named(case, trace),
        backdrop=dataset.backdrop,
        areas=_area_outlines(dataset, case),
        settings=config.settings,
        parameters=config.written_parameters(),
    )


def _shown_places(finder: Finder, case: Case, numbers: list[int]) -> dict[int, ShownPlace]:
    every = finder.timeline.whole().places  # the truth may be a place that did not yet exist
    shapes, visits = finder.dataset.places["shape"].to_numpy(), Counter(case.own.place.tolist())
    distances = every.distance_km(case.last_place, np.array(numbers)).round(3).tolist()
    return {
        place: ShownPlace(
            id=every.ids[place],
            label=every.label(place),
            category=every.category_name(place),
            area=every.areas[place],
            description=describe(every, place),
            x=float(every.x[place]),
            y=float(every.y[place]),
            shape=shapes[place],
            km=km,
            visits=visits[place],
            region=case.regions.names[case.regions.of_place[place]] if place < len(case.places) else "",
        )
        for place, km in zip(numbers, distances, strict=True)
    }


def _places_named(trace: Trace) -> Iterator[int]:
    """Every place that a step draws, lists or mentions."""
    for step in steps_of(trace):
        yield from (step.candidates or ())[:CANDIDATES_DRAWN]
        words = (*step.text, *(label for chart in step.charts for label in chart.labels))
        yield from (word for word in words if isinstance(word, int))
        yield from step.handles
        if isinstance(step.event, ToolCalled):
            yield from step.event.named("place")
    for answer in trace.all(Answered):
        yield from answer.new_places or ()


def _regions_named(case: Case, trace: Trace) -> dict[str, tuple[float, float, float, float]]:
    named = {name for liked in trace.all(Preferences) for name in liked.regions}
    named.update(name for call in trace.all(ToolCalled) for name in call.named("region"))
    regions = case.regions
    rows = np.flatnonzero(np.isin(regions.names, list(named - {NO_REGION}))) if named else ()
    return {regions.names[row]: tuple(regions.bounds[row].round(6).tolist()) for row in rows}


def _area_outlines(dataset: Dataset, case: Case) -> tuple[bytes, ...]:
    """The outlines of the visited cells or polygons that are nearest to the last place."""
    if dataset.info.kind == "checkins":
        return ()
    distances = case.places.distance_km(case.last_place, np.arange(len(case.places)))
    shapes = dataset.places["shape"].to_numpy()[np.sort(np.argsort(distances, kind="stable")[:AREAS_DRAWN])]
    if dataset.info.kind == "cells":
        return tuple(shapes)
    return tuple(_simplified(shape, OUTLINE_TOLERANCE[dataset.info.surface]) for shape in shapes if shape)


@lru_cache(4 * AREAS_DRAWN)
def _simplified(shape: bytes, tolerance: float) -> bytes:
    import shapely

    return bytes(shapely.to_wkb(shapely.simplify(shapely.from_wkb(shape), tolerance)))
