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
_MOST_CATEGORIES = 12
_SHORTLIST = 24  # kinds that are tested in each round
_WITH_TWO_CONDITIONS = 0.9  # the handicap of such a kind, so that a simpler one wins a near tie


class CaseTrait(NamedTuple):
    words: str
    holds: Bools


ConditionNames = tuple[str, ...]  # one or two, which make a kind of case


def conditions_of(cases: pd.DataFrame, timezone: str) -> dict[str, CaseTrait]:
    """The conditions that can describe a case, by name. None holds where its column is blank."""
    _, weekday, hour = Clock(timezone).calendar(cases["time"].to_numpy())
    weekend = weekday >= SATURDAY
    own, visits = cases["own_visits"].to_numpy(), cases["truth_visits"].to_numpy()
    gap, km = cases["gap"].to_numpy(), cases["moved_km"].to_numpy()
    ih, stay, fast = (cases[name].to_numpy(bool) for name in ("ih", "stay", "fast"))
    categories = cases["category"][cases["category"] != ""].value_counts().index[:_MOST_CATEGORIES]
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
    }
    for name in categories:
        holds = (cases["category"] == name).to_numpy()
        found[f"category={quote(name, safe='')}"] = (f"the place's category is {name}", holds)
    return {name: CaseTrait(*each) for name, each in found.items()}


def id_of(kinds: Sequence[ConditionNames]) -> str:
    """The id of the last kind, less the cases of those before it."""
    return "/".join("+".join(kind) for kind in kinds)


def kind_named(name: str, conditions: dict[str, CaseTrait]) -> CaseTrait:
    """The words and the cases of an id from `id_of`."""
    kinds = [kind.split("+") for kind in name.split("/")]
    *earlier, last = kinds
    if any(part not in conditions for kind in kinds for part in kind):
        raise MobilityError(f"These cases have no cause or kind with the id {name[:80]!r}.")
    holds = _holds(last, conditions)
    for kind in earlier:
        holds &= ~_holds(kind, conditions)
    words = ", and ".join(conditions[part].words for part in last)
    return CaseTrait(words[0].upper() + words[1:], holds)


def checking_half(users: "pd.Series[str]") -> Bools:
    """A seeded half of the users, which is the same for any run on these cases."""
    numbers, distinct = pd.factorize(users, sort=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % 2 == 1)[numbers]


def standing_out(
    conditions: dict[str, CaseTrait], values: Floats, users: "pd.Series[str]", either_sign: bool = False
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
            return found
        if _strength(holds, checkers, sign * values, numbers, either_sign) < THRESHOLD:
            return found
        found.append(kind)
        left &= ~holds
    return found


def _holds(kind: Sequence[str], conditions: dict[str, CaseTrait]) -> Bools:
    return np.logical_and.reduce([conditions[name].holds for name in kind])


def _shortlist(
    conditions: dict[str, CaseTrait], among: Bools, values: Floats, fewest: float, either_sign: bool
) -> list[tuple[ConditionNames, int]]:
    """The kinds that account for most of the values' variance, best first, each with its direction."""
    size, names = int(among.sum()), list(conditions)
    if size < 2 * fewest:
        return []
    # Entry [a, b] of each product is for the cases that meet both conditions, and [a, a] for one alone.
    table = np.array([each.holds[among] for each in conditions.values()], float)
    counts, sums = table @ table.T, (table * values[among]) @ table.T
    overall = values[among].mean()
    rated: list[tuple[float, ConditionNames, int]] = []
    for a, b in [(a, a) for a in range(len(names))] + list(combinations(range(len(names)), 2)):
        count = counts[a, b]
        if not fewest <= count <= size * LARGEST_SHARE:
            continue
        sign = -1 if either_sign and sums[a, b] < 0 else 1
        excess = sign * (sums[a, b] - count * overall) / (count * (size - count)) ** 0.5
        if a == b:
            rated.append((excess, (names[a],), sign))
        elif count < min(counts[a, a], counts[b, b]):  # otherwise one of the two says it all
            rated.append((excess * _WITH_TWO_CONDITIONS, (names[a], names[b]), sign))
    rated.sort(key=lambda each: -each[0])
    return [(kind, sign) for _, kind, sign in rated[:_SHORTLIST]]


def _strength(holds: Bools, among: Bools, values: Floats, users: Ints, above_zero: bool) -> float:
    """In standard errors, how far the kind's mean is above the rest's, and perhaps above zero too.

    It is a score test, summed by user, since one person's cases are alike.
    """
    holds, values, users = holds[among], values[among], users[among]
    if np.count_nonzero(np.bincount(users[holds])) < FEWEST_USERS:
        return 0.0
    terms = [(holds - holds.mean()) * (values - values.mean())]
    if above_zero:
        terms.append(holds * values)
    sums = [np.bincount(users, each) for each in terms]
    return min(float(each.sum() / (np.linalg.norm(each) or 1)) for each in sums)
