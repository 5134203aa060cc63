"""The candidates: the user's own places, and new ones for which several bounded look-ups vote."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Floats, Ints, ranges
from mobility.core.clock import HOUR
from mobility.history.batch import CaseBatch, GroupedVisits
from mobility.methods.scorer.own_visits import MOST_VISITS, WeightedVisits, offsets
from mobility.methods.scorer.segments import Float32Array, Groups, Segments, grouped

MOST_NEW_CANDIDATES = 120
# Each signal's weight in a place's priority: just after the user was last seen, and long after. They come
# from a logistic regression on first visits in the training splits of New York and city B.
_LOOK_UPS = {
    "distance+crowd:found beside last": (-0.14, -0.46),
    "distance+crowd:found near last": (-0.29, 0.12),
    "distance+crowd:found around last": (0.01, 0.19),
    "distance+crowd:found near usual places": (0.1, 0.52),
    "moves+crowd:anyone's next": (-0.02, -0.22),
    "crowd:next from usual places": (0.25, 0.15),
    "crowd:peers' places": (0.01, 0.45),
    "crowd:busy now": (-0.16, 0.76),
}
_SIGNALS = _LOOK_UPS | {
    "crowd+distance+moves:votes": (0.43, 0.53),
    "distance:far": (-1.55, -0.32),
    "taste+habit:finds of this kind": (0.61, 0.31),
}
_SOON, _LATER = np.array(list(_SIGNALS.values()), np.float32).T[..., None]
_CATEGORY_BUCKETS = 1 << 9  # categories are tallied by the low bits of their number
_USUAL_PLACES = 12  # the user's leading places, around which to look
_MOST_KNOWN = 20_000  # places that a user with a very long history is remembered to have visited

_PEERS = 12
_PLACES_FOR_PEERS, _VISITS_FOR_PEERS = 32, 36  # peers are sought among the latest visits to leading places
_TOGETHER_SECONDS = 900
# People are looked up by the low bits of their number, so that a case costs the same however many there are.
_PERSON_BITS = 13


class Peers:
    """The people who go where each case's user goes, or who are there at the same time.

    Attributes:
        closest, closeness: Each case's closest people, and how close they are.
        cases: Which of them belong to each case.
    """

    def __init__(self, past: WeightedVisits) -> None:
        cases = past.cases
        leading, places = past.own.first(_PLACES_FOR_PEERS)
        seen = cases.visits_to(places.owner, past.places[leading], _VISITS_FOR_PEERS)
        visits = Segments(seen.sizes)
        case, place = visits.each(places.owner), visits.owner
        is_user = seen.user == cases.user[case]
        people = grouped(case, seen.user, len(cases))

        # Sharing a quiet place says more than sharing a station, and a first visit counts a person once.
        rarity = visits.each(1 / np.sqrt(visits.sums(seen.first.astype(float)) + 2))
        alike = np.bincount(people.slot, rarity * (0.1 + seen.first) * ~is_user)

        # Two visits in a row to one place are a meeting if they are close, and one of them is the user's.
        close = np.abs(seen.time[1:] - seen.time[:-1]) < _TOGETHER_SECONDS
        meetings = np.flatnonzero(close & (is_user[1:] != is_user[:-1]) & (place[1:] == place[:-1]))
        companion = np.where(is_user[meetings], meetings + 1, meetings)
        together = np.bincount(people.slot[companion], rarity[companion], len(alike))

        closeness = alike + 3 * together
        best, self.cases = people.cases.highest(closeness, _PEERS)
        self.closest, self.closeness = people.value[best], closeness[best]
        self._ties = np.zeros((2, len(alike) + 1), np.float32)  # column 0 serves every stranger
        self._ties[:, 1:] = alike, together
        self._column = np.zeros(len(cases) << _PERSON_BITS, np.int32)
        self._column[_person_key(people.cases.owner, people.value)] = np.arange(1, len(alike) + 1)

    def ties(self, case: Ints, users: Ints) -> Float32Array:
        """How many places each of these people shares with a case's user, and how many moments."""
        return self._ties.take(self._column.take(_person_key(case, users)), axis=1)


def _person_key(case: Ints, users: Ints) -> Ints:
    return case << _PERSON_BITS | users & ((1 << _PERSON_BITS) - 1)


class Candidates:
    """The candidates of some cases.

    Attributes:
        past, peers: The users' own visits, and the people like them.
        places, cases: The candidates, and which belong to each case: the user's own, then new ones.
        is_new: For each candidate, whether the user has never been there.
        rank: Its position by priority, among the case's own places or among its new ones.
    """

    def __init__(self, batch: CaseBatch) -> None:
        self.past = past = WeightedVisits(batch)
        self.peers = Peers(past)
        known = past.known
        case, place, look_up, weight = _votes(past, self.peers)
        # A place is not new just because the user's history is too long to be read whole.
        is_long = past.segments.sizes >= MOST_VISITS
        older = batch.own_discoveries(np.where(is_long, _MOST_KNOWN, 0))
        pool = grouped(
            np.concatenate([case, known.cases.owner, Segments(older.sizes).owner]),
            np.concatenate([place, known.value, older.place]),
            len(batch),
        )
        voted, visited = np.split(pool.slot, [len(case)])
        size = len(pool.value)
        totals = np.bincount(look_up * size + voted, weight, len(_LOOK_UPS) * size)
        signals = _signals(past, pool, totals.reshape(len(_LOOK_UPS), size).astype(np.float32))

        # Keep the new places that have the highest priority.
        just_seen = 1 / (1 + np.abs(past.days_ago[past.last]) * 8)
        weights = _LATER + (_SOON - _LATER) * just_seen
        priority = np.exp((pool.cases.each(weights) * signals).sum(axis=0))
        priority[visited] = 0
        found = pool.cases.sums((priority > 0).astype(np.int64))
        new, new_by_case = pool.cases.highest(priority, np.minimum(found, MOST_NEW_CANDIDATES))

        # Lay out each case's own places, and then its new ones.
        self.cases = Segments(past.own.sizes + new_by_case.sizes)
        chosen = np.empty(self.cases.stops[-1], np.int64)
        chosen[ranges(self.cases.stops - new_by_case.sizes, past.own.sizes)] = visited[past.kept]
        chosen[ranges(self.cases.stops, new_by_case.sizes)] = new
        self.places, self._chosen, self._signals = pool.value[chosen], chosen, signals
        position, own = self.cases.rank, self.cases.each(past.own.sizes)
        self.is_new = position >= own
        self.rank = np.where(self.is_new, position - own, position)

    def support(self, rows: Ints) -> dict[str, Float32Array]:
        """What each look-up said of these candidates."""
        return dict(zip(_SIGNALS, self._signals.take(self._chosen[rows], axis=1), strict=True))


def _signals(past: WeightedVisits, pool: Groups, votes: Float32Array) -> Float32Array:
    """A row for each of `_SIGNALS`, and a column for each place in the pool."""
    places, known, each = past.cases.places, past.known, pool.cases.each
    shares = votes / each(pool.cases.sums(votes) + 5)
    east, north = offsets(places, each(past.last_place), pool.value)

    def bucket(cases: Segments, place: Ints) -> Ints:
        return cases.owner * _CATEGORY_BUCKETS + (places.category[place] & (_CATEGORY_BUCKETS - 1))

    finds = np.bincount(
        bucket(known.cases, known.value),
        weights=past.likeness["hours"][past.first] + 0.2,
        minlength=len(past.cases) * _CATEGORY_BUCKETS,
    )
    of_this_kind = finds[bucket(pool.cases, pool.value)] * (places.category[pool.value] >= 0)
    others = shares.sum(axis=0) + 0.001, np.sqrt(east**2 + north**2) + 0.2, of_this_kind + 0.3
    return np.log(np.concatenate([1 + 300 * shares, others], dtype=np.float32))


def _votes(past: WeightedVisits, peers: Peers) -> list[NDArray[Any]]:
    """Run the look-ups. Each visit that one finds is a vote for its place.

    Returns four arrays: each vote's case, its place, its position in `_LOOK_UPS`, and its weight.
    """
    cases = past.cases
    every_case, last = np.arange(len(cases)), past.last_place
    leading, by_case = past.own.first(_USUAL_PLACES)
    usual_case, usual = by_case.owner, past.places[leading]
    usual_weight = np.sqrt(past.priority[leading] / by_case.each(past.priority[past.own.starts]))

    def hours_ago(case: Ints, seen: GroupedVisits) -> Floats:
        return (cases.time[case].repeat(seen.sizes) - seen.time) / HOUR

    near_usual = cases.discoveries_near(usual_case, usual, scale=0, count=14)
    after_usual = cases.moves_from(usual_case, usual, count=20)
    peer_case = peers.cases.owner
    of_peers, latest = cases.visits_by(peer_case, peers.closest, count=30), cases.latest_visits(200)
    peer_weight = peers.closeness.repeat(of_peers.sizes) * (1 + 20 / (hours_ago(peer_case, of_peers) + 1))
    look_ups: list[tuple[Ints, GroupedVisits, Floats | float]] = [
        (every_case, cases.discoveries_near(every_case, last, scale=0, count=50), 1.0),
        (every_case, cases.discoveries_near(every_case, last, scale=1, count=60), 1.0),
        (every_case, cases.discoveries_near(every_case, last, scale=2, count=40), 1.0),
        (usual_case, near_usual, usual_weight.repeat(near_usual.sizes)),
        (every_case, cases.moves_from(every_case, last, count=100), 1.0),
        (usual_case, after_usual, usual_weight.repeat(after_usual.sizes)),
        (peer_case, of_peers, peer_weight),
        (every_case, latest, 5 / (hours_ago(every_case, latest) + 1)),
    ]
    votes = []
    for number, (case, seen, weight) in enumerate(look_ups):
        size = len(seen.place)
        votes.append((case.repeat(seen.sizes), seen.place, np.full(size, number), np.full(size, weight)))
    return [np.concatenate(column) for column in zip(*votes, strict=True)]
