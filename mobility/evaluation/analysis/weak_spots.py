"""The few kinds of case that stand out. Half of the users find them, and the other half must agree."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR, SATURDAY, Clock
from mobility.core.errors import MobilityError
from mobility.evaluation.analysis.browsing import RARE_VISITS

MOST_KINDS = 4
FEWEST_USERS = 6  # with cases of a kind, in each half
FEWEST_CASES = 15  # of a kind, among the users who find it,
SMALLEST_SHARE = 0.02  # and as a share of their cases
LARGEST_SHARE = 0.5  # of the cases that earlier kinds leave
THRESHOLD = 1.96  # standard errors: the end of a 95% interval
CASE_COLUMNS = ["own_visits", "truth_visits", "gap", "moved_km", "category"]  # format 1 lacks them
_CATEGORIES = 12
_SHORTLIST = 24
_WITH_TWO_CONDITIONS = 0.9  # a second condition must earn its words


class Condition(NamedTuple):
    words: str
    holds: Bools


ConditionNames = tuple[str, ...]  # one or two, which make a kind of case


def conditions_of(cases: pd.DataFrame, timezone: str) -> dict[str, Condition]:
    """The conditions that can describe a case, by name. None holds where its column is blank."""
    _, weekday, hour = Clock(timezone).calendar(cases["time"].to_numpy())
    weekend = weekday >= SATURDAY
    own, visits, gap, km = (
        cases[name].to_numpy() for name in ("own_visits", "truth_visits", "gap", "moved_km")
    )
    ih, stay, fast = (cases[name].to_numpy(bool) for name in ("ih", "stay", "fast"))
    categories = cases["category"][cases["category"] != ""].value_counts().index[:_CATEGORIES]
    found = {
        "ooh": ("the place is new to the user", ~ih),
        "ih": ("the user has been to the place before", ih),
        "rare": ("the user has been to the place once or twice", ih & (visits <= RARE_VISITS)),
        "occasional": ("the user has been to the place 3 to 9 times", (visits > RARE_VISITS) & (visits < 10)),
        "usual": ("the user has been to the place 10 times or more", visits >= 10),
        "stay": ("the user stayed put", stay),
        "move": ("the user moved", ~stay),
        "near": ("the user moved under 1 km", ~stay & (km < 1)),
        "middling": ("the user moved 1 to 5 km", (km >= 1) & (km < 5)),
        "far": ("the user moved 5 km or more", km >= 5),
        "fast": ("the user has a habit at this weekday and hour", fast),
        "hard": ("the user has no habit at this weekday and hour", ~fast),
        "soon": ("the previous visit was within the hour", gap <= HOUR),
        "hours": ("the previous visit was 1 to 6 hours before", (gap > HOUR) & (gap <= 6 * HOUR)),
        "day": ("the previous visit was 6 to 24 hours before", (gap > 6 * HOUR) & (gap <= DAY)),
        "days": ("the previous visit was over a day before", gap > DAY),
        "short": ("the user has under 50 earlier visits", own < 50),
        "long": ("the user has 200 earlier visits or more", own >= 200),
        "night": ("it is night (22:00 to 06:00)", (hour >= 22) | (hour < 6)),
        "morning": ("it is morning (06:00 to 11:00)", (hour >= 6) & (hour < 11)),
        "daytime": ("it is daytime (11:00 to 17:00)", (hour >= 11) & (hour < 17)),
        "evening": ("it is evening (17:00 to 22:00)", (hour >= 17) & (hour < 22)),
        "weekday": ("it is a weekday", ~weekend),
        "weekend": ("it is the weekend", weekend),
        **{
            f"category={quote(name, safe='')}": (
                f"the place's category is {name}",
                (cases["category"] == name).to_numpy(),
            )
            for name in categories
        },
    }
    return {name: Condition(*each) for name, each in found.items()}


def id_of(kinds: Sequence[ConditionNames]) -> str:
    """The id of the last kind, less the cases of those before it."""
    return "/".join("+".join(kind) for kind in kinds)


def kind_named(name: str, conditions: dict[str, Condition]) -> Condition:
    """The words and the cases of an id from `id_of`."""
    *earlier, last = kinds = [kind.split("+") for kind in name.split("/")]
    if any(part not in conditions for kind in kinds for part in kind):
        raise MobilityError(f"These cases have no cause or kind with the id {name[:80]!r}.")
    holds = _holds(last, conditions)
    for kind in earlier:
        holds &= ~_holds(kind, conditions)
    words = ", and ".join(conditions[part].words for part in last)
    return Condition(words[0].upper() + words[1:], holds)


def checking_half(users: "pd.Series[str]") -> Bools:
    """A seeded half of the users, which is the same for any run on these cases."""
    numbers, distinct = pd.factorize(users, sort=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % 2 == 1)[numbers]


def standing_out(
    conditions: dict[str, Condition], values: Floats, users: "pd.Series[str]", either_sign: bool = False
) -> list[ConditionNames]:
    """Kinds of case with a higher mean than the rest, or with `either_sign` one further from zero.

    Each is sought among the cases that the earlier ones leave. The search ends at the first kind that the
    checking users do not bear out, so the chance of any false finding is that of a single test.
    """
    numbers, checking = pd.factorize(users)[0], checking_half(users)
    left, found = np.ones(len(values), bool), list[ConditionNames]()
    fewest = max(FEWEST_CASES, SMALLEST_SHARE * (~checking).sum())
    while len(found) < MOST_KINDS:
        finders, checkers = left & ~checking, left & checking
        for kind, sign in _shortlist(conditions, finders, values, fewest, either_sign):
            holds = _holds(kind, conditions)
            if _strength(holds, finders, sign * values, numbers, either_sign) >= THRESHOLD:
                break
        else:
            break
        if _strength(holds, checkers, sign * values, numbers, either_sign) < THRESHOLD:
            break
        found.append(kind)
        left &= ~holds
    return found


def _holds(kind: Sequence[str], conditions: dict[str, Condition]) -> Bools:
    return np.logical_and.reduce([conditions[name].holds for name in kind])


def _shortlist(
    conditions: dict[str, Condition], among: Bools, values: Floats, fewest: float, either_sign: bool
) -> list[tuple[ConditionNames, int]]:
    """The kinds that account for most of the values' variance, best first, each with its direction."""
    if (size := int(among.sum())) < 2 * fewest:
        return []
    names, table = list(conditions), np.array([each.holds[among] for each in conditions.values()], float)
    counts, sums, overall = table @ table.T, (table * values[among]) @ table.T, values[among].mean()
    rated = []
    for a, b in (*((n, n) for n in range(len(names))), *combinations(range(len(names)), 2)):
        narrows = a == b or counts[a, b] < min(counts[a, a], counts[b, b])
        if narrows and fewest <= (count := counts[a, b]) <= size * LARGEST_SHARE:
            sign = -1 if either_sign and sums[a, b] < 0 else 1
            excess = sign * (sums[a, b] - count * overall) / (count * (size - count)) ** 0.5
            excess *= 1 if a == b else _WITH_TWO_CONDITIONS
            rated.append((excess, tuple(dict.fromkeys((names[a], names[b]))), sign))
    return [(kind, sign) for _, kind, sign in sorted(rated, key=lambda each: -each[0])[:_SHORTLIST]]


def _strength(holds: Bools, among: Bools, values: Floats, users: Ints, above_zero: bool) -> float:
    """In standard errors, how far the kind's mean is above the rest's, and perhaps above zero too.

    It is a score test, summed by user, since one person's cases are alike.
    """
    holds, values, users = holds[among], values[among], users[among]
    if np.count_nonzero(np.bincount(users[holds])) < FEWEST_USERS:
        return 0.0
    terms = [(holds - holds.mean()) * (values - values.mean()), *([holds * values] if above_zero else [])]
    sums = [np.bincount(users, each) for each in terms]
    return min(float(each.sum() / (np.linalg.norm(each) or 1)) for each in sums)
