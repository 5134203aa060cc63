"""From a case to ranked candidates with probabilities and reasons."""

from contextlib import AbstractContextManager
from functools import cache, lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from mobility.core.arrays import best_first
from mobility.core.progress import Progress, silent
from mobility.history import History
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.scorer.builtin import builtin_network
from mobility.methods.scorer.features.candidates import Candidates
from mobility.methods.scorer.network import FeatureBatch, Network
from mobility.methods.scorer.training import fit
from mobility.tracing.events import DIRECT, EVIDENCE_KINDS, Answered, Events, Ranked, Scored

FEWEST_CASES = 1000  # a fit on fewer past cases than this is not trusted
NEW_PLACES = 10
_builtin_network = lru_cache(16)(builtin_network)


class Scorer:
    """Our ranker: a small network over a wide retrieval. Give it to either agent as its `ranker`.

    Args:
        seed: Decides which past cases it learns from, and its starting weights.
    """

    ranks_without_a_fit = True  # so a case inside the training split gets the built-in weights

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.removed: frozenset[str] = frozenset()
        self.network: Network | None = None

    def without_evidence(self, kinds: frozenset[str]) -> "Scorer":
        """An unfitted copy that is blind to these `kinds` of evidence."""
        blind = Scorer(self.seed)
        blind.removed = self.removed | kinds
        return blind

    def fit(self, training: History, progress: Progress = silent) -> None:
        """Learn from the past cases in `training`, a `History`, and report to `progress`."""
        if len(training.past_cases) >= FEWEST_CASES:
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
        with _one_thread():
            search = Candidates(case)
            features = search.features(np.arange(len(search.candidates)))
            network = self.network or _builtin_network(
                features.table.names, features.context.names, self.removed
            )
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
                kind: tuple(part)
                for kind, part in zip(EVIDENCE_KINDS.values(), rounded, strict=True)
                if any(part)
            },
            new_places=tuple(search.candidates[order[order >= search.own][:NEW_PLACES]].tolist()),
            fitted=self.network is not None,
        )


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _one_thread() -> AbstractContextManager[object]:
    """On matrices this small, more threads only burn time, and could change the last digits of a fit."""
    return _thread_pools().limit(limits=1, user_api="blas")
