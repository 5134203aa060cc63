"""The ranker: a small network scores each candidate, and a softmax shares out the probability."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from mobility.core.arrays import Ints
from mobility.methods.scorer.features import Features
from mobility.methods.scorer.segments import Float32Array
from mobility.tracing.events import EVIDENCE_KINDS

# The hand-set weights, chosen by reasoning and on synthetic cities. Counts enter as logs, so with weights
# that sum to a little over 1, a place's probability is roughly its share of the visits in like circumstances.
_HAND_SET = {
    "recency:visited": 1.0,
    "recency:any count": 0.1,
    "habit:hour*month count": 0.4,
    "habit:hour*weekday count": 0.2,
    "moves:wait*month count": 0.1,
    "moves+habit:wait*hour count": 0.2,
    "moves:lately from here count": 0.1,
    "moves:from here*same wait count": 0.2,
    "stay:last place": -1.2,
    "stay+moves:wait*month odds": 0.4,
    "distance:usual step": 0.1,
    "distance:speed": -1.1,
    "distance:from last": -0.35,
    "distance+recency:month within 1.0 km": 0.15,
    "taste+habit:hour*month of this kind": 0.15,
    "crowd:others today": 0.3,
    "crowd+habit:hours": 0.5,
}
_SHARPNESS = 1.15

_THREAD_LIMIT_LOCK = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep NumPy's matrix products on one thread, for a short block.

    On matrices this small, more threads only burn time, and could change the last digits of a fit. The limit
    is the whole process's, so jobs that overlap take turns.
    """
    with _THREAD_LIMIT_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class Scaler(NamedTuple):
    """How features are standardised. A scale of zero turns a feature off."""

    centre: Float32Array
    scale: Float32Array
    context_centre: Float32Array
    context_scale: Float32Array
    category_row: Ints  # the last entry is for places with no category, or with one that training never saw

    def standardised(self, features: Features) -> Features:
        """The features centred and scaled, with each category as its row of the weights."""
        unknown = len(self.category_row) - 1
        return features._replace(
            table=(features.table - self.centre) * self.scale,
            category=self.category_row[np.minimum(features.category, unknown)],
            context=(features.context - self.context_centre) * self.context_scale,
            last_category=self.category_row[np.minimum(features.last_category, unknown)],
        )


class Activations(NamedTuple):
    """What the network works out on its way to the scores."""

    first: Float32Array  # each layer's values before its rectifier
    second: Float32Array
    scores: Float32Array  # for each candidate
    none: Float32Array  # for each case, the score of "none of these"


class Weights(NamedTuple):
    """A linear score plus two rectified layers. The first layer also reads the context and the categories."""

    linear: Float32Array
    table: Float32Array
    context: Float32Array
    category: Float32Array
    last_category: Float32Array
    first_bias: Float32Array
    second: Float32Array
    second_bias: Float32Array
    output: Float32Array
    none: Float32Array
    none_bias: Float32Array

    def forward(self, batch: Features) -> Activations:
        """Score a batch of standardised features."""
        first = batch.table @ self.table
        first += self.category.take(batch.category, axis=0)
        shared = batch.context @ self.context + self.last_category[batch.last_category] + self.first_bias
        first += shared.repeat(batch.cases.sizes, axis=0)
        second = self.second_layer(first)
        scores = np.maximum(second, 0) @ self.output + batch.table @ self.linear
        return Activations(first, second, scores, batch.context @ self.none + self.none_bias)

    def second_layer(self, first: Float32Array) -> Float32Array:
        return np.maximum(first, 0) @ self.second + self.second_bias

    def explain(self, batch: Features, activations: Activations, rows: Ints) -> Float32Array:
        """What each kind of evidence adds to these rows' scores, over an average candidate of the one case.

        Each rectifier is replaced by its chord between the two candidates (DeepLIFT's rescale rule),
        which makes the network linear between them, so the parts add up to the difference in score.
        """
        average = np.full(len(batch.table), 1 / len(batch.table), np.float32)
        first = average @ activations.first
        slope = (_chord(activations.second[rows], self.second_layer(first)) * self.output) @ self.second.T
        slope *= _chord(activations.first[rows], first)
        by_feature = (batch.table[rows] - average @ batch.table) * (slope @ self.table.T + self.linear)
        parts = by_feature @ _kind_matrix(batch.names)
        category = self.category[batch.category]
        by_category = slope * (category[rows] - average @ category)
        parts[:, list(EVIDENCE_KINDS).index("taste")] += by_category.sum(axis=1)
        return parts


def weight_shapes(scaler: Scaler, first: int, second: int) -> dict[str, tuple[int, ...]]:
    """The shape of each array of `Weights`, for layers of these two widths."""
    features, context = len(scaler.scale), len(scaler.context_scale)
    categories = scaler.category_row.max() + 1
    return {
        "linear": (features,),
        "table": (features, first),
        "context": (context, first),
        "category": (categories, first),
        "last_category": (categories, first),
        "first_bias": (first,),
        "second": (first, second),
        "second_bias": (second,),
        "output": (second,),
        "none": (context,),
        "none_bias": (1,),
    }


def hand_set_network(features: Features, removed: frozenset[str]) -> tuple[Scaler, Weights]:
    """A linear ranker for a history that is too short for a fit. No real dataset shaped its weights."""
    scaler = Scaler(
        centre=np.zeros(len(features.names), np.float32),
        scale=allowed(features.names, removed),
        context_centre=np.zeros(len(features.context_names), np.float32),
        context_scale=allowed(features.context_names, removed),
        category_row=np.zeros(1, np.int64),
    )
    shapes = weight_shapes(scaler, first=0, second=0)
    arrays = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    for name, weight in _HAND_SET.items():
        arrays["linear"][features.names.index(name)] = weight
    arrays["linear"] *= _SHARPNESS
    # The more often a user goes somewhere new, the likelier it is that no candidate is right.
    arrays["none"][features.context_names.index("recency:month new")] = 1
    arrays["none_bias"][0] = 3.5
    return scaler, Weights(**arrays)


def allowed(names: tuple[str, ...], removed: frozenset[str]) -> Float32Array:
    """1 for each feature that uses none of the `removed` kinds of evidence, and 0 for the rest."""
    return np.array([removed.isdisjoint(_kinds_of(name)) for name in names], np.float32)


def _kinds_of(name: str) -> list[str]:
    """The kinds of evidence that a feature uses."""
    return name.partition(":")[0].split("+")


def _chord(values: Float32Array, reference: Float32Array) -> Float32Array:
    """The slope of a rectifier between each value and its reference."""
    return (np.maximum(values, 0) + np.maximum(reference, 0)) / (np.abs(values) + np.abs(reference) + 1e-20)


@cache
def _kind_matrix(names: tuple[str, ...]) -> Float32Array:
    """A row for each feature, with a 1 under the kind of evidence that explains it."""
    return np.array([[_kinds_of(name)[0] == kind for kind in EVIDENCE_KINDS] for name in names], np.float32)
