"""What is known of places apart from their visits, and a sentence that describes each."""

import json
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats, Ints, Texts
from mobility.core.geography import KM_PER_DEGREE, RegionGrid, Surface, distance_km
from mobility.core.wording import counted, one_line
from mobility.datasets.descriptions import PlaceFacts, facts
from mobility.datasets.model import Dataset, Description, PlaceKind, place_label
from mobility.history.visits import distinct_so_far, make_read_only

NO_REGION = "Unknown"  # holds the places that have no coordinates
KINDS_NAMED = 3
LEADING_SHARE = 0.4
# The fewest points of interest that earn each word.
_DENSITIES = ((200, "Very busy"), (50, "Busy"), (10, "Modest"), (1, "Quiet"))


@dataclass(frozen=True)
class Regions:
    """The squares of the map that places are grouped into."""

    of_place: Ints  # numbered by first appearance
    names: Texts
    bounds: Floats  # a row of west, south, east, north for each region; NaN for NO_REGION


class PlaceColumns:
    """Every place's attributes as arrays, made once for a dataset."""

    def __init__(self, dataset: Dataset) -> None:
        table = dataset.places
        self.kind, self.surface = dataset.info.kind, dataset.info.surface
        self.numbers = np.arange(len(table))
        self.ids, self.descriptions = dataset.place_ids, dataset.descriptions
        self.x, self.y = table["x"].to_numpy(float), table["y"].to_numpy(float)
        self.km_across = KM_PER_DEGREE * np.cos(np.radians(self.y))  # a degree of longitude
        self.names, self.areas = table["name"].to_numpy(object), table["area"].to_numpy(object)
        self.pois = table["pois"].to_numpy(object)
        category, names = pd.factorize(table["category"].where(table["category"] != ""))
        self.category, self.category_names = category.astype(np.int64), np.asarray(names, dtype=object)
        self.categories_so_far = distinct_so_far(self.category)
        self._regions: dict[int, tuple[Regions, Ints]] = {}
        make_read_only(self.numbers, self.x, self.y, self.km_across, self.category)
        make_read_only(self.ids, self.names, self.areas, self.pois, self.category_names)

    def regions(self, code_length: int, places: int) -> Regions:
        """The regions of the first so many `places`."""
        if code_length not in self._regions:
            every = self._all_regions(RegionGrid(self.surface, code_length))
            self._regions[code_length] = every, distinct_so_far(every.of_place)
        every, so_far = self._regions[code_length]
        return Regions(every.of_place[:places], every.names[: so_far[places]], every.bounds[: so_far[places]])

    def _all_regions(self, grid: RegionGrid) -> Regions:
        located = ~np.isnan(self.x)
        column, row = grid.squares(np.nan_to_num(self.x), np.nan_to_num(self.y))
        of_place = pd.factorize(np.where(located, column * 2**32 + row, 2**62))[0].astype(np.int64)
        names, bounds = [], []
        for place in np.unique(of_place, return_index=True)[1]:  # the first in each region
            square = int(column[place]), int(row[place])
            names.append(grid.name(*square) if located[place] else NO_REGION)
            bounds.append(grid.bounds(*square) if located[place] else [np.nan] * 4)
        regions = Regions(of_place, np.array(names, dtype=object), np.array(bounds))
        make_read_only(regions.of_place, regions.names, regions.bounds)
        return regions


class Places:
    """The places that somebody had visited by some time. A place is its position in these arrays.

    Attributes:
        ids, names, areas: Text. A name or an area is empty where the data gives none.
        x, y: Longitude and latitude, or km where `surface` is "plane". NaN where the data gives none.
        category: A position in `category_names`, or -1.
        kind: "checkins", "cells" or "polygons".
    """

    def __init__(self, columns: PlaceColumns, count: int) -> None:
        self._columns = columns
        self.kind: PlaceKind = columns.kind
        self.surface: Surface = columns.surface
        self.ids: Texts = columns.ids[:count]
        self.x: Floats = columns.x[:count]
        self.y: Floats = columns.y[:count]
        self.category: Ints = columns.category[:count]
        self.category_names: Texts = columns.category_names[: columns.categories_so_far[count]]
        self.names: Texts = columns.names[:count]
        self.areas: Texts = columns.areas[:count]
        self.pois: Texts = columns.pois[:count]  # JSON; `poi_counts` reads it

    def __len__(self) -> int:
        return len(self.ids)

    def regions(self, code_length: int) -> Regions:
        """The places grouped by the first `code_length` characters of their Plus Codes."""
        return self._columns.regions(code_length, len(self))

    def distance_km(self, origin: int, places: Ints) -> Floats:
        """How far each of `places` is from the place `origin`. NaN where either has no coordinates."""
        return distance_km(self.surface, self.x[origin], self.y[origin], self.x[places], self.y[places])

    def offsets_km(self, origin: int | Ints, places: Ints) -> tuple[Floats, Floats]:
        """How far east and north of its `origin` each of `places` lies, on a flat map centred there."""
        east, north = self.x[places] - self.x[origin], self.y[places] - self.y[origin]
        if self.surface == "plane":
            return east, north
        return (east - 360 * np.rint(east / 360)) * self._columns.km_across[origin], north * KM_PER_DEGREE

    def category_name(self, place: int) -> str:
        """The category of a `place`, or empty text."""
        number = self.category[place]
        return self.category_names[number] if number >= 0 else ""

    def description(self, place: int) -> Description | None:
        """A model's description of a `place`, if one was written."""
        return self._columns.descriptions.get(self.ids[place])

    def poi_counts(self, place: int) -> list[tuple[str, int]]:
        """The points of interest inside a `place` that is an area, by category, commonest first."""
        return [(name, count) for name, count in json.loads(self.pois[place] or "[]")]

    def label(self, place: int) -> str:
        """What people call a `place`: its name, or else its category with its id or number."""
        return place_label(self.kind, place, self.ids[place], self.names[place], self.category_name(place))


def facts_of(places: Places, place: int) -> PlaceFacts:
    """All that a description of the place may draw on."""
    known = places.names[place], places.areas[place], places.category_name(place), places.pois[place]
    return facts(places.ids[place], *known)


def describe(places: Places, place: int) -> str:
    """A sentence about a place, or empty text if nothing is known. A model's is signed with its name."""
    if written := places.description(place):
        return f"{written.text} (Written by {written.model}.)"
    known = facts_of(places, place)
    words = _about_venue(known) if places.kind == "checkins" else _about_area(known)
    return f"{words}." if words else ""


def _about_venue(facts: PlaceFacts) -> str:
    return f"{facts.category or 'A place'} in {facts.area}" if facts.area else facts.category


@lru_cache(50_000)  # parsing the points of interest is slow, and many cases name the same areas
def _about_area(facts: PlaceFacts) -> str:
    where = ", ".join(dict.fromkeys(filter(None, (facts.name, facts.area))))
    mix = poi_mix(facts)
    total = sum(count for _, count in mix)
    if not total:
        return ": ".join(filter(None, (where, facts.category)))
    density = next(word for least, word in _DENSITIES if total >= least)
    lead = "led by" if mix[0][1] >= LEADING_SHARE * total else "mixed:"
    what = f"area of {counted(total, 'POI')}, {lead} {poi_shares(mix, KINDS_NAMED)}"
    return f"{where}: {density.lower()} {what}" if where else f"{density} {what}"


def poi_mix(facts: PlaceFacts) -> list[tuple[str, int]]:
    """The points of interest inside an area, by category, commonest first."""
    return json.loads(facts.pois or "[]")


def poi_shares(mix: list[tuple[str, int]], shown: int) -> str:
    """The first few categories with their shares, as in "Cafe 60%, Bar 40%"."""
    total = sum(count for _, count in mix)
    return ", ".join(f"{one_line(name, 40)} {count / total:.0%}" for name, count in mix[:shown])
