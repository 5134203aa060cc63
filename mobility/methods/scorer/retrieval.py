"""The candidates: the user's own places, and new ones for which several bounded look-ups vote."""

from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Floats, Ints
from mobility.core.clock import HOUR
from mobility.methods.scorer.features.columns import Block
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.weighted_visits import MOST_VISITS, WeightedVisits
from mobility.methods.scorer.numeric import grouped, leaders

MOST_NEW_PLACES = 80
# Each look-up's say in the vote: just after the user was last seen, and long after.
SOURCES = {
    "distance+crowd:found beside last": (1.3, 0.3),
    "distance+crowd:found near last": (1.3, 0.3),
    "distance+crowd:found around last": (0.5, 0.5),
    "distance+crowd:found near usual places": (1.5, 1.5),
    "moves+crowd:anyone's next": (0.65, 0.15),
    "crowd:next from usual places": (0.5, 0.5),
    "crowd:peers' places": (0.7, 0.7),
    "crowd:busy now": (0.4, 0.4),
}
_SAY = np.array(list(SOURCES.values())).T
_ANCHORS = 12  # the user's leading places, around which to look
_SCALES = np.array([0, 1, 2] + [0] * _ANCHORS)
_DISCOVERIES = np.array([50, 60, 40] + [14] * _ANCHORS)
_MOVES = np.array([100] + [20] * _ANCHORS)
_PEER_VISITS, _LATEST_VISITS = 30, 200


class Retrieved(NamedTuple):
    places: Ints  # `record.places`, then the new ones, most promising first
    votes: Block


def retrieve(record: WeightedVisits, peers: Peers) -> Retrieved:
    own = len(record.places)
    places, source, weights = _mentions(record, peers)
    pool, slot, _, _ = grouped(np.concatenate([record.places, places]))
    votes = np.bincount(source * len(pool) + slot[own:], weights, len(SOURCES) * len(pool))
    votes = votes.reshape(len(SOURCES), -1)
    votes = votes / (votes.sum(axis=1, keepdims=True) + 5)

    fresh = 1 / (1 + abs(record.days_ago[-1]) * 8)
    promise = np.array([fresh, 1 - fresh]) @ _SAY @ votes
    visited = np.concatenate([record.known, record.case.own.place[:-MOST_VISITS]])
    position = pool[:-1].searchsorted(visited)
    promise[position[pool[position] == visited]] = 0
    new = leaders(promise, MOST_NEW_PLACES)
    chosen = np.concatenate([slot[:own], new[promise[new] > 0]])
    return Retrieved(pool[chosen], Block(tuple(SOURCES), np.log(1 + 300 * votes[:, chosen])))


def _mentions(record: WeightedVisits, peers: Peers) -> tuple[Ints, Ints, Floats]:
    """Every place that a look-up names, with the look-up's position in `SOURCES` and the mention's weight."""
    history, now, last = record.case.history, record.case.now.time, record.case.last_place
    crowd = history.crowd
    origins = np.concatenate([[last] * 3, record.places[:_ANCHORS]])
    pull = np.concatenate([[1] * 3, np.sqrt(record.promise[:_ANCHORS] / record.promise[0])])
    near = crowd.discoveries_near(origins, _SCALES[: len(origins)], _DISCOVERIES[: len(origins)])
    onward = crowd.after(origins[2:], _MOVES[: len(origins) - 2])
    theirs = crowd.of(peers.closest, _PEER_VISITS)
    latest = history.latest(_LATEST_VISITS)
    places = np.concatenate([near.place, onward.place, theirs.place, latest.place])
    source = np.concatenate(
        [
            np.minimum(near.owner, 3),
            np.minimum(onward.owner, 1) + 4,
            np.array([6, 7]).repeat([len(theirs.place), latest.size]),
        ]
    )
    weights = np.concatenate(
        [
            pull[near.owner],
            pull[2:][onward.owner],
            peers.closeness[theirs.owner] * (1 + 20 * HOUR / (now - theirs.time + HOUR)),
            5 * HOUR / (now - latest.time + HOUR),
        ]
    )
    return places, source, weights
