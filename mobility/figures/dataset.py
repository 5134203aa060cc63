"""A whole dataset at a glance: its statistics, a map of its visits, and a chart of its week."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats, Ints, best_first
from mobility.core.clock import WEEKDAYS
from mobility.core.geography import KM_PER_DEGREE
from mobility.core.wording import counted
from mobility.datasets.model import Dataset
from mobility.datasets.tessellation import EarthGrid, PlaneGrid
from mobility.figures import deck
from mobility.figures.ground import (
    LONGEST_LABEL,
    MOST_LABELS,
    Bounds,
    Ground,
    Point,
    Polyline,
    bounds_of,
    degrees,
    ground_of,
    meridian_of,
    outlines,
)
from mobility.figures.markup import Html, tag
from mobility.figures.palette import CANDIDATE, INK, TRUTH, rgba

MOST_SHAPES = 6000


@dataclass(frozen=True)
class DatasetStatistics:
    """The figures of AgentMob's Table 1 and Tool4POI's Table 3, and the week."""

    categories: int
    mean_visits: float  # of a user
    commonest_visits: int  # Tool4POI's "Fre. Check-In"
    mean_places: float  # distinct, of a user
    # Of the visits that follow another by the same user; None if there are none.
    stay_share: float | None
    ooh_share: float | None
    week: Ints  # visits by local weekday (Monday first) and hour


def statistics(dataset: Dataset) -> DatasetStatistics:
    users, per_user = len(dataset.user_ids), np.bincount(dataset.user)
    pairs = len(pd.unique(dataset.user * len(dataset.places) + dataset.place))
    order = np.argsort(dataset.user, kind="stable")
    stays = int(((np.diff(dataset.user[order]) == 0) & (np.diff(dataset.place[order]) == 0)).sum())
    following = len(dataset) - users
    _, weekday, hour = dataset.info.clock.calendar(dataset.time)
    return DatasetStatistics(
        categories=len(set(dataset.places["category"]) - {""}),
        mean_visits=len(dataset) / users,
        commonest_visits=int(np.bincount(per_user).argmax()),
        mean_places=pairs / users,
        stay_share=stays / following if following else None,
        ooh_share=(pairs - users) / following if following else None,
        week=np.bincount(weekday * 24 + hour.astype(np.int64), minlength=7 * 24).reshape(7, 24),
    )


@dataclass(frozen=True)
class Density:
    """A dataset's visits, counted by area for a map."""

    unit: str  # what one shape is, such as "500 m square"
    shapes: list[list[Polyline]]
    visits: Ints
    names: Sequence[str]
    labels: list[tuple[str, Point]]
    view: Bounds
    ground: Ground
    nowhere: int  # visits to places with no coordinates

    def caption(self) -> str:
        if not len(self.visits):
            return "Distances are unknown too."
        fewest, most = self.visits.min(), self.visits.max()
        words = f"Visits in each {self.unit}, from {fewest:,} (faint) to {most:,} (strong)."
        if self.nowhere:
            words += f" Not drawn, for lack of coordinates: {counted(self.nowhere, 'visit')}."
        return words


def density(dataset: Dataset) -> Density:
    """Count the visits in each area. Venues, or more areas than a map can draw, are pooled in squares."""
    info, places, visits = dataset.info, dataset.places, np.bincount(dataset.place)
    meridian, located = meridian_of(places["x"].to_numpy()), places["x"].notna().to_numpy()
    points = np.array(degrees(info.surface, places[["x", "y"]], meridian))
    visited, nowhere = dataset.place[located[dataset.place]], int(visits[~located].sum())
    if not len(visited):
        return Density(
            unit="",
            shapes=[],
            visits=visits[:0],
            names=[],
            labels=[],
            view=bounds_of([]),
            ground=Ground([], [], []),
            nowhere=nowhere,
        )
    core = np.quantile(points[visited[:: len(visited) // 20_000 + 1]], [0.01, 0.99], axis=0)
    places, points, visits = places[located], points[located], visits[located]
    view, labels = bounds_of(core, margin=0.1), []
    if info.kind != "checkins" and len(places) <= MOST_SHAPES:
        unit, shapes, names = info.kind[:-1], places["shape"], places["name"].tolist()
        labels = _spread_labels(names, points, visits, view)
    else:
        # The squares double in size until few enough span the view.
        most_across = 20 + 2 * len(places) ** 0.5
        for doublings in count():
            metres = (500 if info.kind == "cells" else 62.5) * 2**doublings
            if metres * most_across < (view[3] - view[1]) * KM_PER_DEGREE * 1000:
                continue
            grid = PlaneGrid(metres / 1000) if info.surface == "plane" else EarthGrid(metres)
            codes, square = np.unique(grid.locate(*places[["x", "y"]].to_numpy().T), return_inverse=True)
            if len(codes) <= MOST_SHAPES:
                break
        unit = f"{metres / 1000:g} km square" if metres >= 1000 else f"{metres:g} m square"
        shapes, names = grid.describe(codes)["shape"], [""] * len(codes)
        visits = np.bincount(square, visits).astype(np.int64)
    ground = ground_of(info.surface, dataset.backdrop, view)
    rings = outlines(info.surface, shapes.tolist(), meridian)
    return Density(
        unit,
        shapes=rings,
        visits=visits,
        names=names,
        labels=labels,
        view=view,
        ground=ground,
        nowhere=nowhere,
    )


def _spread_labels(
    names: Sequence[str], points: Floats, visits: Ints, view: Bounds
) -> list[tuple[str, Point]]:
    """The busiest names that do not run into each other."""
    span, chosen = max(view[2] - view[0], view[3] - view[1]), list[int]()
    for place in best_first(visits)[:200].tolist():
        widths = np.array([len(names[place]) + len(names[other]) + 6 for other in chosen]) * span / 130
        across, up = np.abs(points[chosen] - points[place]).T
        if 0 < len(names[place]) <= LONGEST_LABEL and not ((across < widths) & (up < span / 25)).any():
            chosen.append(place)
    return [(names[place], points[place].tolist()) for place in chosen[:MOST_LABELS]]


def density_map(
    found: Density, size: tuple[int, int], theme: str, *, tiles: bool, outside: Polyline = ()
) -> deck.Deck:
    """A map of where the visits are. `outside` marks points that no polygon holds."""
    logs = np.log(found.visits)
    strengths = (logs - logs.min()) / np.ptp(logs) if len(set(logs)) > 1 else np.full(len(logs), 0.7)
    rows = []
    for at, rings in enumerate(found.shapes):
        colour = rgba(CANDIDATE, 0.2 + 0.75 * float(strengths[at]) ** 1.6)
        visits = counted(int(found.visits[at]), "visit")
        tip = f"{found.names[at]}: {visits}" if found.names[at] else visits
        rows += [deck.area([ring], colour, tip) for ring in rings]
    strays = [deck.small_dot(at, "Outside every polygon") for at in outside]
    names = [deck.label(at, name, 12, rgba(INK[theme])) for name, at in found.labels]
    layers = [
        deck.areas("density", rows),
        deck.small_dots("outside", strays, 2, rgba(TRUTH, 0.6)),
        deck.labels("names", names),
    ]
    drawn = [*deck.ground_layers(found.ground, theme), *(layer for layer in layers if layer.data)]
    drawn.sort(key=lambda layer: layer.type == "TextLayer")  # names go on top
    return deck.deck(drawn, found.view, size, theme, tiles=tiles)


def week_chart(week: Ints) -> Html:
    """Visits by weekday and hour, as a grid of shaded cells that suits light and dark.

    It is plain HTML, since loading a charting library would hold up the page's map.
    """
    cells = []
    for day, counts in zip(WEEKDAYS, week.tolist(), strict=True):
        cells.append(tag("div", "", day[:3], style="align-self:center;padding-right:4px"))
        for hour, visits in enumerate(counts):
            shade = f"background:{CANDIDATE};opacity:{0.05 + 0.95 * visits / week.max():.2f};height:23px"
            cells.append(tag("div", style=shade, title=f"{day[:3]} {hour:02}:00, {counted(visits, 'visit')}"))
    cells.append(tag("div"))
    cells += [tag("div", "", f"{hour:02}:00", style="grid-column:span 3") for hour in range(0, 24, 3)]
    layout = "display:grid;grid-template-columns:auto repeat(24,minmax(0,1fr));gap:2px;font-size:12px"
    return tag("div", "", cells, style=layout)
