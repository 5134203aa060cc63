"""What a scene's map shows at one step, and its key. The dashboard and the exports all draw this."""

import cmath
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mobility.explain.scene import CANDIDATES_DRAWN, Scene
from mobility.figures.ground import (
    NO_MAP,
    Bounds,
    Ground,
    Point,
    Polyline,
    arc,
    bounds_of,
    degrees,
    ground_of,
    meridian_of,
    outlines,
)
from mobility.figures.markup import Html, tag
from mobility.tracing.events import Answered, Preferences, ToolCalled

TOP = 5
BADGE_PIXELS = 23  # the room that a numbered marker needs
_SHIFTS = (0j, *(cmath.rect(reach, turn * math.pi / 6) for reach in range(8, 64, 8) for turn in range(12)))
FAVOURITES_IN_VIEW = 15
SHARE_OF_A_HOME, LONGEST_COMMUTE_KM = 0.1, 50  # a place with this share of the visits is no far-off trip


@dataclass(frozen=True)
class Frame:
    """What the map shows at one step."""

    everywhere: bool  # every place is still a candidate
    candidates: tuple[int, ...]
    removed: tuple[int, ...]  # by this step
    top: tuple[int, ...]
    new_places: tuple[int, ...]
    shades: dict[int, float]  # each candidate's, from 0 for the weakest to 1 for the strongest
    shaded_by: str  # "score", or "rank" at a step that has no scores
    regions: list[Polyline]
    region_names: tuple[str, ...]
    handles: tuple[int, ...]  # the places that this step's prompt calls P1, P2 and so on
    truth: int | None
    miss: Polyline | None  # from the answer to the truth
    note: str  # says so where only some of the candidates are drawn
    view: Bounds  # the layout's, widened to hold the truth and the answer once the truth is shown

    @property
    def star_size(self) -> int:
        """The size of the truth's marker, in pixels."""
        return 62 if self.truth in self.top else 34


class SceneLayout:
    """A scene's geometry, worked out once for all of its steps. `at` lacks places with no coordinates."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        surface, places = scene.dataset.surface, scene.places
        located = {number: (it.x, it.y) for number, it in places.items() if not np.isnan(it.x)}
        self.meridian = meridian = meridian_of([places[it].x for it in (*scene.own, *scene.path)])
        points = degrees(surface, list(located.values()), meridian)
        self.at: dict[int, Point] = dict(zip(located, points, strict=True))
        shapes = outlines(surface, [place.shape for place in places.values()], meridian)
        self.rings = dict(zip(places, shapes, strict=True))
        self.city: Polyline = degrees(surface, [(point.x, point.y) for point in scene.city], meridian)
        self.view = bounds_of(self._usual_ground())
        moves = (move for move in pairwise(scene.path) if len(set(self.located(move))) == 2)
        self.arcs = [arc(self.at[start], self.at[end]) for start, end in moves]

    @property
    def areas(self) -> list[Polyline]:
        """The outlines of the dataset's own cells or polygons."""
        shapes = outlines(self.scene.dataset.surface, self.scene.areas, self.meridian)
        return [ring for shape in shapes for ring in shape]

    @property
    def is_blank(self) -> bool:
        return not (self.at or self.city)

    def ground_at(self, view: Bounds) -> Ground:
        """The backdrop for a view. A wider one has room for fewer names."""
        return ground_of(self.scene.dataset.surface, self.scene.backdrop, view)

    def located(self, places: Iterable[int | None]) -> list[int]:
        """Those of the places that have coordinates."""
        return [place for place in places if place in self.at]

    def own_radius(self, place: int) -> float:
        """The radius of one of the user's places, in pixels. It grows with their visits."""
        return round(min(3 + self.scene.places[place].visits ** 0.5, 11), 1)

    def frame(self, position: int, show_truth: bool) -> Frame:
        """What the map shows at a step. `position` counts from 0, and is -1 before the first step."""
        scene, steps = self.scene, self.scene.steps[: position + 1]
        now = steps[-1].candidates if steps else None
        before = steps[-2].candidates if len(steps) > 1 else None
        drawn, kept = (now or ())[:CANDIDATES_DRAWN], set(now or ())
        answer = scene.trace.first(Answered) if len(steps) == len(scene.steps) else None
        truth = scene.truth if show_truth else None
        miss = None
        if answer:
            ends = self.located((*answer.ranking[:1], truth))
            if len(set(ends)) == 2:  # the answer is wrong, and both places are on the map
                miss = [self.at[place] for place in ends]
        scores = steps[-1].scores if steps else {}
        regions = self._regions(position)
        weighed = len(set(scores.values())) > 1
        by_rank = {place: 1 / rank**0.5 for rank, place in enumerate(drawn, 1)}
        gone = (place for place in (before or ())[:CANDIDATES_DRAWN] if place not in kept)
        return Frame(
            everywhere=now is None,
            candidates=drawn,
            removed=tuple(place for place in gone if steps[-1].knows(place)),
            top=drawn[:TOP],
            new_places=(answer.new_places or ()) if answer else (),
            shades=_shades(drawn, scores if weighed else by_rank),
            shaded_by="score" if weighed else "rank",
            regions=degrees(scene.dataset.surface, list(regions.values()), self.meridian),
            region_names=tuple(map(scene.region_name, regions)),
            handles=steps[-1].handles if steps else (),
            truth=truth,
            miss=miss,
            note=self._note(steps[-1].after if steps else 0, now, truth),
            view=self._view_with(*scene.trace.ranking[:1], truth) if truth is not None else self.view,
        )

    def _note(self, total: int, candidates: tuple[int, ...] | None, truth: int | None) -> str:
        """What the map leaves out of a step's `total` candidates, which are None while every place is one."""
        if self.is_blank:
            return NO_MAP
        drawn, notes = (candidates or ())[:CANDIDATES_DRAWN], []
        shown = len(self.city) if candidates is None else len(self.located(drawn))
        if shown < total:
            notes.append(f"The map draws {shown:,} of the {total:,} candidates.")
        if nowhere := len(drawn) - len(self.located(drawn)):
            notes.append(f"{nowhere:,} {'has' if nowhere == 1 else 'have'} no coordinates.")
        for words, place in (("last place", self.scene.path[-1]), ("truth", truth)):
            if place is not None and place not in self.at:
                notes.append(f"The {words} has no coordinates.")
        return " ".join(notes)

    def _regions(self, position: int) -> dict[str, Polyline]:
        """The regions that this step is about."""
        event = self.scene.steps[position].event if position >= 0 else None
        names = event.regions if isinstance(event, Preferences) else ()
        if isinstance(event, ToolCalled):
            names = tuple(event.named("region"))
        boxes = {name: self.scene.regions[name] for name in names if name in self.scene.regions}
        return {name: [(w, s), (e, s), (e, n), (w, n), (w, s)] for name, (w, s, e, n) in boxes.items()}

    def _usual_ground(self) -> Polyline:
        """The points that the camera frames: the user's usual places, without far-off trips.

        Neither the trace nor the truth bears on them, so the camera holds still and gives nothing away.
        """
        scene = self.scene
        usual, path = self.located(scene.own)[:FAVOURITES_IN_VIEW], self.located(scene.path)
        if scene.path[-1] not in self.at:  # there is nothing to measure a trip from
            return [self.at[place] for place in (*usual, *path)] or self.city
        usual.sort(key=lambda place: scene.places[place].km)
        reach = max(3 * scene.places[usual[len(usual) // 2]].km, 8.0) if usual else 0
        often = sum(scene.places[place].visits for place in scene.own) * SHARE_OF_A_HOME
        homes = (scene.places[place].km for place in usual if scene.places[place].visits >= often)
        reach = max([reach, *(km for km in homes if km <= LONGEST_COMMUTE_KM)])
        near = [place for place in (*usual, *path) if scene.places[place].km <= reach]
        return [self.at[place] for place in (*near, scene.path[-1])]

    def _view_with(self, *places: int) -> Bounds:
        """The usual view, widened if any of these places lies outside it."""
        west, south, east, north = bounds_of(usual := self._usual_ground(), margin=0.06)
        points = [self.at[place] for place in self.located(places)]
        inside = all(west <= x <= east and south <= y <= north for x, y in points)
        return self.view if inside else bounds_of([*usual, *points])


def badge_shifts(frame: Frame, pixels: Mapping[int, complex]) -> dict[int, complex]:
    """How far each of the top five's numbers steps aside, so that it covers no better one, nor the truth.

    `pixels` has the position of each place that can be drawn.
    """
    taken: list[tuple[complex, float]] = []  # centres, and the room that each needs
    if frame.truth is not None and frame.truth in pixels:
        taken.append((pixels[frame.truth], frame.star_size / 2 + BADGE_PIXELS / 3))
    shifts = {}
    for place in (place for place in frame.top if place in pixels):
        at = pixels[place]
        free = [it for it in _SHIFTS if all(abs(at + it - other) >= room for other, room in taken)]
        # The truth's own number stays on its star, which is then large enough to show round it.
        shifts[place] = 0j if place == frame.truth or not free else free[0]
        taken.append((at + shifts[place], BADGE_PIXELS))
    return shifts


def _shades(places: tuple[int, ...], scores: dict[int, float]) -> dict[int, float]:
    """Each place's score, scaled from 0 to 1. A place too far down to have one gets 0."""
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return {place: (scores.get(place, low) - low) / (high - low) if high > low else 1.0 for place in places}


def legend(frame: Frame) -> Html:
    """The key to the symbols that a frame uses."""
    entries = (
        ("candidate", "Candidate", not frame.candidates),
        ("shaded", f"Candidate, by {frame.shaded_by}", frame.candidates),
        ("top", "Top five", frame.top),
        ("removed", "Removed here", frame.removed),
        ("own", "User's places", True),
        ("last", "Last seen", True),
        ("path", "Recent path", True),
        ("region", "Region", frame.regions),
        ("new", "New place", frame.new_places),
        ("truth", "Truth", frame.truth is not None),
        ("miss", "Error", frame.miss),
    )
    keys = (tag("span", "", tag("i", f"key {kind}"), words) for kind, words, shown in entries if shown)
    return tag("div", "legend", keys, tag("span", "soft", frame.note) if frame.note else None)
