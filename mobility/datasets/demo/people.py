"""The residents: where they live and work, the week that they mean to have, and the weeks as lived."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from mobility.core.clock import DAY
from mobility.datasets.demo.plan import Draws
from mobility.datasets.demo.venues import Venue

TRIES_FOR_A_NEW_PLACE = 6

FIRST_DAY = 1_740_960_000  # Monday 3 March 2025
DAYS = 77
CIRCLE = 4  # friends who go out together
OUTING_ODDS = (0.03, 0.05, 0.08, 0.15, 0.35, 0.35, 0.05)  # Monday first
WHIMS = ("coffee", "shop", "errand", "outdoors", "culture", "reading")
WHIM_ODDS = 0.03
SHORTEST_STAY = 600  # seconds
LONG_STAYS = frozenset(("work", "study", "reading", "outdoors", "night"))
SECOND_CHECK_IN_ODDS = 0.15

Diary = list[tuple[int, Venue]]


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

    def __init__(self, venues: list[Venue], draws: Draws) -> None:
        self._chance = draws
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

    def choose(self, purpose: str, near: Venue, guide: Guide, draws: Draws) -> Venue:
        """Explore, or return to a place in proportion to past visits, leaning to the nearer."""
        if (haunts := self.haunts[purpose]) and draws.unit() > self.curiosity:
            one, other = draws.pick(haunts), draws.pick(haunts)
            return one if abs(one.point - near.point) < abs(other.point - near.point) else other
        for _ in range(TRIES_FOR_A_NEW_PLACE):
            venue = guide.suggest(purpose, near)
            if venue.name not in self.seen and draws.unit() < self.taste[venue.category]:
                break
        return venue


def settle_people(count: int, guide: Guide, draws: Draws) -> list[Person]:
    categories = dict.fromkeys(venue.category for venues in guide.serving.values() for venue in venues)
    people = []
    for _ in range(count):
        taste = {category: draws.between(0.15, 1) for category in categories}
        home = draws.pick(guide.serving["home"])
        person = Person(home, draws.between(0.65, 1.25), draws.between(0.3, 0.65), taste)
        person.week = _week(person, guide, draws)
        people.append(person)
    return people


def _week(person: Person, guide: Guide, draws: Draws) -> list[list[Routine]]:
    """The plans for each day, Monday first, of a worker, a student or someone who works in libraries."""
    home = person.home

    def habit(hour: float, odds: float, purpose: str, near: Venue, loyalty: float) -> Routine:
        return Routine(
            hour,
            leeway=0.4,
            odds=odds,
            purpose=purpose,
            usual=person.choose(purpose, near, guide, draws),
            loyalty=loyalty,
        )

    role = draws.pick(("work",) * 7 + ("study",) * 2 + ("reading",))
    base = draws.pick(guide.serving[role])
    start = draws.pick((8, 9, 9) if role == "work" else (9, 10)) + draws.between(0.35, 0.65)
    finish = start + draws.between(7.8, 8.8) - (0 if role == "work" else 1.5)
    workday = [
        habit(start - 1.1, draws.between(0.05, 0.45), "coffee", home, 0.6),
        Routine(
            hour=start,
            leeway=0.45,
            odds=draws.between(0.45, 0.85),
            purpose=role,
            usual=base,
            loyalty=0.7 if role == "reading" else 1,
        ),
        habit(draws.between(12.3, 13.4), draws.between(0.4, 0.7), "lunch", base, 0.25),
        Routine(15.2, 0.7, 0.12, "coffee"),
        Routine(16.1, 0.4, 0.1, role, base),
        Routine(finish + 0.9, 0.4, 0.18, "errand"),
        Routine(22.7, 0.7, draws.between(0.1, 0.35), "home", home),
    ]
    if base.area != home.area:
        rides = draws.between(0.2, 0.55)
        workday += [
            Routine(start - 0.6, 0.15, rides, "transit", guide.stations[home.area]),
            Routine(finish, 0.35, rides, "transit", guide.stations[base.area]),
        ]
    sport = habit(finish + 1.6, 0.7, "sport", home, 0.9)
    sport_days = draws.pick(((), (0, 2), (1, 3), (0, 3), (2,)))
    pastimes = ("culture", "shop", "outdoors", "reading")
    week = []
    for weekday in range(5):
        evening = Routine(19.9, 0.9, 0.4, draws.pick(("meal", "meal", "night", "culture", "shop")))
        week.append([*workday, sport if weekday in sport_days else evening])
    week[4].append(habit(21.4, 0.5, "night", base, 0.4))
    for weekday in (5, 6):
        week.append(
            [
                habit(draws.between(9, 10.6), 0.55, draws.pick(("coffee", "outdoors", "errand")), home, 0.75),
                Routine(11.8, 0.7, 0.4, draws.pick(pastimes)),
                Routine(13.4, 0.7, 0.45, "lunch"),
                Routine(15.3, 1.0, 0.55, draws.pick(pastimes)),
                Routine(17.2, 0.7, 0.25, draws.pick(("errand", "coffee"))),
                Routine(19.4, 0.8, 0.45, "meal"),
                Routine(21.5, 0.8, 0.5 if weekday == 5 else 0.1, "night"),
                Routine(23.0, 0.6, 0.25, "home", home),
            ]
        )
    return [sorted(day, key=lambda plan: plan.hour) for day in week]


def live(people: list[Person], guide: Guide, draws: Draws) -> list[Diary]:
    """Each person's check-ins, in order."""
    diaries: list[Diary] = [[] for _ in people]
    for day in range(DAYS):
        for first in range(0, len(people), CIRCLE):
            friends = people[first : first + CIRCLE]
            visit = _outing(draws.pick(friends), guide, draws) if draws.unit() < OUTING_ODDS[day % 7] else []
            for number, person in enumerate(friends, first):
                plans = person.week[day % 7]
                if visit and draws.unit() < 0.8:
                    plans = [plan for plan in plans if plan.hour < visit[0].hour - 1] + visit
                _spend_day(
                    person,
                    plans,
                    midnight=FIRST_DAY + day * DAY,
                    diary=diaries[number],
                    guide=guide,
                    draws=draws,
                )
    # Records stop at any hour of the last days, or everyone's last check-in would be a late one.
    return [diary[: len(diary) - int(draws.between(0, 14))] for diary in diaries]


def _outing(host: Person, guide: Guide, draws: Draws) -> list[Routine]:
    """Dinner and then drinks, at places of the host's choosing."""
    hour = draws.between(19, 20.3)
    table = host.choose("meal", host.home, guide, draws)
    bar = host.choose("night", table, guide, draws)
    return [Routine(hour, 0.12, 0.9, "meal", table), Routine(hour + 1.9, 0.12, 0.75, "night", bar)]


def _spend_day(
    person: Person, plans: list[Routine], midnight: int, diary: Diary, guide: Guide, draws: Draws
) -> None:
    unit, here, free = draws.unit, person.home, midnight
    for hour, leeway, odds, purpose, usual, loyalty in plans:
        if unit() > odds * person.keenness:
            if usual and purpose in LONG_STAYS:
                here = usual  # there all the same, so the next stop is chosen from there
            continue
        if unit() < WHIM_ODDS and hour < 19:
            here = person.choose(draws.pick(WHIMS), here, guide, draws)
        elif usual and unit() < loyalty:
            here = usual
        else:
            here = person.choose(purpose, here, guide, draws)
        time = max(midnight + int(draws.around(hour, leeway) * 60) * 60, free)
        free = time + SHORTEST_STAY
        diary.append((time, here))
        person.haunts[here.purpose].append(here)
        person.seen.add(here.name)
        if purpose in LONG_STAYS and unit() < SECOND_CHECK_IN_ODDS:
            free += int(draws.between(25, 80)) * 60
            diary.append((free - SHORTEST_STAY, here))
