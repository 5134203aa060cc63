"""Fitting the network to a training split, by Adam on the likelihood of each case's true place."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Ints
from mobility.core.progress import Progress
from mobility.history import History
from mobility.methods.scorer.features import Features, features_of
from mobility.methods.scorer.network import Scaler, Weights, allowed, one_thread, weight_shapes
from mobility.methods.scorer.retrieval import Candidates
from mobility.methods.scorer.segments import Float32Array

MOST_CASES = 150_000  # which bounds a fit's time and memory
_FROZEN_SHARE = 0.1  # so that one fit also serves evaluations whose statistics are frozen
_LONGEST_FREEZE = 0.3  # of the training split's length
# This many of the user's leading places, and of the new ones, are always kept. The rest are sampled.
_SURE_OWN, _SURE_NEW = 6, 2.5
_CASES_A_BATCH = 96
_THREADS = 2
_BATCHES_FOR_SCALES = 24
_FIRST_LAYER, _SECOND_LAYER = 64, 32
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 5000, 4, 8
_RATE, _WARM_UP_STEPS = 0.008, 30
_SPREAD = {"table": 0.5, "context": 0.2, "second": 1, "output": 0.3}  # at the start. The others start at 0
_DECAY = {"context": 0.9, "first_bias": 0, "second_bias": 0, "none_bias": 0}
_USUAL_DECAY = 0.3
_MOST_CATEGORIES = 400
_FIXED_POINT_SCALE = 128  # features wait as 16-bit integers, which halves a fit's memory


class Examples(NamedTuple):
    """Past visits as cases to learn from, each with a sample of its candidates."""

    features: Features
    correction: Float32Array  # added to each score, as a sampled candidate stands in for those left out
    truth: Ints  # the positions of the candidates that were visited. A case may have none

    def packed(self, scaler: Scaler) -> "Examples":
        """The same examples, standardised and in 16 bits, as they wait in memory."""
        features = scaler.standardised(self.features)
        table = np.rint(features.table * _FIXED_POINT_SCALE).clip(-32767, 32767).astype(np.int16)
        return self._replace(features=features._replace(table=table))

    def unpacked(self) -> "Examples":
        """Packed examples, ready for a step."""
        table = np.multiply(self.features.table, 1 / _FIXED_POINT_SCALE, dtype=np.float32)
        return self._replace(features=self.features._replace(table=table))


def sample_rows(training: History, rng: np.random.Generator) -> Ints:
    """Every past case, in random order. Where there are too many, the recent ones are likelier to be kept."""
    rows = training.past_cases
    draw = rng.exponential(size=len(rows)) / (0.1 + rows / len(training))
    return rng.permutation(rows[np.argsort(draw, kind="stable")[:MOST_CASES]])


def examples(training: History, rows: Ints, rng: np.random.Generator) -> Examples:
    """These `rows` of the training visits as cases, each seen only through the history before it."""
    visits, times = training.everyone, training.asked_at[rows]
    start, end = visits.time[0], visits.time[-1]
    freeze = rng.random(len(rows)) * np.minimum(_LONGEST_FREEZE * (end - start), times - start)
    is_frozen = rng.random(len(rows)) < _FROZEN_SHARE
    horizons = np.where(is_frozen, times - np.maximum(freeze, 0).astype(np.int64), times)
    # Where a freeze would hide all of a user's visits, as it can with sessions, there would be no case.
    _, seen = training.batch(visits.user[rows], times, horizons).own(most=1, recent=1)
    horizons = np.where(seen > 0, horizons, times)
    found = Candidates(training.batch(visits.user[rows], times, horizons))
    is_truth = found.places == found.cases.each(visits.place[rows])
    chance = np.minimum(np.where(found.is_new, _SURE_NEW, _SURE_OWN) / (found.rank + 1), 1)
    chosen = (rng.random(len(chance)) < chance) | is_truth
    correction = -np.log(chance[chosen], dtype=np.float32)
    return Examples(features_of(found, chosen), correction, np.flatnonzero(is_truth[chosen]))


def fit(training: History, removed: frozenset[str], seed: int, progress: Progress) -> tuple[Scaler, Weights]:
    """Fit a network. The same training rows and seed always give the same one."""
    rng = np.random.default_rng(seed)
    scaler, batches = _read(training, removed, rng, progress)
    return scaler, _train(_initial(scaler, rng), batches, rng, progress)


def _read(
    training: History, removed: frozenset[str], rng: np.random.Generator, progress: Progress
) -> tuple[Scaler, list[Examples]]:
    """Turn the past cases into batches. The first few decide how features are standardised."""
    rows = sample_rows(training, rng)
    parts = np.array_split(rows, math.ceil(len(rows) / _CASES_A_BATCH))
    label = "Fitting the scorer: reading past cases"
    progress(label, 0, len(parts))
    # Each part has a generator of its own, so the threads' timing changes nothing.
    pool = ThreadPoolExecutor(_THREADS)
    try:
        read = pool.map(partial(examples, training), parts, rng.spawn(len(parts)))
        first = list(islice(read, _BATCHES_FOR_SCALES))
        scaler = _scaler(training, [some.features for some in first], removed)
        batches = []
        for some in chain(first, read):
            batches.append(some.packed(scaler))
            progress(label, len(batches), len(parts))
    finally:
        pool.shutdown(cancel_futures=True)
    return scaler, batches


def _scaler(training: History, sample: list[Features], removed: frozenset[str]) -> Scaler:
    """Measure each feature on a `sample`, and choose the categories that get weights of their own."""
    table = np.concatenate([each.table for each in sample])
    context = np.concatenate([each.context for each in sample])
    # The commonest categories get a row of weights each. The others share row 0.
    category = training.places.category[training.everyone.place]
    visits = np.bincount(category[category >= 0])
    common = np.argsort(-visits, kind="stable")[: 0 if "taste" in removed else _MOST_CATEGORIES]
    category_row = np.zeros(len(visits) + 1, np.int64)
    category_row[common] = np.arange(len(common)) + 1
    return Scaler(
        centre=table.mean(axis=0),
        scale=_scale(table) * allowed(sample[0].names, removed),
        context_centre=context.mean(axis=0),
        context_scale=_scale(context) * allowed(sample[0].context_names, removed),
        category_row=category_row,
    )


def _scale(values: Float32Array) -> Float32Array:
    """What to multiply each feature by. One that never varied gets zero, since nothing was learnt of it."""
    return (np.ptp(values, axis=0) > 0) / (values.std(axis=0) + np.float32(0.05))


def _initial(scaler: Scaler, rng: np.random.Generator) -> Weights:
    """The weights to start from."""
    arrays = {}
    for name, shape in weight_shapes(scaler, _FIRST_LAYER, _SECOND_LAYER).items():
        spread = np.float32(_SPREAD.get(name, 0) / math.sqrt(shape[0]))
        arrays[name] = rng.standard_normal(shape, np.float32) * spread
    arrays["none_bias"] += 3
    return Weights(**arrays)


def _train(
    weights: Weights, batches: list[Examples], rng: np.random.Generator, progress: Progress
) -> Weights:
    """Improve the weights in place, by AdamW with a warm-up and a cosine decay."""
    arrays = weights._asdict()
    moments = {name: (np.zeros_like(array), np.zeros_like(array)) for name, array in arrays.items()}
    epochs = min(max(round(_STEPS / len(batches)), _FEWEST_EPOCHS), _MOST_EPOCHS)
    order = np.concatenate([rng.permutation(len(batches)) for _ in range(epochs)])
    for step, position in enumerate(order, start=1):
        if step % 20 == 0 or step == len(order):
            progress("Fitting the scorer: learning", step, len(order))
        rate = _RATE * min(step / _WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * step / len(order))) / 2
        with one_thread():
            slopes = gradient(weights, batches[position].unpacked())
        for name, slope in slopes._asdict().items():
            mean, square = moments[name]
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            arrays[name] *= 1 - rate * _DECAY.get(name, _USUAL_DECAY)
            arrays[name] -= rate * math.sqrt(1 - 0.99**step) * mean / (np.sqrt(square) + 1e-6)
    return weights


def gradient(weights: Weights, some: Examples) -> Weights:
    """The slope of some examples' negative log-likelihood along every weight."""
    batch = some.features
    activations = weights.forward(batch)
    cases, scores = batch.cases, activations.scores + some.correction
    top = np.maximum(np.maximum.reduceat(scores, cases.starts), activations.none)
    odds, none_odds = np.exp(np.maximum(scores - cases.each(top), -30)), np.exp(activations.none - top)
    total = cases.sums(odds) + none_odds
    error = odds / cases.each(total)
    error[some.truth] -= 1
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
    """The sum of the `rows` in each group. SciPy is slow to import, and only a fit needs it."""
    from scipy.sparse import csc_array

    members = np.ones(len(group), rows.dtype), group, np.arange(len(group) + 1)
    return csc_array(members, shape=(groups, len(group))) @ rows
