"""Where errors happen: cases gathered into squares by their true place, where that has coordinates."""

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats, Ints
from mobility.figures import deck, palette
from mobility.figures.ground import Bounds, bounds_of, degrees, ground_of, meridian_of
from mobility.history import Timeline

SQUARES_ACROSS = 22
MOST_DOTS = 600
SMALLEST_RADIUS, LARGEST_RADIUS = 2.5, 11


class ErrorMap:
    """A map of a run's errors. It is laid out on all of its cases, so that a filter moves nothing."""

    def __init__(self, timeline: Timeline, cases: pd.DataFrame) -> None:
        columns, truth = timeline.place_columns, cases["truth"].to_numpy()
        self._dataset, self._rows = timeline.dataset, cases["row"].to_numpy()
        points = np.c_[columns.x[truth], columns.y[truth]]
        self._points: Floats = np.array(degrees(columns.surface, points, meridian_of(points[:, 0])))
        located = self._points[~np.isnan(points[:, 0])]
        core = np.quantile(located, [0.02, 0.98], axis=0) if len(located) else located
        self._view: Bounds = bounds_of(core, margin=0.06)
        west, south, east, north = self._view
        side = max(east - west, north - south) / SQUARES_ACROSS
        self._square = pd.factorize(np.floor(self._points / side) @ (1e7, 1))[0]  # a number for each
        self._ground = ground_of(columns.surface, self._dataset.backdrop, self._view)

    def rows_in(self, square: int) -> Ints:
        return self._rows[self._square == square]

    def figure(self, cases: pd.DataFrame, size: tuple[int, int], theme: str, tiles: bool) -> deck.Deck:
        """The map. A dot's area is its square's cases, and its colour runs from all right to all missed."""
        at = self._rows.searchsorted(cases["row"].to_numpy())
        table = pd.DataFrame(self._points[at], columns=["x", "y"])
        table = table.assign(missed=cases["rank"].to_numpy() != 1, square=self._square[at])
        grouped = table.dropna().groupby("square")
        squares = grouped.mean().round(5).assign(count=grouped.size()).nlargest(MOST_DOTS, "count")
        dots, most = [], squares["count"].max()
        for square, x, y, missed, count in squares.itertuples():
            radius = round(SMALLEST_RADIUS + (LARGEST_RADIUS - SMALLEST_RADIUS) * (count / most) ** 0.5, 1)
            tip = f"Missed {round(missed * count):,} of {count:,}. Click for the cases."
            dots.append(deck.dot((x, y), radius, _colour(missed), tip=tip, n=square))
        layers = [*deck.ground_layers(self._ground, theme), deck.dots("errors", dots)]
        return deck.deck(layers, self._view, size, theme, tiles=tiles and self._dataset.info.has_street_map)


def _colour(missed: float) -> list[int]:
    """The colour for a share of missed cases. It is grey at a half."""
    middle = np.array(palette.rgba(palette.REMOVED, 0.8))
    end = np.array(palette.rgba(palette.WRONG if missed > 0.5 else palette.RIGHT, 0.8))
    return [int(channel) for channel in middle + abs(2 * missed - 1) * (end - middle)]
