"""From a case to ranked candidates with probabilities and reasons."""

import zlib
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from mobility.core.arrays import best_first
from mobility.core.progress import Progress
from mobility.history import History
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.scorer.builtin import builtin_network
from mobility.methods.scorer.cache import cached
from mobility.methods.scorer.features.candidates import Candidates, Features
from mobility.methods.scorer.features.columns import KINDS, KINDS_OF_TOOL
from mobility.methods.scorer.network import FeatureBatch, Network
from mobility.methods.scorer.training import fit
from mobility.tracing.events import Scored

FEWEST_CASES = 1000  # a fit on fewer past cases than this is not trusted
NEW_PLACES = 10


class Scorer:
    """Scores cases. It fits on `training` when a case first needs it, or finds that fit in the workspace.

    `without` names AgentMob tools whose kinds of evidence must play no part.
    """

    def __init__(self, training: History, progress: Progress, without: frozenset[str] = frozenset()) -> None:
        self._training, self._progress = training, progress
        self._removed = frozenset(kind for tool in without for kind in KINDS_OF_TOOL[tool])
        self._can_fit = len(training.past_cases) >= FEWEST_CASES
        self._networks: dict[bool, Network] = {}

    def __call__(self, case: Case) -> Scored:
        fitted = self._can_fit and bool(case.query.time >= self._training.time)
        with _one_thread():
            search = Candidates(case)
            features = search.features(np.arange(len(search.candidates)))
            if fitted not in self._networks:
                self._networks[fitted] = self._fitted(features) if fitted else self._builtin(features)
            network = self._networks[fitted]
            batch = network.inputs.standardised(FeatureBatch.of([features]))
            seen = network.weights.forward(batch)
            order = best_first(seen.scores.astype(float))
            parts = network.weights.explain(batch, seen, order[:RANKING_LENGTH], features.table.names)

        scores = np.concatenate([seen.scores[order], seen.none], dtype=float)
        odds = np.exp(scores - scores.max())
        # Rounding down keeps the event short, and always leaves something for "none of these".
        probabilities = np.floor(odds[:-1] * (999_999 / odds.sum())) / 1e6
        rounded = parts.T.astype(float).round(3).tolist()
        return Scored(
            places=tuple(search.candidates[order].tolist()),
            probabilities=tuple(probabilities.tolist()),
            parts={
                kind: tuple(part) for kind, part in zip(KINDS.values(), rounded, strict=True) if any(part)
            },
            new_places=tuple(search.candidates[order[order >= search.own][:NEW_PLACES]].tolist()),
            fitted=fitted,
        )

    def _builtin(self, like: Features) -> Network:
        return builtin_network(like.table.names, like.context.names, self._removed)

    def _fitted(self, like: Features) -> Network:
        layout = zlib.crc32("|".join(like.table.names + like.context.names).encode())
        key = "-".join([self._training.fingerprint(), f"{layout:08x}", *sorted(self._removed)])
        return cached(key, lambda: fit(self._training, like, self._removed, self._progress), self._progress)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[object]:
    """On matrices this small, more threads only burn time, and could change the last digits of a fit."""
    return _thread_pools().limit(limits=1, user_api="blas")
