"""The city's places: a station in each district, the parks, and venues gathered along the high streets."""

from itertools import accumulate
from string import Formatter
from typing import NamedTuple

import numpy as np

from mobility.datasets.demo.chance import Chance
from mobility.datasets.demo.geography import District, Geography
from mobility.datasets.demo.names import CATEGORIES, WORDS, Category
from mobility.datasets.demo.shapes import Line, inside

_WORDS = {kind: words.split() for kind, words in WORDS.items()}
_OFF_THE_HIGH_STREET = ("home", "outdoors")


class Venue(NamedTuple):
    name: str
    category: str
    purpose: str
    area: str
    point: complex
    appeal: float


def open_venues(geography: Geography, chance: Chance) -> list[Venue]:
    districts = geography.districts
    venues = [
        Venue(f"{d.name} Station", "Station", "transit", d.name, d.high_street[1], 1) for d in districts
    ]
    middles = np.array([np.mean(outline) for outline in geography.parks.values()])
    for district in districts:
        for name, middle, held in zip(
            geography.parks, middles, inside(district.outline, middles), strict=True
        ):
            if held:
                venues.append(Venue(name, "Park", "outdoors", district.name, complex(middle), 12))
    plots = {
        (d.name, quiet): _plots(d, geography, 2.3 if quiet else 0.55, chance)
        for d in districts
        for quiet in (False, True)
    }
    taken = {venue.name for venue in venues}
    for category in CATEGORIES:
        shares = list(
            accumulate(d.quarter.size * d.quarter.trades.get(category.purpose, 1) for d in districts)
        )
        for _ in range(category.venues):
            area = chance.weighted(districts, shares).name
            quiet = category.purpose in _OFF_THE_HIGH_STREET or chance.unit() < 0.3
            appeal = 1 / (0.025 + chance.unit())  # a few are famous, and most are not
            name = _new_name(category, taken, chance)
            venues.append(
                Venue(name, category.name, category.purpose, area, plots[area, quiet].pop(), appeal)
            )
    return venues


def _plots(district: District, geography: Geography, spread_km: float, chance: Chance) -> Line:
    """Dry building land within `spread_km` of the high street."""
    street = district.high_street
    drawn = []
    for _ in range(int(70 + 50 * district.quarter.size)):
        block, share = divmod(chance.between(0, len(street) - 1), 1)
        a, b = street[int(block) : int(block) + 2]
        drawn.append(a + (b - a) * share + complex(chance.around(0, spread_km), chance.around(0, spread_km)))
    points = np.array(drawn)
    points = points[inside(district.outline, points)]
    for ring in (*geography.waters, *geography.parks.values()):
        points = points[~inside(ring, points)]
    return points.tolist()


def _new_name(category: Category, taken: set[str], chance: Chance) -> str:
    while True:
        pattern = chance.pick(category.patterns.split("|"))
        blanks = [blank for _, blank, _, _ in Formatter().parse(pattern) if blank]
        words = {blank: chance.pick(_WORDS[blank.rstrip("2")]) for blank in blanks}
        name = pattern.format_map(words)
        if name not in taken and len(set(words.values())) == len(words):
            taken.add(name)
            return name
