"""Fitting the network to a training split, by Adam on the likelihood of each case's true place."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Ints
from mobility.core.progress import Progress
from mobility.history import History
from mobility.methods.scorer.examples import Examples, examples, sample_rows
from mobility.methods.scorer.features.candidates import Features
from mobility.methods.scorer.features.columns import Float32Array, in_play
from mobility.methods.scorer.network import FeatureBatch, Scaler, ScorerNetwork, Weights

_CASES_A_BATCH = 96
_THREADS = 2
_BATCHES_FOR_SCALES = 24
_FIRST_LAYER, _SECOND_LAYER = 64, 32
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 5000, 4, 8
_RATE, _WARM_UP_STEPS = 0.008, 30
_DECAY = {"context": 0.9, "first_bias": 0, "second_bias": 0, "none_bias": 0}
_USUAL_DECAY = 0.3
_MOST_CATEGORIES = 400
_FIXED_POINT_SCALE = 128  # features wait as 16-bit integers, which halves a fit's memory


class TrainingBatch(NamedTuple):
    batch: FeatureBatch
    correction: Float32Array  # a sampled candidate stands in for those like it that were left out
    truth: Ints

    @classmethod
    def packed(cls, scaler: Scaler, some: Examples) -> "TrainingBatch":
        batch = scaler.standardised(some.features)
        table: NDArray[Any] = np.rint(batch.table * _FIXED_POINT_SCALE).clip(-32767, 32767).astype(np.int16)
        return cls(batch._replace(table=table), -np.log(some.chance, dtype=np.float32), some.truth)

    def unpacked(self) -> "TrainingBatch":
        table = np.multiply(self.batch.table, 1 / _FIXED_POINT_SCALE, dtype=np.float32)
        return self._replace(batch=self.batch._replace(table=table))


def fit(training: History, removed: frozenset[str], seed: int, progress: Progress) -> ScorerNetwork:
    """The same training rows and seed always give the same network."""
    rng = np.random.default_rng(seed)
    scaler, batches = _read(training, removed, rng, progress)
    return ScorerNetwork(scaler, _train(_initial(scaler, rng), batches, rng, progress))


def _read(
    training: History, removed: frozenset[str], rng: np.random.Generator, progress: Progress
) -> tuple[Scaler, list[TrainingBatch]]:
    rows = sample_rows(training, rng)
    parts = np.array_split(rows, -(-len(rows) // _CASES_A_BATCH))
    progress(label := "Fitting the scorer: reading past cases", 0, len(parts))
    # Each part has a generator of its own, so the threads' timing changes nothing.
    pool = ThreadPoolExecutor(_THREADS)
    try:
        read = pool.map(partial(examples, training), parts, rng.spawn(len(parts)))
        first = list(islice(read, _BATCHES_FOR_SCALES))
        scaler, batches = _scaler(training, [some.features for some in first], removed), []
        for some in chain(first, read):
            batches.append(TrainingBatch.packed(scaler, some))
            progress(label, len(batches), len(parts))
    finally:
        pool.shutdown(cancel_futures=True)
    return scaler, batches


def _scaler(training: History, sample: list[Features], removed: frozenset[str]) -> Scaler:
    table = np.concatenate([each.table.values for each in sample], axis=1).T
    context = np.concatenate([each.context.values for each in sample], axis=1).T
    like = sample[0]
    # The commonest categories get a row of weights each. The others share row 0.
    category = training.places.category[training.everyone.place]
    visits = np.bincount(category[category >= 0])
    common = np.argsort(-visits, kind="stable")[: 0 if "taste" in removed else _MOST_CATEGORIES]
    category_row = np.zeros(len(visits) + 1, np.int64)
    category_row[common] = np.arange(len(common)) + 1
    return Scaler(
        table.mean(axis=0),
        _scale(table) * in_play(like.table.names, removed),
        context.mean(axis=0),
        _scale(context) * in_play(like.context.names, removed),
        category_row,
    )


def _scale(values: Float32Array) -> Float32Array:
    """A feature that never varied in training has no say, since nothing was learnt of it."""
    return (np.ptp(values, axis=0) > 0) / (values.std(axis=0) + np.float32(0.05))


def _initial(scaler: Scaler, rng: np.random.Generator) -> Weights:
    features, context = len(scaler.scale), len(scaler.context_scale)
    categories = scaler.category_row.max() + 1

    def drawn(spread: float, *shape: int) -> Float32Array:
        return rng.standard_normal(shape, np.float32) * np.float32(spread / math.sqrt(shape[0]))

    return Weights(
        linear=drawn(0, features),
        table=drawn(0.5, features, _FIRST_LAYER),
        context=drawn(0.2, context, _FIRST_LAYER),
        category=drawn(0, categories, _FIRST_LAYER),
        last_category=drawn(0, categories, _FIRST_LAYER),
        first_bias=drawn(0, _FIRST_LAYER),
        second=drawn(1, _FIRST_LAYER, _SECOND_LAYER),
        second_bias=drawn(0, _SECOND_LAYER),
        output=drawn(0.3, _SECOND_LAYER),
        none=drawn(0, context),
        none_bias=drawn(0, 1) + 3,
    )


def _train(
    weights: Weights, training_batches: list[TrainingBatch], rng: np.random.Generator, progress: Progress
) -> Weights:
    arrays = vars(weights)
    moments = {name: (np.zeros_like(array), np.zeros_like(array)) for name, array in arrays.items()}
    epochs = min(max(round(_STEPS / len(training_batches)), _FEWEST_EPOCHS), _MOST_EPOCHS)
    order = np.concatenate([rng.permutation(len(training_batches)) for _ in range(epochs)])
    for step, position in enumerate(order, start=1):
        if step % 20 == 0 or step == len(order):
            progress("Fitting the scorer: learning", step, len(order))
        rate = _RATE * min(step / _WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * step / len(order))) / 2
        for name, slope in vars(gradient(weights, training_batches[position].unpacked())).items():
            mean, square = moments[name]
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            arrays[name] *= 1 - rate * _DECAY.get(name, _USUAL_DECAY)
            arrays[name] -= rate * math.sqrt(1 - 0.99**step) * mean / (np.sqrt(square) + 1e-6)
    return weights


def gradient(weights: Weights, training_batch: TrainingBatch) -> Weights:
    """The slope of the batch's negative log-likelihood along every weight."""
    batch, truth = training_batch.batch, training_batch.truth
    activations = weights.forward(batch)
    cases, scores = batch.cases, activations.scores + training_batch.correction
    top = np.maximum(np.maximum.reduceat(scores, cases.starts), activations.none)
    odds, none_odds = np.exp(np.maximum(scores - cases.each(top), -30)), np.exp(activations.none - top)
    total = cases.sums(odds) + none_odds
    error = odds / cases.each(total)
    error[truth] -= 1
    none_error = -cases.sums(error)

    second = (activations.second > 0) * weights.output * error[:, None]
    first = second @ weights.second.T
    first *= activations.first > 0
    by_case = _summed(first, cases.owner, len(top))
    return Weights(
        linear=error @ batch.table,
        table=batch.table.T @ first,
        context=batch.context.T @ by_case,
        category=_summed(first, batch.category, len(weights.category)),
        last_category=_summed(by_case, batch.last_category, len(weights.category)),
        first_bias=by_case.sum(axis=0),
        second=np.maximum(activations.first, 0).T @ second,
        second_bias=second.sum(axis=0),
        output=error @ np.maximum(activations.second, 0),
        none=none_error @ batch.context,
        none_bias=none_error.sum(keepdims=True),
    )


def _summed(rows: Float32Array, group: Ints, groups: int) -> Float32Array:
    from scipy.sparse import csc_array

    members = np.ones(len(group), rows.dtype), group, np.arange(len(group) + 1)
    return csc_array(members, shape=(groups, len(group))) @ rows
