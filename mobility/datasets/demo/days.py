"""The weeks as they are lived: plans kept or dropped, whims, and evenings out with friends."""

from mobility.core.clock import DAY
from mobility.datasets.demo.draws import Draws
from mobility.datasets.demo.people import Guide, Person, Routine
from mobility.datasets.demo.venues import Venue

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
                _spend_day(person, plans, FIRST_DAY + day * DAY, diaries[number], guide, draws)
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
