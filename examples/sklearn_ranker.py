"""A scikit-learn ranker, alone and behind Tool4POI. It needs `pip install scikit-learn`.

mobility evaluate demo --method examples/sklearn_ranker.py:Ranker --split validation --set examples=500
mobility app --plugin examples/sklearn_ranker.py
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mobility


def _features(case: mobility.Case) -> tuple[np.ndarray, np.ndarray]:
    """The candidates, which are the user's places and anyone's latest moves from here, and a row for each."""
    own, onward = case.own, case.history.moves_from(case.last_place)[-200:]
    places = np.unique(np.concatenate([own.place, case.recent.place, onward]))

    def count(visited: np.ndarray) -> np.ndarray:
        return np.log1p(np.bincount(places.searchsorted(visited), minlength=len(places)))

    columns = (
        count(own.place),
        count(own.place[np.cos((own.hour - case.now.hour) * np.pi / 12) > 0.9]),
        count(own.place[own.previous == case.last_place]),
        count(case.recent.place),
        count(onward),
        places == case.last_place,
        np.log1p(case.places.distance_km(case.last_place, places)),
    )
    return places, np.column_stack(columns)


class Ranker:
    """A logistic regression on counts and distance."""

    def __init__(self, examples: int = 2000, seed: int = 0) -> None:
        self.examples, self.seed = examples, seed

    def fit(self, training: mobility.History) -> None:
        tables, labels = [], []
        for case, truth in mobility.past_cases(training, self.examples, self.seed):
            places, table = _features(case)
            tables.append(table)
            labels.append(places == truth)
        self.classifier = None
        # The first few visits of a dataset may lack a right or a wrong candidate to learn from.
        if labels and len(set(np.concatenate(labels))) == 2:
            self.classifier = make_pipeline(StandardScaler(), LogisticRegression())
            self.classifier.fit(np.concatenate(tables), np.concatenate(labels))

    def rank(self, case: mobility.Case) -> dict[int, float]:
        places, table = _features(case)
        odds = np.exp(self.classifier.decision_function(table) if self.classifier else table[:, 0])
        return dict(zip(places, odds / odds.sum(), strict=True))


ranked_tool4poi = mobility.Tool4Poi(ranker=Ranker)
