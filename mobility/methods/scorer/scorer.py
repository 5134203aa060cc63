"""The scorer as a method: from a case to ranked candidates, with probabilities and reasons."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mobility.core.arrays import Bools, Ints, best_first
from mobility.core.progress import Progress, silent
from mobility.history import History
from mobility.history.case import NEW_PLACES, RANKING_LENGTH, Case
from mobility.methods.scorer.features import Features, features_of
from mobility.methods.scorer.network import Scaler, Weights, hand_set_network, one_thread
from mobility.methods.scorer.retrieval import Candidates
from mobility.methods.scorer.training import fit
from mobility.tracing.events import EVIDENCE_KINDS, Answered, Events, Ranked, Scored

FEWEST_PAST_CASES = 1000  # a fit on fewer past cases than this is not trusted
_CASES_AT_ONCE = 48
_FILE = "network.npz"


class Scorer:
    """Our ranker: a small network over a wide retrieval. Give it to either agent as its `ranker`.

    Args:
        seed: Decides its starting weights, and the order and sample of what it learns from.
    """

    version = 1

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.removed: frozenset[str] = frozenset()
        self.network: tuple[Scaler, Weights] | None = None

    def without_evidence(self, kinds: frozenset[str]) -> "Scorer":
        """An unfitted copy that is blind to these `kinds` of evidence."""
        blind = Scorer(self.seed)
        blind.removed = self.removed | kinds
        return blind

    def fit(self, training: History, progress: Progress = silent) -> None:
        """Learn from the past cases in `training`, a `History`, and report to `progress`."""
        if len(training.past_cases) >= FEWEST_PAST_CASES:
            self.network = fit(training, self.removed, self.seed, progress)

    def save_fit(self, folder: Path) -> None:
        """Write the fit to a `folder`. A history that was too short for one gives a file with no arrays."""
        arrays = {}
        for part in self.network or ():
            arrays.update(part._asdict())
        np.savez(folder / _FILE, **arrays)

    def load_fit(self, folder: Path) -> None:
        """Read the fit that `save_fit` wrote to a `folder`."""
        with np.load(folder / _FILE) as arrays:
            if arrays.files:
                scaler = Scaler._make(arrays[name] for name in Scaler._fields)
                weights = Weights._make(arrays[name] for name in Weights._fields)
                self.network = scaler, weights
            else:
                self.network = None

    def rank(self, case: Case) -> Events:
        """The events that answer a `case`."""
        yield from _events(self.score(case))

    def rank_many(self, cases: Sequence[Case]) -> list[Events]:
        """The events that `rank` would give for each of a run's `cases`, in a third of the time."""
        answers = []
        for start in range(0, len(cases), _CASES_AT_ONCE):
            answers += [_events(scored) for scored in self._score_all(cases[start : start + _CASES_AT_ONCE])]
        return answers

    def score(self, case: Case) -> Scored:
        """The candidates of a `case`, with their probabilities and what each kind of evidence adds."""
        return self._score_all([case])[0]

    def _score_all(self, cases: Sequence[Case]) -> list[Scored]:
        # The latest history holds all the others, and `batch` cuts it back for each case.
        latest = max((case.history for case in cases), key=lambda history: (history.time, history.horizon))
        batch = latest.batch(
            users=np.array([case.recent.user[-1] for case in cases]),
            times=np.array([case.query.time for case in cases]),
            horizons=np.array([case.history.horizon for case in cases]),
        )
        with one_thread():
            found = Candidates(batch)
            features = features_of(found, np.ones(len(found.places), bool))
            scaler, weights = self.network or hand_set_network(features, self.removed)
            each_case = zip(scaler.standardised(features).split(), found.cases.slices(), strict=True)
            return [
                self._scored(weights, one, found.places[rows], found.is_new[rows]) for one, rows in each_case
            ]

    def _scored(self, weights: Weights, batch: Features, places: Ints, is_new: Bools) -> Scored:
        """Rank and explain the candidates of one case."""
        activations = weights.forward(batch)
        order = best_first(activations.scores.astype(float))
        scores = np.concatenate([activations.scores[order], activations.none], dtype=float)
        odds = np.exp(scores - scores.max())
        # Rounding down keeps the event short, and always leaves something for "none of these".
        probabilities = np.floor(odds[:-1] * (999_999 / odds.sum())) / 1e6
        parts = weights.explain(batch, activations, order[:RANKING_LENGTH])
        by_kind = zip(EVIDENCE_KINDS.values(), parts.T.astype(float).round(3).tolist(), strict=True)
        new = order[is_new[order]][:NEW_PLACES]
        return Scored(
            places=tuple(places[order].tolist()),
            probabilities=tuple(probabilities.tolist()),
            parts={kind: tuple(part) for kind, part in by_kind if any(part)},
            new_places=tuple(places[new].tolist()),
            fitted=self.network is not None,
        )


def _events(scored: Scored) -> Events:
    ranking, probabilities = scored.places[:RANKING_LENGTH], scored.probabilities[:RANKING_LENGTH]
    yield scored
    yield Ranked.direct(ranking, probabilities)
    yield Answered(ranking, probabilities, scored.new_places)
