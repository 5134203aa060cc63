"""The residents: where they live and work, what they like, and the week that they mean to have."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from mobility.datasets.demo.chance import Chance
from mobility.datasets.demo.venues import Venue

TRIES_FOR_A_NEW_PLACE = 6


class Routine(NamedTuple):
    """Something that a person tends to do at one time of the week."""

    hour: float
    leeway: float  # hours either way
    odds: float  # of doing it and checking in
    purpose: str
    usual: Venue | None = None
    loyalty: float = 1.0  # the odds of going to `usual`


class Guide:
    """Which venue comes to mind for a purpose, by its appeal and its distance from where one is."""

    def __init__(self, venues: list[Venue], chance: Chance) -> None:
        self._chance = chance
        self.serving: dict[str, list[Venue]] = defaultdict(list)
        for venue in venues:
            self.serving[venue.purpose].append(venue)
        self.stations = {station.area: station for station in self.serving["transit"]}
        self._totals: dict[tuple[str, str], list[float]] = {}

    def suggest(self, purpose: str, near: Venue) -> Venue:
        options, key = self.serving[purpose], (purpose, near.area)
        if key not in self._totals:
            start = self.stations[near.area].point
            pulls = (venue.appeal / (2 + abs(venue.point - start) ** 3) for venue in options)
            self._totals[key] = list(accumulate(pulls))
        return self._chance.weighted(options, self._totals[key])


@dataclass
class Person:
    home: Venue
    keenness: float  # multiplies the odds of every check-in
    curiosity: float  # the odds of trying somewhere new, when no habit decides
    taste: dict[str, float]  # the odds of agreeing to each category
    week: list[list[Routine]] = field(default_factory=list)
    haunts: dict[str, list[Venue]] = field(default_factory=lambda: defaultdict(list))  # one entry a visit
    seen: set[str] = field(default_factory=set)

    def choose(self, purpose: str, near: Venue, guide: Guide, chance: Chance) -> Venue:
        """Explore, or return to a place in proportion to past visits, leaning to the nearer."""
        if (haunts := self.haunts[purpose]) and chance.unit() > self.curiosity:
            one, other = chance.pick(haunts), chance.pick(haunts)
            return one if abs(one.point - near.point) < abs(other.point - near.point) else other
        for _ in range(TRIES_FOR_A_NEW_PLACE):
            venue = guide.suggest(purpose, near)
            if venue.name not in self.seen and chance.unit() < self.taste[venue.category]:
                break
        return venue


def settle_people(count: int, guide: Guide, chance: Chance) -> list[Person]:
    categories = dict.fromkeys(venue.category for venues in guide.serving.values() for venue in venues)
    people = []
    for _ in range(count):
        taste = {category: chance.between(0.15, 1) for category in categories}
        home = chance.pick(guide.serving["home"])
        person = Person(home, chance.between(0.65, 1.25), chance.between(0.3, 0.65), taste)
        person.week = _week(person, guide, chance)
        people.append(person)
    return people


def _week(person: Person, guide: Guide, chance: Chance) -> list[list[Routine]]:
    """The plans for each day, Monday first, of a worker, a student or someone who works in libraries."""
    home = person.home

    def habit(hour: float, odds: float, purpose: str, near: Venue, loyalty: float) -> Routine:
        return Routine(hour, 0.4, odds, purpose, person.choose(purpose, near, guide, chance), loyalty)

    role = chance.pick(("work",) * 7 + ("study",) * 2 + ("reading",))
    base = chance.pick(guide.serving[role])
    start = chance.pick((8, 9, 9) if role == "work" else (9, 10)) + chance.between(0.35, 0.65)
    finish = start + chance.between(7.8, 8.8) - (role != "work") * 1.5
    workday = [
        habit(start - 1.1, chance.between(0.05, 0.45), "coffee", home, 0.6),
        Routine(start, 0.45, chance.between(0.45, 0.85), role, base, 0.7 if role == "reading" else 1),
        habit(chance.between(12.3, 13.4), chance.between(0.4, 0.7), "lunch", base, 0.25),
        Routine(15.2, 0.7, 0.12, "coffee"),
        Routine(16.1, 0.4, 0.1, role, base),
        Routine(finish + 0.9, 0.4, 0.18, "errand"),
        Routine(22.7, 0.7, chance.between(0.1, 0.35), "home", home),
    ]
    if base.area != home.area:
        rides = chance.between(0.2, 0.55)
        workday += [
            Routine(start - 0.6, 0.15, rides, "transit", guide.stations[home.area]),
            Routine(finish, 0.35, rides, "transit", guide.stations[base.area]),
        ]
    sport = habit(finish + 1.6, 0.7, "sport", home, 0.9)
    sport_days = chance.pick(((), (0, 2), (1, 3), (0, 3), (2,)))
    pastimes = ("culture", "shop", "outdoors", "reading")
    week = []
    for weekday in range(5):
        evening = Routine(19.9, 0.9, 0.4, chance.pick(("meal", "meal", "night", "culture", "shop")))
        week.append([*workday, sport if weekday in sport_days else evening])
    week[4].append(habit(21.4, 0.5, "night", base, 0.4))
    for weekday in (5, 6):
        week.append(
            [
                habit(
                    chance.between(9, 10.6), 0.55, chance.pick(("coffee", "outdoors", "errand")), home, 0.75
                ),
                Routine(11.8, 0.7, 0.4, chance.pick(pastimes)),
                Routine(13.4, 0.7, 0.45, "lunch"),
                Routine(15.3, 1.0, 0.55, chance.pick(pastimes)),
                Routine(17.2, 0.7, 0.25, chance.pick(("errand", "coffee"))),
                Routine(19.4, 0.8, 0.45, "meal"),
                Routine(21.5, 0.8, 0.5 if weekday == 5 else 0.1, "night"),
                Routine(23.0, 0.6, 0.25, "home", home),
            ]
        )
    return [sorted(day, key=lambda plan: plan.hour) for day in week]
