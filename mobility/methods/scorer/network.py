"""The ranker: a small network scores each candidate, and a softmax shares out the probability."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from mobility.core.arrays import Ints
from mobility.methods.scorer.columns import Float32Array, allowed, kinds_of
from mobility.methods.scorer.features import Features
from mobility.methods.scorer.segments import Segments
from mobility.tracing.events import EVIDENCE_KINDS

# The hand-set weights, chosen by reasoning and on synthetic cities. Counts enter as logs, so with weights
# that sum to a little over 1, a place's probability is roughly its share of the visits in like circumstances.
_LINEAR = {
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
_NONE = {"recency:month new": 1.0}
_NONE_BIAS = 3.5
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


class FeatureBatch(NamedTuple):
    """What the network reads: the standardised features of some cases' candidates."""

    cases: Segments
    table: Float32Array  # a row for each candidate
    category: Ints
    context: Float32Array  # a row for each case
    last_category: Ints

    def split(self) -> Iterator["FeatureBatch"]:
        """Each case alone, in arrays of its own, so that its last digits owe nothing to the others."""
        for case, rows in enumerate(self.cases.slices()):
            one = slice(case, case + 1)
            yield FeatureBatch(
                cases=Segments(self.cases.sizes[one]),
                table=self.table[rows].copy("F"),
                category=self.category[rows],
                context=self.context[one].copy(),
                last_category=self.last_category[one],
            )


@dataclass(frozen=True)
class Scaler:
    """How features are standardised. One whose scale is zero has no say."""

    centre: Float32Array
    scale: Float32Array
    context_centre: Float32Array
    context_scale: Float32Array
    category_row: Ints  # the last entry serves no category, and any first seen after training

    def standardised(self, features: Features) -> FeatureBatch:
        unknown = len(self.category_row) - 1
        return FeatureBatch(
            cases=features.cases,
            table=(features.table.values.T - self.centre) * self.scale,
            category=self.category_row[np.minimum(features.category, unknown)],
            context=(features.context.values.T - self.context_centre) * self.context_scale,
            last_category=self.category_row[np.minimum(features.last_category, unknown)],
        )


class Activations(NamedTuple):
    """What the network works out on its way to the scores."""

    first: Float32Array  # each layer's values before its rectifier
    second: Float32Array
    scores: Float32Array  # for each candidate
    none: Float32Array  # for each case, the score of "none of these"


@dataclass(frozen=True)
class Weights:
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

    def forward(self, batch: FeatureBatch) -> Activations:
        first = batch.table @ self.table
        first += self.category.take(batch.category, axis=0)
        shared = batch.context @ self.context + self.last_category[batch.last_category] + self.first_bias
        first += shared.repeat(batch.cases.sizes, axis=0)
        second = self.second_layer(first)
        scores = np.maximum(second, 0) @ self.output + batch.table @ self.linear
        return Activations(first, second, scores, batch.context @ self.none + self.none_bias)

    def second_layer(self, first: Float32Array) -> Float32Array:
        return np.maximum(first, 0) @ self.second + self.second_bias

    def explain(
        self, batch: FeatureBatch, activations: Activations, rows: Ints, names: tuple[str, ...]
    ) -> Float32Array:
        """What each kind of evidence adds to these rows' scores, over an average candidate of the one case.

        Each rectifier is replaced by its chord between the two candidates (DeepLIFT's rescale rule),
        which makes the network linear between them, so the parts add up to the difference in score.
        """
        average = np.full(len(batch.table), 1 / len(batch.table), np.float32)
        first = average @ activations.first
        slope = (_chord(activations.second[rows], self.second_layer(first)) * self.output) @ self.second.T
        slope *= _chord(activations.first[rows], first)
        by_feature = (batch.table[rows] - average @ batch.table) * (slope @ self.table.T + self.linear)
        parts = by_feature @ _kind_matrix(names)
        category = self.category[batch.category]
        by_category = slope * (category[rows] - average @ category)
        parts[:, list(EVIDENCE_KINDS).index("taste")] += by_category.sum(axis=1)
        return parts


@dataclass(frozen=True)
class ScorerNetwork:
    """All that a fit learns."""

    scaler: Scaler
    weights: Weights

    def arrays(self) -> dict[str, Any]:
        """Every array, by name."""
        return vars(self.scaler) | vars(self.weights)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "ScorerNetwork":
        """The network whose `arrays` these are."""
        scaler = Scaler(**{each.name: arrays[each.name] for each in fields(Scaler)})
        weights = Weights(**{each.name: arrays[each.name] for each in fields(Weights)})
        return cls(scaler, weights)


def hand_set_network(
    names: tuple[str, ...], context_names: tuple[str, ...], removed: frozenset[str]
) -> ScorerNetwork:
    """A linear ranker for a history that is too short for a fit. No real dataset shaped its weights."""

    def zeros(*shape: int) -> np.ndarray:
        return np.zeros(shape, np.float32)

    def spelled_out(weights: dict[str, float], every: tuple[str, ...]) -> np.ndarray:
        values = zeros(len(every))
        values[[every.index(name) for name in weights]] = list(weights.values())
        return values

    scaler = Scaler(
        centre=zeros(len(names)),
        scale=allowed(names, removed),
        context_centre=zeros(len(context_names)),
        context_scale=allowed(context_names, removed),
        category_row=np.zeros(1, np.int64),
    )
    weights = Weights(
        linear=_SHARPNESS * spelled_out(_LINEAR, names),
        table=zeros(len(names), 0),
        context=zeros(len(context_names), 0),
        category=zeros(1, 0),
        last_category=zeros(1, 0),
        first_bias=zeros(0),
        second=zeros(0, 0),
        second_bias=zeros(0),
        output=zeros(0),
        none=spelled_out(_NONE, context_names),
        none_bias=zeros(1) + _NONE_BIAS,
    )
    return ScorerNetwork(scaler, weights)


def _chord(values: Float32Array, reference: Float32Array) -> Float32Array:
    """The slope of a rectifier between each value and its reference."""
    return (np.maximum(values, 0) + np.maximum(reference, 0)) / (np.abs(values) + np.abs(reference) + 1e-20)


@cache
def _kind_matrix(names: tuple[str, ...]) -> Float32Array:
    """A row for each feature, with a 1 under the kind of evidence that explains it."""
    return np.array([[kinds_of(name)[0] == kind for kind in EVIDENCE_KINDS] for name in names], np.float32)
