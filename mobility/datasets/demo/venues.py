"""The city's places and their names: stations, parks, and venues gathered along the high streets."""

from itertools import accumulate
from string import Formatter
from typing import NamedTuple

import numpy as np

from mobility.datasets.demo.plan import CityPlan, District, Draws, Polyline, inside

WORDS = {
    "street": "Alder Anchor Beacon Bellrope Birch Bramble Canal Capstan Cedar Chandler Clover Compass Cooper "
    "Dovecote Elm Fennel Ferry Foundry Garland Hawthorn Hazel Heather Jetty Juniper Keel Larch Laurel Linden "
    "Maple Mariner Meadow Millrace Mulberry Myrtle Pier Poplar Quarry Regatta Rowan Sailmaker Saltings "
    "Sextant Spindle Tamarind Tideway Weaver Willow Windlass",
    "mood": "Amber Blue Brass Copper Crooked Dancing Drowsy Emerald Gilded Golden Hidden Indigo Jolly Little "
    "Lucky Merry Midnight Painted Paper Quiet Salty Scarlet Silver Singing Velvet Wandering",
    "beast": "Albatross Badger Crab Curlew Dolphin Finch Fox Gull Hare Heron Kestrel Magpie Marlin Moth "
    "Octopus Otter Owl Pelican Plover Puffin Seahorse Starling Tern Turtle Whale Wren",
    "herb": "Almond Anise Apricot Barley Basil Caraway Cardamom Chicory Cinnamon Clove Damson Fig Ginger "
    "Honey Lemon Mango Nutmeg Olive Pepper Plum Quince Rosemary Saffron Sage Sesame Sorrel Thyme Vanilla",
    "sky": "Aurora Comet Daybreak Eclipse Equinox Halcyon Horizon Lodestar Monsoon Moonrise Nimbus Orion "
    "Solstice Spindrift Starboard Sundial Tradewind Twilight Vesper Zenith Zephyr",
}

_WORDS = {kind: words.split() for kind, words in WORDS.items()}
_OFF_THE_HIGH_STREET = ("home", "outdoors")


class VenueType(NamedTuple):
    name: str
    purpose: str
    venues: int
    patterns: str  # alternatives, between bars


CATEGORIES = (
    VenueType("Apartments", "home", 26, "{street} Court|{street} Mansions|{sky} Lofts"),
    VenueType("House", "home", 22, "{street} Cottage|{beast} Lodge|{street} Villa"),
    VenueType(
        "Office", "work", 13, "{sky} Shipping|{sky} Analytics|{street} Mutual|{beast} Press|{sky} Tower"
    ),
    VenueType("Workshop", "work", 4, "{street} Boatyard|{street} Joinery|{sky} Instruments"),
    VenueType("Hospital", "work", 2, "{street} Infirmary|{street} Hospital"),
    VenueType("College", "study", 4, "{sky} College|{street} Hall|{sky} Institute"),
    VenueType("Library", "reading", 8, "{street} Library|{street} Reading Room"),
    VenueType("Bookshop", "reading", 13, "{mood} {beast} Books|{street} Bookshop"),
    VenueType("Café", "coffee", 56, "{mood} {beast} Café|{sky} Coffee|Café {herb}|{street} Roasters"),
    VenueType("Bakery", "coffee", 24, "{herb} & Crumb|{street} Bakehouse|The {mood} Loaf"),
    VenueType("Tea House", "coffee", 12, "The {mood} Kettle|{herb} Tea Rooms"),
    VenueType("Deli", "lunch", 28, "{street} Deli|{herb} & Rye|The {mood} Pickle"),
    VenueType("Noodle Bar", "lunch", 24, "{mood} {beast} Noodles|The {herb} Bowl"),
    VenueType("Street Food", "lunch", 22, "{street} Food Hall|The {herb} Cart|{mood} {beast} Tacos"),
    VenueType("Bistro", "meal", 34, "{herb} & {herb2}|Bistro {sky}|The {street} Table"),
    VenueType("Seafood", "meal", 22, "The {mood} Oyster|{street} Fish House|{sky} Grill"),
    VenueType("Pizzeria", "meal", 22, "{mood} {beast} Pizza|Forno {sky}"),
    VenueType("Curry House", "meal", 16, "The {mood} Tiffin|{sky} Tandoor"),
    VenueType("Pub", "night", 36, "The {mood} {beast}|The {beast} & {beast2}|The {street} Arms"),
    VenueType("Cocktail Bar", "night", 22, "Bar {sky}|The {mood} Hour|{herb} & Tonic"),
    VenueType("Music Venue", "night", 12, "The {sky} Ballroom|{mood} {beast} Jazz Club"),
    VenueType("Grocery", "errand", 34, "{street} Grocers|The {herb} Pantry|{street} Market"),
    VenueType("Pharmacy", "errand", 14, "{street} Pharmacy|{street} Apothecary"),
    VenueType("Boutique", "shop", 30, "{mood} Thread|{street} Outfitters|{beast} & Button"),
    VenueType("Gym", "sport", 20, "{sky} Fitness|{street} Athletic Club|{mood} {beast} Yoga"),
    VenueType("Pool", "sport", 8, "{street} Baths|{sky} Lido"),
    VenueType("Cinema", "culture", 9, "The {sky} Picturehouse|{street} Cinema"),
    VenueType("Museum", "culture", 15, "{street} Gallery|The {sky} Collection|{street} Museum"),
    VenueType("Garden", "outdoors", 16, "{street} Gardens|{herb} Grove|{beast} Green"),
)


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
        Venue(
            name=f"{d.name} Station",
            category="Station",
            purpose="transit",
            area=d.name,
            point=d.high_street[1],
            appeal=1,
        )
        for d in districts
    ]
    middles = np.array([np.mean(outline) for outline in plan.parks.values()])
    for district in districts:
        for name, middle, held in zip(plan.parks, middles, inside(district.outline, middles), strict=True):
            if held:
                venues.append(
                    Venue(
                        name,
                        category="Park",
                        purpose="outdoors",
                        area=district.name,
                        point=complex(middle),
                        appeal=12,
                    )
                )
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
                Venue(
                    name,
                    category=category.name,
                    purpose=category.purpose,
                    area=area,
                    point=plots[area, quiet].pop(),
                    appeal=appeal,
                )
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
