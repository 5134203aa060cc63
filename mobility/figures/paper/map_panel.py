"""The figure's map: the whole case at once, with a scale bar and a legend."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import FancyArrowPatch, PathPatch
from matplotlib.path import Path

from mobility.core.arrays import Floats
from mobility.core.geography import KM_PER_DEGREE
from mobility.figures import palette
from mobility.figures.frame import SceneLayout
from mobility.figures.ground import (
    NO_MAP,
    Bounds,
    Point,
    Polyline,
    Projection,
    bounds_of,
    ground_of,
    outlines,
)
from mobility.figures.paper.sheet import INK, LINE, MARKS, SMALL, SOFT, Sheet
from mobility.figures.paper.streets import TileServer

GROUND = palette.GROUND["light"] | {"land": "#faf9f6"}
BADGE_ROOM = 9.2
NARROWEST_VIEW_KM = 0.06
AREAS: dict[str, dict[str, Any]] = {
    "area": {"facecolor": "#ebe8e1", "edgecolor": "#cfcbc2", "lw": 0.3},
    "own": {"facecolor": "none", "edgecolor": "#74797f", "lw": 0.5},
    "removed": {"facecolor": "#f1ede8", "edgecolor": "#a39585", "lw": 0.35},
    "candidate": {"facecolor": "#bdd6ef", "edgecolor": palette.CANDIDATE, "lw": 0.4},
}
LINES: dict[str, dict[str, Any]] = {
    "region": {"color": "#c78a00", "lw": 0.7, "linestyle": (0, (4, 2))},
    "path": {"color": "#00795a", "lw": 0.8},
    "error": {"color": palette.TRUTH, "lw": 1.1, "linestyle": (0, (1, 1.2))},
}
NAMES = {
    "top": "Top five",
    "truth": "Truth",
    "last": "Last seen",
    "rival": "Second method's answer",
    "candidate": "Candidate",
    "removed": "Removed",
    "own": "User's place",
    "city": "Other places (sample)",
    "area": "Other areas",
    "path": "Recent path",
    "error": "Error",
    "region": "Region",
}


class MapPanel:
    def __init__(
        self, sheet: Sheet, layout: SceneLayout, corner: Point, size: Point, rival: Point | None = None
    ) -> None:
        """`corner` and `size` are on the sheet. `rival` is where a second method's answer lies."""
        (x, y), (width, height), self._rival = corner, size, rival
        self._sheet, self._layout, self._scene = sheet, layout, layout.scene
        self._frames = [layout.frame(at, True) for at in range(len(layout.scene.steps))]
        self._corner, self._size = np.array([x, y]), np.array([width, height])
        self._view = self._framing()
        self._projection = Projection(self._view, width, height)
        self._border = sheet.box(x, y, width, height, fill=False, edgecolor=SOFT, lw=0.5, zorder=7)
        self._drawn: dict[str, bool] = {}  # what the legend must explain, and whether each is an area

    def draw(self, streets: TileServer | None = None) -> None:
        scene, last = self._scene, self._frames[-1]
        if self._layout.is_blank:
            x, y = self._corner + self._size / 2
            self._sheet.text(x, y, NO_MAP, SMALL, ha="center", color=SOFT)
            return
        if streets:
            self._streets(streets)
        else:
            self._ground()
        self._areas(filled=not streets)
        gone = {place for frame in self._frames for place in frame.removed}
        if any(self._layout.rings.values()):  # a filled area would hide its own outline
            self._places("own", sorted(set(scene.own).difference(gone, last.candidates)))
        else:
            self._points("city", self._flat(self._layout.city))
            self._places("own", scene.own)
        self._places("removed", sorted(gone.difference(last.candidates)))
        for place in reversed(last.candidates):  # the strongest on top
            self._places("candidate", [place], palette.candidate_opacity(last.shades[place]))
        filters = [frame.regions for frame in self._frames if frame.regions]
        rings = filters[-1] if filters else []
        self._add(
            PolyCollection(list(map(self._flat, rings)), color=palette.REGION, alpha=0.11, lw=0, zorder=2.2)
        )
        # Neighbours share a side, and dashes drawn twice would run together.
        sides = {tuple(sorted(map(tuple, side))) for ring in rings for side in pairwise(ring)}
        self._lines("region", sorted(sides))
        self._lines("error", [last.miss] if last.miss else [])
        self._path()
        self._leading_marks()
        self._scale_bar()

    def legend(self, y: float) -> float:
        """Below `y`, and as wide as the map. Returns where it ends."""
        sheet, x = self._sheet, (left := float(self._corner[0]))
        y += LINE / 2
        names = NAMES | {"candidate": f"Candidate (darker: better {self._frames[-1].shaded_by})"}
        for kind in (kind for kind in names if kind in self._drawn):
            key = 12 if kind in LINES else 8
            if x + key + 2 + sheet.measure(names[kind], SMALL) > left + self._size[0]:
                x, y = left, y + LINE
            if kind == "region":
                sheet.box(
                    x,
                    y - 2.7,
                    key - 1,
                    5.4,
                    facecolor="#f8efdb",
                    edgecolor=LINES[kind]["color"],
                    lw=0.6,
                    ls="--",
                )
            elif kind in LINES:
                sheet.line([(x, y), (x + key - 1, y)], **LINES[kind])
            elif kind == "top":
                sheet.badge(x + 4.5, y, 1)
                x += 1.5
            elif self._drawn[kind]:
                sheet.box(x + 1, y - 2.7, 5.4, 5.4, **AREAS[kind])
            if kind not in (*LINES, "top") and (kind == "removed" or not self._drawn[kind]):
                sheet.marks(kind, [(x + 3.7, y)], ms=min(MARKS[kind]["ms"], 7))
            x += key + 1 + sheet.text(x + key + 1, y, names[kind], SMALL) + 6
        shown = {*self._frames[-1].top, self._frames[-1].truth, self._scene.path[-1]} - {None}
        if not self._layout.is_blank and shown - self._layout.at.keys():
            sheet.text(left, y := y + LINE, "Places with no coordinates are not drawn.", SMALL, color=SOFT)
        return y + LINE / 2

    def _framing(self) -> Bounds:
        """The top five, the truth and the last place, with the whole of any that is an area."""
        layout, last = self._layout, self._frames[-1]
        leading = layout.located((*last.top, last.truth, self._scene.path[-1]))
        if not leading:
            return layout.view
        outlines = [point for place in leading for ring in layout.rings[place] for point in ring]
        points = [layout.at[place] for place in leading] + ([self._rival] if self._rival else [])
        # An area with far-off islands would shrink everything else to a dot.
        west, south, east, north = bounds_of(points, margin=1.0)
        near = [(x, y) for x, y in outlines if west <= x <= east and south <= y <= north]
        low, high = np.min([*points, *near], axis=0), np.max([*points, *near], axis=0)
        half = np.maximum(high - low, NARROWEST_VIEW_KM / KM_PER_DEGREE) * 0.64
        west, south, east, north = np.concatenate([(low + high) / 2 - half, (low + high) / 2 + half]).tolist()
        return west, south, east, north

    def _flat(self, points: Any) -> Floats:
        return self._projection(points) + self._corner

    def _inside(self, points: Floats, margin: float = 0) -> Any:
        return ((points >= self._corner + margin) & (points <= self._corner + self._size - margin)).all(
            axis=1
        )

    def _add(self, artist: Any) -> None:
        self._sheet.axes.add_artist(artist)
        artist.set_clip_path(self._border)

    def _ground(self) -> None:
        self._sheet.box(*self._corner, *self._size, facecolor=GROUND["land"], lw=0, zorder=0)
        ground = ground_of(self._scene.dataset.surface, self._scene.backdrop, self._view)
        for kind, rings in ground.fills:
            # Matplotlib leaves a hole only where its ring runs against the outer one.
            turned = (_turned(self._flat(ring), at == 0) for at, ring in enumerate(rings))
            shape = Path.make_compound_path(*map(Path, turned))
            self._add(PathPatch(shape, facecolor=GROUND[kind], lw=0, zorder=1))
        for kind, width, line in ground.lines:
            self._add(
                PathPatch(Path(self._flat(line)), fill=False, color=GROUND[kind], lw=width / 2, zorder=2)
            )
        for name, at in ground.labels:
            reach = self._sheet.measure(name.upper(), 6) / 2 + 2
            x, y = self._flat(at)[0]
            if self._inside(np.array([(x - reach, y - 5), (x + reach, y + 14)])).all():
                self._sheet.text(x, y, name.upper(), 6, ha="center", color=GROUND["label"], zorder=2.5)

    def _streets(self, server: TileServer) -> None:
        sheet, (left, top), (right, bottom) = self._sheet, self._corner, self._corner + self._size
        picture = server.picture(self._projection.bounds, self._size[0])
        sheet.axes.imshow(picture, extent=(left, right, bottom, top), aspect="auto", zorder=0)
        wide = sheet.text(
            right - 2, top + 4.5, server.credit, 6, room=self._size[0] - 22, ha="right", color=SOFT
        )
        sheet.box(right - wide - 4, top, wide + 4, 9, facecolor="white", alpha=0.8, lw=0, zorder=6.8)

    def _areas(self, *, filled: bool) -> None:
        """The dataset's own cells or polygons. Over streets, they are only outlined."""
        shapes = outlines(self._scene.dataset.surface, self._scene.areas, self._layout.meridian)
        rings = [self._flat(ring) for shape in shapes for ring in shape]
        if rings := [ring for ring in rings if self._touches(ring)]:
            self._drawn["area"] = True
            style: dict[str, Any] = AREAS["area"] | ({} if filled else {"facecolor": "none"})
            self._add(PolyCollection(rings, zorder=2.1, **style))

    def _touches(self, ring: Floats) -> bool:
        low, high = ring.min(axis=0), ring.max(axis=0)
        return bool((high > self._corner).all() and (low < self._corner + self._size).all())

    def _points(self, kind: str, points: Floats, **style: Any) -> None:
        if len(shown := points[self._inside(points, 1.5)]):
            self._drawn.setdefault(kind, False)
            self._sheet.marks(kind, shown, **{"zorder": 4} | style)

    def _places(self, kind: str, places: Iterable[int], shade: float | None = None) -> None:
        layout, places = self._layout, self._layout.located(places)
        rings = [self._flat(ring) for place in places for ring in layout.rings[place]]
        if rings := [ring for ring in rings if self._touches(ring)]:
            self._drawn[kind] = True
            style: dict[str, Any] = AREAS[kind] | ({"facecolor": _tint(0.7 * shade)} if shade else {})
            self._add(PolyCollection(rings, zorder=3, **style))
        dots = [layout.at[place] for place in places if kind == "removed" or not layout.rings[place]]
        self._points(kind, self._flat(dots), **({"mfc": _tint(shade)} if shade else {}))

    def _lines(self, kind: str, lines: Sequence[Polyline]) -> None:
        flat = [self._flat(line) for line in lines]
        if any(self._inside(np.linspace(line[:-1], line[1:], 20).reshape(-1, 2)).any() for line in flat):
            self._drawn[kind] = False
            self._add(LineCollection(flat, zorder=5, **LINES[kind]))

    def _path(self) -> None:
        self._lines("path", self._layout.arcs)
        for arc in map(self._flat, self._layout.arcs):
            if np.hypot(*(arc[-1] - arc[0])) > 14:
                head = FancyArrowPatch(arc[6], arc[7], arrowstyle="-|>", shrinkA=0, shrinkB=0, zorder=5)
                head.set(mutation_scale=8, color=LINES["path"]["color"], linewidth=0)
                self._add(head)

    def _leading_marks(self) -> None:
        """The truth and the last place stay put. A number that would cover another mark moves aside."""
        layout, last, sheet = self._layout, self._frames[-1], self._sheet
        fixed = {
            kind: at
            for kind, at in (("last", self._scene.path[-1]), ("truth", last.truth))
            if at in layout.at
        }
        taken = [self._flat(layout.at[place])[0] for place in fixed.values()]
        together = len(taken) == 2 and np.hypot(*(taken[0] - taken[1])) < 3
        for kind, at in zip(fixed, taken, strict=True):
            larger = {"ms": 13, "mfc": "#8fd4c1"} if together and kind == "last" else {}
            self._points(kind, at[None], zorder=7.5, **larger)
        if self._rival:
            taken.append(self._beside_others("rival", self._flat(self._rival)[0], taken))
        homes = self._flat([layout.at[place] for place in layout.located(last.top)])
        ranks = (rank for rank, place in enumerate(last.top, 1) if place in layout.at)
        for number, (rank, home) in enumerate(zip(ranks, homes, strict=True)):
            at = self._free_spot(home, taken, [*homes[:number], *homes[number + 1 :]])
            if (at != home).any():
                sheet.line([home, at], palette.ANSWER, 0.6, zorder=7, marker="o", ms=1.5)
            sheet.badge(at[0], at[1], rank)
            taken.append(at)
            self._drawn["top"] = False

    def _beside_others(self, kind: str, home: Floats, taken: list[Floats]) -> Floats:
        """Draw a mark where there is room for it, with a line to its place. Returns where it went."""
        at = self._free_spot(home, taken, [])
        if (at != home).any():
            self._sheet.line([home, at], SOFT, 0.6, zorder=7)
        self._points(kind, at[None], zorder=7.6)
        return at

    def _free_spot(self, home: Floats, taken: list[Floats], wanted_by_others: list[Floats]) -> Floats:
        def room(spots: Floats, others: list[Floats]) -> Floats:
            return np.linalg.norm(spots[:, None] - np.reshape(others, (-1, 2)), axis=2).min(
                axis=1, initial=1e9
            )

        if room(home[None], [*taken, *wanted_by_others])[0] >= BADGE_ROOM:
            return home
        turns = np.radians(np.arange(-45, 315, 22.5))
        for reach in (13, 20, 28):
            spots = home + reach * np.column_stack([np.cos(turns), np.sin(turns)])
            space = room(spots, [*taken, *wanted_by_others]) * self._inside(spots, 5)
            if space.max() >= BADGE_ROOM + 1:
                break
        return spots[space.round(1).argmax()]

    def _scale_bar(self) -> None:
        length, label = self._projection.scale_bar(self._size[0] / 4.5)
        x, y = self._corner[0] + 6, self._corner[1] + self._size[1] - 6
        self._sheet.line([(x, y - 2.5), (x, y), (x + length, y), (x + length, y - 2.5)], INK, 0.7, zorder=9)
        wide = self._sheet.text(x + length + 3, y - 1.2, label, SMALL)
        self._sheet.box(x - 3, y - 6, length + wide + 9, 9.5, facecolor="white", alpha=0.85, lw=0, zorder=6.8)


def _tint(strength: float) -> tuple[float, ...]:
    """The candidates' colour, thinned with white, so that it prints the same on any ground."""
    return tuple(1 - strength * (1 - part / 255) for part in palette.rgba(palette.CANDIDATE)[:3])


def _turned(ring: Floats, clockwise: bool) -> Floats:
    area = np.sum(ring[:-1, 0] * ring[1:, 1] - ring[1:, 0] * ring[:-1, 1])
    return ring if (area > 0) == clockwise else ring[::-1]
