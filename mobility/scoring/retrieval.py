"""Places that the user has never visited but might, found by several bounded look-ups that vote."""

import numpy as np

from mobility.arrays import Floats, Ints, best_first
from mobility.clock import HOUR
from mobility.scoring.columns import Columns
from mobility.scoring.peers import Peers
from mobility.scoring.record import MOST_VISITS, Record

MOST_NEW_PLACES = 100
_ANCHORS = 16


def retrieve(record: Record, peers: Peers) -> tuple[Ints, Columns]:
    """The candidates, the user's own places first, and each look-up's votes for them."""
    ballots = _ballots(record, peers)
    found = np.concatenate([record.places, *(places for places, _ in ballots.values())])
    pool, slot = np.unique(found, return_inverse=True)
    own, slot = slot[: len(record.places)], slot[len(record.places) :]
    source = np.arange(len(ballots)).repeat([len(places) for places, _ in ballots.values()])
    weights = np.concatenate([weights for _, weights in ballots.values()])
    votes = np.bincount(source * len(pool) + slot, weights, len(ballots) * len(pool)).reshape(
        len(ballots), -1
    )

    promise = votes.sum(axis=0)
    for visited in (record.known, record.case.own.place[:-MOST_VISITS]):
        position = np.minimum(pool.searchsorted(visited), len(pool) - 1)
        promise[position[pool[position] == visited]] = 0
    new = best_first(promise)[:MOST_NEW_PLACES]
    chosen = np.concatenate([own, new[promise[new] > 0]])
    return pool[chosen], dict(zip(ballots, np.log1p(300 * votes[:, chosen]), strict=True))


def _ballots(record: Record, peers: Peers) -> dict[str, tuple[Ints, Floats]]:
    """For each look-up, the places that it names and the weight of each mention."""
    history, now = record.case.history, record.case.now.time
    crowd, last = history.crowd, record.visits.place[-1:]
    anchors = record.places[:_ANCHORS]
    pull = np.sqrt(record.promise[:_ANCHORS])
    fresh = 0.3 + 1 / (1 + max(record.days_ago[-1], 0) * 8)  # how much the last place still says

    def shared(places: Ints, weights: Floats | None, total: float) -> tuple[Ints, Floats]:
        weights = np.ones(len(places)) if weights is None else weights
        return places, weights * (total / (weights.sum() + 5 * weights.max(initial=1e-9)))

    around, anchor = crowd.discovered_near(anchors, 0.5, 16)
    onward, origin = crowd.after(anchors, 24)
    theirs = crowd.of(peers.closest, 40)
    closeness = (peers.alike(peers.closest) + 3 * peers.together(peers.closest))[theirs.owner]
    latest = history.everyone.take(slice(-300, None))
    return {
        "distance+crowd:found beside last": shared(crowd.discovered_near(last, 0.5, 60)[0], None, fresh),
        "distance+crowd:found near last": shared(crowd.discovered_near(last, 2.0, 80)[0], None, fresh),
        "distance+crowd:found around last": shared(crowd.discovered_near(last, 8.0, 60)[0], None, 0.5),
        "distance+crowd:found near usual places": shared(around, pull[anchor], 1.5),
        "moves+crowd:anyone's next": shared(crowd.after(last, 100)[0], None, 0.5 * fresh),
        "peers:next from usual places": shared(onward, pull[origin], 0.5),
        "peers:their places": shared(
            theirs.place, closeness * (1 + 20 / (1 + (now - theirs.time) / HOUR)), 0.7
        ),
        "crowd:busy now": shared(latest.place, 1 / (2 + (now - latest.time) / HOUR), 0.4),
    }
