"""Maps on a sheet: a plain frame with a scale bar, and the map of a whole case with its legend."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import FancyArrowPatch, PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Bbox, TransformedBbox

from mobility.core.arrays import Floats
from mobility.core.geography import KM_PER_DEGREE
from mobility.figures import palette
from mobility.figures.frame import SceneLayout
from mobility.figures.ground import NO_MAP, Bounds, Point, Polyline, Projection, bounds_of
from mobility.figures.paper.sheet import INK, LINE, MARKS, SMALL, SOFT, Sheet
from mobility.figures.paper.streets import TileServer

GROUND = palette.GROUND["light"] | {"land": "#faf9f6"}
BADGE_ROOM = 9.2
NARROWEST_VIEW_KM = 0.06
BACKING: dict[str, Any] = {"facecolor": "white", "alpha": 0.85, "lw": 0, "zorder": 6.8}  # behind a label
AREAS: dict[str, dict[str, Any]] = {
    "area": {"facecolor": "#ebe8e1", "edgecolor": "#cfcbc2", "lw": 0.3},
    "own": {"facecolor": "none", "edgecolor": "#74797f", "lw": 0.5},
    "removed": {"facecolor": "#f1ede8", "edgecolor": "#a39585", "lw": 0.35},
    "region": {"facecolor": "#f8efdb", "edgecolor": "#c78a00", "lw": 0.6, "ls": "--"},  # in the legend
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


class MapBox:
    """A framed rectangle of a sheet that shows a view. `box` is in points, and its `y0` is its top."""

    def __init__(self, sheet: Sheet, box: Bbox, view: Bounds) -> None:
        self.sheet, self.box, self.view = sheet, box, view
        self.projection = Projection(view, box.width, box.height)
        sheet.box(*box.bounds, facecolor=GROUND["land"], lw=0, zorder=0)
        sheet.box(*box.bounds, fill=False, edgecolor=SOFT, lw=0.5, zorder=7)

    def flat(self, points: Any) -> Floats:
        """Where points in degrees lie on the sheet."""
        return self.projection(points) + self.box.p0

    def inside(self, points: Floats, margin: float = 0) -> Any:
        """For each point on the sheet, whether it is in the frame."""
        return ((points >= self.box.p0 + margin) & (points <= self.box.p1 - margin)).all(axis=1)

    def add(self, artist: Artist) -> None:
        """Draw a shape, cut off at the frame."""
        self.sheet.axes.add_artist(artist)
        artist.set_clip_box(TransformedBbox(self.box, self.sheet.axes.transData))

    def scale_bar(self, longest: float) -> None:
        length, label = self.projection.scale_bar(longest)
        x, y = self.box.x0 + 6, self.box.y1 - 6
        self.sheet.line([(x, y - 2.5), (x, y), (x + length, y), (x + length, y - 2.5)], INK, 0.7, zorder=9)
        wide = self.sheet.text(x + length + 3, y - 1.2, label, SMALL)
        self.sheet.box(x - 3, y - 6, length + wide + 9, 9.5, **BACKING)


class CaseMap(MapBox):
    """All of a case's steps on one map. `rival` is where a second method's answer lies."""

    def __init__(self, sheet: Sheet, box: Bbox, layout: SceneLayout, rival: Point | None) -> None:
        self._layout, self._scene, self._rival = layout, layout.scene, rival
        self._frames = [layout.frame(at, True) for at in range(len(layout.scene.steps))]
        self._final = self._frames[-1]
        self._drawn: set[str] = set()  # the kinds that the legend must explain
        self._drawn_as_areas: set[str] = set()
        super().__init__(sheet, box, self._framing())

    def draw(self, streets: TileServer | None) -> None:
        layout, final = self._layout, self._final
        if layout.is_blank:
            x, y = (self.box.p0 + self.box.p1) / 2
            self.sheet.text(x, y, NO_MAP, SMALL, ha="center", color=SOFT)
            return
        if streets:
            self._streets(streets)
            self._areas("area", layout.areas, zorder=2.1, facecolor="none")
        else:
            self._ground()
            self._areas("area", layout.areas, zorder=2.1)

        removed = {place for frame in self._frames for place in frame.removed}
        if any(layout.rings.values()):  # a filled area would hide its own outline
            self._places("own", sorted(set(self._scene.own).difference(removed, final.candidates)))
        else:
            self._points("city", self.flat(layout.city))
            self._places("own", self._scene.own)
        self._places("removed", sorted(removed.difference(final.candidates)))
        for place in reversed(final.candidates):  # the strongest on top
            self._places("candidate", [place], palette.candidate_opacity(final.shades[place]))

        self._regions()
        self._lines("error", [final.miss] if final.miss else [])
        self._path()
        self._leading_marks()
        self.scale_bar(self.box.width / 4.5)

    def legend(self) -> float:
        """Draw the legend under the map, in as many rows as it needs. Returns where it ends."""
        sheet, final = self.sheet, self._final
        x, y = self.box.x0, self.box.y1 + 3 + LINE / 2
        names = NAMES | {"candidate": f"Candidate (darker: better {final.shaded_by})"}
        for kind, name in names.items():
            if kind not in self._drawn:
                continue
            key_width = 13 if kind in LINES else 10.5 if kind == "top" else 9
            if x + key_width + 1 + sheet.measure(name, SMALL) > self.box.x1:
                x, y = self.box.x0, y + LINE
            self._key(kind, x, y)
            x += key_width + sheet.text(x + key_width, y, name, SMALL) + 6

        leading = {*final.top, final.truth, self._scene.path[-1]} - {None}
        if not self._layout.is_blank and leading - self._layout.at.keys():
            y += LINE
            sheet.text(self.box.x0, y, "Places with no coordinates are not drawn.", SMALL, color=SOFT)
        return y + LINE / 2

    def _key(self, kind: str, x: float, y: float) -> None:
        """Draw one symbol of the legend."""
        if kind == "region":
            self.sheet.box(x, y - 2.7, 11, 5.4, **AREAS[kind])
        elif kind in LINES:
            self.sheet.line([(x, y), (x + 11, y)], **LINES[kind])
        elif kind == "top":
            self.sheet.badge(x + 4.5, y, 1)
        else:
            if kind in self._drawn_as_areas:
                self.sheet.box(x + 1, y - 2.7, 5.4, 5.4, **AREAS[kind])
            if kind not in self._drawn_as_areas or kind == "removed":
                self.sheet.marks(kind, [(x + 3.7, y)], ms=min(MARKS[kind]["ms"], 7))

    def _framing(self) -> Bounds:
        """The view: the top five, the truth and the last place, with the whole of any that is an area."""
        layout = self._layout
        leading = layout.located((*self._final.top, self._final.truth, self._scene.path[-1]))
        if not leading:
            return layout.view
        corners = [point for place in leading for ring in layout.rings[place] for point in ring]
        points = [layout.at[place] for place in leading] + ([self._rival] if self._rival else [])
        # An area with far-off islands would shrink everything else to a dot.
        west, south, east, north = bounds_of(points, margin=1.0)
        points += [(x, y) for x, y in corners if west <= x <= east and south <= y <= north]
        low, high = np.min(points, axis=0), np.max(points, axis=0)
        half = np.maximum(high - low, NARROWEST_VIEW_KM / KM_PER_DEGREE) * 0.64
        west, south, east, north = np.concatenate([(low + high) / 2 - half, (low + high) / 2 + half]).tolist()
        return west, south, east, north

    def _ground(self) -> None:
        ground = self._layout.ground_at(self.view)
        for kind, rings in ground.fills:
            # Matplotlib leaves a hole only where its ring runs against the outer one.
            turned = (_turned(self.flat(ring), clockwise=at == 0) for at, ring in enumerate(rings))
            shape = Path.make_compound_path(*map(Path, turned))
            self.add(PathPatch(shape, facecolor=GROUND[kind], lw=0, zorder=1))
        for kind, width, line in ground.lines:
            self.add(PathPatch(Path(self.flat(line)), fill=False, color=GROUND[kind], lw=width / 2, zorder=2))
        for name, at in ground.labels:
            reach = self.sheet.measure(name.upper(), 6) / 2 + 2
            x, y = self.flat(at)[0]
            if self.inside(np.array([(x - reach, y - 5), (x + reach, y + 14)])).all():
                self.sheet.text(x, y, name.upper(), 6, ha="center", color=GROUND["label"], zorder=2.5)

    def _streets(self, server: TileServer) -> None:
        sheet, (left, top, right, bottom) = self.sheet, self.box.extents
        picture = server.picture(self.projection.bounds, self.box.width)
        sheet.axes.imshow(picture, extent=(left, right, bottom, top), aspect="auto", zorder=0.5)
        room = self.box.width - 22
        wide = sheet.text(right - 2, top + 4.5, server.credit, 6, room=room, ha="right", color=SOFT)
        sheet.box(right - wide - 4, top, wide + 4, 9, **BACKING)

    def _points(self, kind: str, points: Floats, zorder: float = 4, **style: Any) -> None:
        if len(shown := points[self.inside(points, 1.5)]):
            self._drawn.add(kind)
            self.sheet.marks(kind, shown, zorder=zorder, **style)

    def _lines(self, kind: str, lines: Sequence[Polyline]) -> None:
        flat = [self.flat(line) for line in lines]
        if any(Path(line).intersects_bbox(self.box, filled=False) for line in flat):
            self._drawn.add(kind)
            self.add(LineCollection(flat, zorder=5, **LINES[kind]))

    def _areas(self, kind: str, rings: Iterable[Polyline], **style: Any) -> None:
        if shown := [ring for ring in map(self.flat, rings) if Path(ring).intersects_bbox(self.box)]:
            self._drawn.add(kind)
            self._drawn_as_areas.add(kind)
            self.add(PolyCollection(shown, **AREAS[kind] | style))

    def _places(self, kind: str, places: Iterable[int], shade: float | None = None) -> None:
        """Draw cells and polygons as areas, and other places as marks. A removed area gets both."""
        layout, places = self._layout, self._layout.located(places)
        rings = [ring for place in places for ring in layout.rings[place]]
        dots = self.flat([layout.at[it] for it in places if kind == "removed" or not layout.rings[it]])
        if shade:
            self._areas(kind, rings, zorder=3, facecolor=_tint(0.7 * shade))
            self._points(kind, dots, mfc=_tint(shade))
        else:
            self._areas(kind, rings, zorder=3)
            self._points(kind, dots)

    def _regions(self) -> None:
        """Draw the regions of the last step that has any."""
        rings = next((frame.regions for frame in reversed(self._frames) if frame.regions), [])
        flat = [self.flat(ring) for ring in rings]
        self.add(PolyCollection(flat, color=palette.REGION, alpha=0.11, lw=0, zorder=2.2))
        # Neighbours share a side, and dashes drawn twice would run together.
        sides = {tuple(sorted(map(tuple, side))) for ring in rings for side in pairwise(ring)}
        self._lines("region", sorted(sides))

    def _path(self) -> None:
        """Draw the user's recent moves, with an arrowhead halfway along each that has room for one."""
        self._lines("path", self._layout.arcs)
        for arc in map(self.flat, self._layout.arcs):
            if np.hypot(*(arc[-1] - arc[0])) > 14:
                head = FancyArrowPatch(arc[6], arc[7], arrowstyle="-|>", shrinkA=0, shrinkB=0, zorder=5)
                head.set(mutation_scale=8, color=LINES["path"]["color"], linewidth=0)
                self.add(head)

    def _leading_marks(self) -> None:
        """Draw the last place and the truth where they lie, and the other marks where there is room."""
        layout, final = self._layout, self._final
        last = self.flat([layout.at[place] for place in layout.located(self._scene.path[-1:])])
        truth = self.flat([layout.at[place] for place in layout.located([final.truth])])
        if len(last) and len(truth) and np.linalg.norm(last - truth) < 3:
            self._points("last", last, zorder=7.5, ms=13, mfc="#8fd4c1")  # so that it shows round the star
        else:
            self._points("last", last, zorder=7.5)
        self._points("truth", truth, zorder=7.5)

        taken = [*last, *truth]
        if self._rival:
            taken.append(self._spot_for(self.flat(self._rival)[0], taken, SOFT))
            self._points("rival", taken[-1][None], zorder=7.6)
        homes = {place: self.flat(layout.at[place])[0] for place in layout.located(final.top)}
        for place, home in homes.items():
            others = [at for other, at in homes.items() if other != place]
            taken.append(self._spot_for(home, taken + others, palette.ANSWER))
            x, y = taken[-1]
            self.sheet.badge(x, y, final.top.index(place) + 1)
            self._drawn.add("top")

    def _spot_for(self, home: Floats, taken: list[Floats], colour: str) -> Floats:
        """Where a mark has room: at `home`, or else near it, at the end of a line that this draws."""

        def room(spots: Floats) -> Floats:
            gaps = np.linalg.norm(spots[:, None] - np.reshape(taken, (-1, 2)), axis=2)
            return gaps.min(axis=1, initial=1e9)

        if room(home[None])[0] >= BADGE_ROOM:
            return home
        turns = np.radians(np.arange(-45, 315, 22.5))
        for reach in (13, 20, 28):
            spots = home + reach * np.column_stack([np.cos(turns), np.sin(turns)])
            space = np.where(self.inside(spots, 5), room(spots), 0)
            if space.max() >= BADGE_ROOM + 1:
                break
        spot = spots[space.round(1).argmax()]
        self.sheet.line([home, spot], colour, 0.6, zorder=7, marker="o", ms=1.5)
        return spot


def _tint(strength: float) -> tuple[float, ...]:
    """The candidates' colour, thinned with white, so that it prints the same on any ground."""
    return tuple(1 - strength * (1 - part / 255) for part in palette.rgba(palette.CANDIDATE)[:3])


def _turned(ring: Floats, *, clockwise: bool) -> Floats:
    """The ring, reversed if need be so that it runs this way round."""
    area = np.sum(ring[:-1, 0] * ring[1:, 1] - ring[1:, 0] * ring[:-1, 1])
    return ring if (area > 0) == clockwise else ring[::-1]
