"""The candidates: the user's own places, and new ones for which several bounded look-ups vote."""

import numpy as np

from mobility.core.arrays import Floats, Ints, ranges
from mobility.core.clock import HOUR
from mobility.history.crowd import GroupedVisits
from mobility.methods.scorer.features.columns import FeatureBlock, Float32Array
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.weighted_visits import MOST_VISITS, WeightedVisits
from mobility.methods.scorer.offsets import offsets
from mobility.methods.scorer.segments import Groups, Segments, grouped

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
_ANCHORS = 12  # the user's leading places, around which to look
_DISCOVERIES, _SCALES = np.array([50, 60, 40, 14]), np.array([0, 1, 2, 0])
_MOVES = np.array([100, 20])
_PEER_VISITS, _LATEST_VISITS = 30, 200
_MOST_KNOWN = 20_000


class Retrieval:
    """Each case has a segment of `places`: its own, then new ones, each by priority."""

    def __init__(self, past: WeightedVisits, peers: Peers) -> None:
        size, known = len(past.cases), past.known
        # A place is not new just because the user's history is too long to be read whole.
        older = past.cases.crowd.found_by(past.cases.user, _MOST_KNOWN * (past.segments.sizes >= MOST_VISITS))
        case, places, source, weights = _mentions(past, peers)
        mentions = len(case)
        pool = grouped(
            np.concatenate([case, known.cases.owner, Segments(older.sizes).owner]),
            np.concatenate([places, known.value, older.place]),
            size,
        )
        slot, visited = pool.slot[:mentions], pool.slot[mentions:]
        votes = np.bincount(source * len(pool.value) + slot, weights, len(_LOOK_UPS) * len(pool.value))
        self._signals = _signals(past, pool, votes.reshape(len(_LOOK_UPS), -1).astype(np.float32))

        fresh = 1 / (1 + np.abs(past.days_ago[past.last]) * 8)
        priority = np.exp((pool.cases.each(_LATER + (_SOON - _LATER) * fresh) * self._signals).sum(axis=0))
        priority[visited] = 0
        found = pool.cases.sums((priority > 0).astype(np.int64))
        new, news = pool.cases.leaders(priority, np.minimum(found, MOST_NEW_CANDIDATES))
        self.cases = Segments(past.own.sizes + news.sizes)
        chosen = np.empty(self.cases.stops[-1], np.int64)
        chosen[ranges(self.cases.stops - news.sizes, past.own.sizes)] = visited[past.kept]
        chosen[ranges(self.cases.stops, news.sizes)] = new
        self.places, self._chosen = pool.value[chosen], chosen

    def support(self, rows: Ints) -> FeatureBlock:
        """What each look-up said of these candidates."""
        return FeatureBlock(tuple(_SIGNALS), self._signals.take(self._chosen[rows], axis=1))


def _signals(past: WeightedVisits, pool: Groups, votes: Float32Array) -> Float32Array:
    """A row for each of `_SIGNALS`, and a column for each place in the pool."""
    places, each = past.cases.places, pool.cases.each
    votes /= each(pool.cases.sums(votes) + 5)
    east, north = offsets(places, each(past.last_place), pool.value)

    def bucket(cases: Segments, place: Ints) -> Ints:
        return cases.owner * _CATEGORY_BUCKETS + (places.category[place] & (_CATEGORY_BUCKETS - 1))

    known = past.known
    finds = np.bincount(
        bucket(known.cases, known.value),
        past.likeness["hours"][past.first] + 0.2,
        len(past.cases) * _CATEGORY_BUCKETS,
    )
    alike = finds[bucket(pool.cases, pool.value)] * (places.category[pool.value] >= 0)
    others = votes.sum(axis=0) + 0.001, np.sqrt(east**2 + north**2) + 0.2, alike + 0.3
    return np.log(np.concatenate([1 + 300 * votes, others], dtype=np.float32))


def _mentions(past: WeightedVisits, peers: Peers) -> tuple[Ints, Ints, Ints, Floats]:
    """Each mention of a place: its case, the place, the position in `_LOOK_UPS`, and its weight."""
    cases, crowd, size = past.cases, past.cases.crowd, len(past.cases)
    leading, anchors = past.own.first(_ANCHORS)
    every = np.arange(size)
    # The last place is looked around at three scales, and the anchors at one.
    case = np.concatenate([every, every, every, anchors.owner])
    origins = np.concatenate([past.last_place] * 3 + [past.places[leading]])
    pull = np.sqrt(past.priority[leading] / anchors.each(past.priority[past.own.starts]))
    pull = np.concatenate([np.ones(3 * size), pull])
    look_up = np.minimum(np.arange(len(case)) // size, 3)
    near = crowd.discoveries_near(case, origins, _SCALES[look_up], _DISCOVERIES[look_up])
    once = slice(2 * size, None)
    onward = crowd.after(case[once], origins[once], _MOVES[look_up[once] - 2])
    peer_case = peers.cases.owner
    theirs, latest = crowd.of(peer_case, peers.closest, _PEER_VISITS), crowd.latest(_LATEST_VISITS)

    def hours_ago(case: Ints, seen: GroupedVisits) -> Floats:
        return (cases.time[case].repeat(seen.sizes) - seen.time) / HOUR

    sizes = np.concatenate([near.sizes, onward.sizes, theirs.sizes, latest.sizes])
    source = np.concatenate([look_up, look_up[once] + 2, np.full(len(peer_case), 6), np.full(size, 7)])
    weights = np.concatenate(
        [
            pull.repeat(near.sizes),
            pull[once].repeat(onward.sizes),
            peers.closeness.repeat(theirs.sizes) * (1 + 20 / (hours_ago(peer_case, theirs) + 1)),
            5 / (hours_ago(every, latest) + 1),
        ]
    )
    return (
        np.concatenate([case, case[once], peer_case, every]).repeat(sizes),
        np.concatenate([near.place, onward.place, theirs.place, latest.place]),
        source.repeat(sizes),
        weights,
    )
