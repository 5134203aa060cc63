"""The city's places: a station in each district, the parks, and venues gathered along the high streets."""

from itertools import accumulate
from string import Formatter
from typing import NamedTuple

import numpy as np

from mobility.datasets.demo.draws import Draws
from mobility.datasets.demo.names import CATEGORIES, WORDS, VenueType
from mobility.datasets.demo.plan import CityPlan, District
from mobility.datasets.demo.shapes import Polyline, inside

_WORDS = {kind: words.split() for kind, words in WORDS.items()}
_OFF_THE_HIGH_STREET = ("home", "outdoors")


class Venue(NamedTuple):
    name: str
    category: str
    purpose: str
    area: str
    point: complex
    appeal: float


def open_venues(plan: CityPlan, draws: Draws) -> list[Venue]:
    districts = plan.districts
    venues = [
        Venue(f"{d.name} Station", "Station", "transit", d.name, d.high_street[1], 1) for d in districts
    ]
    middles = np.array([np.mean(outline) for outline in plan.parks.values()])
    for district in districts:
        for name, middle, held in zip(plan.parks, middles, inside(district.outline, middles), strict=True):
            if held:
                venues.append(Venue(name, "Park", "outdoors", district.name, complex(middle), 12))
    plots = {
        (d.name, quiet): _plots(d, plan, 2.3 if quiet else 0.55, draws)
        for d in districts
        for quiet in (False, True)
    }
    taken = {venue.name for venue in venues}
    for category in CATEGORIES:
        shares = list(
            accumulate(d.quarter.size * d.quarter.trades.get(category.purpose, 1) for d in districts)
        )
        for _ in range(category.venues):
            area = draws.weighted(districts, shares).name
            quiet = category.purpose in _OFF_THE_HIGH_STREET or draws.unit() < 0.3
            appeal = 1 / (0.025 + draws.unit())  # a few are famous, and most are not
            name = _new_name(category, taken, draws)
            venues.append(
                Venue(name, category.name, category.purpose, area, plots[area, quiet].pop(), appeal)
            )
    return venues


def _plots(district: District, plan: CityPlan, spread_km: float, draws: Draws) -> Polyline:
    """Dry building land within `spread_km` of the high street."""
    street = district.high_street
    drawn = []
    for _ in range(int(70 + 50 * district.quarter.size)):
        block, share = divmod(draws.between(0, len(street) - 1), 1)
        a, b = street[int(block) : int(block) + 2]
        drawn.append(a + (b - a) * share + complex(draws.around(0, spread_km), draws.around(0, spread_km)))
    points = np.array(drawn)
    points = points[inside(district.outline, points)]
    for ring in (*plan.waters, *plan.parks.values()):
        points = points[~inside(ring, points)]
    return points.tolist()


def _new_name(category: VenueType, taken: set[str], draws: Draws) -> str:
    while True:
        pattern = draws.pick(category.patterns.split("|"))
        blanks = [blank for _, blank, _, _ in Formatter().parse(pattern) if blank]
        words = {blank: draws.pick(_WORDS[blank.rstrip("2")]) for blank in blanks}
        name = pattern.format_map(words)
        if name not in taken and len(set(words.values())) == len(words):
            taken.add(name)
            return name
