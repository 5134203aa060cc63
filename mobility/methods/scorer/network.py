"""The ranker: a small network scores each candidate, and a softmax shares out the probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Ints
from mobility.methods.scorer.features.candidates import Features
from mobility.methods.scorer.features.columns import Float32Array, kinds_of
from mobility.methods.scorer.segments import Segments
from mobility.tracing.events import EVIDENCE_KINDS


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
            table, context = self.table[rows].copy("F"), self.context[one].copy()
            yield FeatureBatch(
                Segments(self.cases.sizes[one]), table, self.category[rows], context, self.last_category[one]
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
            features.cases,
            (features.table.values.T - self.centre) * self.scale,
            self.category_row[np.minimum(features.category, unknown)],
            (features.context.values.T - self.context_centre) * self.context_scale,
            self.category_row[np.minimum(features.last_category, unknown)],
        )


class Activations(NamedTuple):
    first: Float32Array  # each layer's values before its rectifier
    second: Float32Array
    scores: Float32Array  # for each candidate
    none: Float32Array  # for each case, the score of "none of these"


@dataclass(frozen=True)
class Weights:
    """A linear score plus two rectified layers. The first layer also hears the context and the categories."""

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
    scaler: Scaler
    weights: Weights


def _chord(values: Float32Array, reference: Float32Array) -> Float32Array:
    return (np.maximum(values, 0) + np.maximum(reference, 0)) / (np.abs(values) + np.abs(reference) + 1e-20)


@cache
def _kind_matrix(names: tuple[str, ...]) -> Float32Array:
    return np.array([[kinds_of(name)[0] == kind for kind in EVIDENCE_KINDS] for name in names], np.float32)
