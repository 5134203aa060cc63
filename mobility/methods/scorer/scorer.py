"""From a case to ranked candidates with probabilities and reasons."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from threadpoolctl import ThreadpoolController

from mobility.core.arrays import Bools, Ints, best_first
from mobility.core.progress import Progress, silent
from mobility.history import History
from mobility.history.case import NEW_PLACES, RANKING_LENGTH, Case, Query
from mobility.methods.scorer.features.candidates import CandidateBatch
from mobility.methods.scorer.hand_set import hand_set_network
from mobility.methods.scorer.network import FeatureBatch, ScorerNetwork, Weights
from mobility.methods.scorer.training import fit
from mobility.tracing.events import DIRECT, EVIDENCE_KINDS, Answered, Events, Ranked, Scored

FEWEST_PAST_CASES = 1000  # a fit on fewer past cases than this is not trusted
_hand_set_network = lru_cache(16)(hand_set_network)
_worked_out: WeakKeyDictionary[History, tuple["Scorer", Query, Scored]] = WeakKeyDictionary()


class Scorer:
    """Our ranker: a small network over a wide retrieval. Give it to either agent as its `ranker`.

    Args:
        seed: Decides its starting weights, and the order and sample of what it learns from.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.removed: frozenset[str] = frozenset()
        self.network: ScorerNetwork | None = None

    def without_evidence(self, kinds: frozenset[str]) -> "Scorer":
        """An unfitted copy that is blind to these `kinds` of evidence."""
        blind = Scorer(self.seed)
        blind.removed = self.removed | kinds
        return blind

    def fit(self, training: History, progress: Progress = silent) -> None:
        """Learn from the past cases in `training`, a `History`, and report to `progress`."""
        if len(training.past_cases) >= FEWEST_PAST_CASES:
            with _one_thread():
                self.network = fit(training, self.removed, self.seed, progress)

    def rank(self, case: Case) -> Events:
        """The events that answer a `case`."""
        yield (scored := self.score(case))
        ranking, probabilities = scored.places[:RANKING_LENGTH], scored.probabilities[:RANKING_LENGTH]
        yield Ranked(DIRECT, ranking, probabilities)
        yield Answered(ranking, probabilities, scored.new_places)

    def score(self, case: Case) -> Scored:
        """The candidates of a `case`, with their probabilities and what each kind of evidence adds."""
        scorer, query, scored = _worked_out.get(case.history, (None, None, None))
        return scored if scored and scorer is self and query == case.query else self._score_all([case])[0]

    def work_ahead(self, cases: Sequence[Case]) -> None:
        """Score some dozens of `cases` together, which is much cheaper, and gives just what `score` would."""
        for case, scored in zip(cases, self._score_all(cases), strict=True):
            _worked_out[case.history] = self, case.query, scored

    def _score_all(self, cases: Sequence[Case]) -> list[Scored]:
        columns = [(case.recent.user[-1], case.query.time, case.history.horizon) for case in cases]
        latest = max((case.history for case in cases), key=lambda history: (history.time, history.horizon))
        with _one_thread():
            found = CandidateBatch(latest.batch(*np.array(columns).T))
            features = found.features(np.ones(len(found.places), bool))
            names = features.table.names
            network = self.network or _hand_set_network(names, features.context.names, self.removed)
            batches = network.scaler.standardised(features).split()
            return [
                self._scored(network.weights, batch, names, found.places[rows], found.is_new[rows])
                for batch, rows in zip(batches, found.cases.slices(), strict=True)
            ]

    def _scored(
        self, weights: Weights, batch: FeatureBatch, names: tuple[str, ...], places: Ints, is_new: Bools
    ) -> Scored:
        activations = weights.forward(batch)
        order = best_first(activations.scores.astype(float))
        parts = weights.explain(batch, activations, order[:RANKING_LENGTH], names)
        scores = np.concatenate([activations.scores[order], activations.none], dtype=float)
        odds = np.exp(scores - scores.max())
        # Rounding down keeps the event short, and always leaves something for "none of these".
        probabilities = np.floor(odds[:-1] * (999_999 / odds.sum())) / 1e6
        rounded = parts.T.astype(float).round(3).tolist()
        return Scored(
            places=tuple(places[order].tolist()),
            probabilities=tuple(probabilities.tolist()),
            parts={
                kind: tuple(part)
                for kind, part in zip(EVIDENCE_KINDS.values(), rounded, strict=True)
                if any(part)
            },
            new_places=tuple(places[order[is_new[order]][:NEW_PLACES]].tolist()),
            fitted=self.network is not None,
        )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[object]:
    """On matrices this small, more threads only burn time, and could change the last digits of a fit."""
    return _thread_pools().limit(limits=1, user_api="blas")
