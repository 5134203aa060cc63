"""Changing anything at or after the target time changes no step and no answer, for every method."""

import numpy as np
import pandas as pd
import pytest

from mobility.core.clock import HOUR
from mobility.datasets.model import Dataset
from mobility.evaluation.audit import first_change
from mobility.evaluation.outcomes import case_at
from mobility.history import Timeline
from mobility.history.splits import row_split
from mobility.methods.baselines.finetuned.catalogue import FINE_TUNED
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from mobility.methods.registry import METHODS
from mobility.tracing.events import ModelCalled, Scored
from tests.support.cities import random_city
from tests.support.endpoint import endpoint, well_behaved


def with_another_future(dataset, time, rng):
    """Later visits are dropped, moved and reassigned. Strangers and new places arrive at `time` itself."""
    visits = dataset.visit_frame()
    future = visits[visits["known"] > time].sample(frac=0.7, random_state=rng)
    delay = rng.integers(4, size=len(future)) * HOUR
    future = future.assign(
        user=rng.choice([*dataset.user_ids, "stranger"], len(future)),
        place=rng.choice([*dataset.place_ids, "new"], len(future)),
        time=future["time"] + delay,
        known=future["known"] + delay,
    )
    sudden = pd.DataFrame({"user": ["stranger", *dataset.user_ids], "place": "new", "time": time, "known": 0})
    new_place = pd.DataFrame([{"id": "new", "x": -73.0, "y": 41.5, "category": "Unheard of"}])
    everything = pd.concat([visits[visits["known"] <= time], sudden, future], ignore_index=True)
    return Dataset.from_frames(dataset.info, everything, pd.concat([dataset.places, new_place]))


def as_stays(dataset, rng):
    """Visits that become known up to three hours after they begin."""
    visits = dataset.visit_frame()
    known = (visits["time"] + rng.integers(4, size=len(visits)) * HOUR).groupby(visits["user"]).cummax()
    return Dataset.from_frames(dataset.info, visits.assign(known=known), dataset.places)


@pytest.fixture
def both_worlds(tmp_path, monkeypatch):
    """For each config, frozen and not: its trace on the data, and on the data with another future."""

    def run(dataset, row, configs, rng):
        real = Timeline(dataset)
        query, end = case_at(real, row)[0], row_split(real)
        worlds = []
        for name, world in (("real", real), (row, Timeline(with_another_future(dataset, query.time, rng)))):
            # A workspace each, so that neither is handed the other's fit or replies.
            monkeypatch.setenv("MOBILITY_HOME", str(tmp_path / str(name)))
            contexts = [
                RunContext(config, end, frozen=frozen) for config in configs for frozen in (False, True)
            ]
            worlds.append([Predictor(context, world).trace(query) for context in contexts])
        return list(zip(*worlds, strict=True))

    return run


def assert_unchanged(pairs):
    for real, other in pairs:
        assert real.ranking, real.events
        assert first_change(real, other) is None, real.events[0]


# The trained baselines would be fitted hundreds of times here. Their own tests look for leaks.
NETWORKS = {*TRAINED, *FINE_TUNED}
ON_RULES = [configure(name) for name in METHODS if METHODS[name].model != "required" and name not in NETWORKS]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_method_on_rules_sees_the_future(seed, both_worlds):
    rng, dataset = np.random.default_rng(seed), random_city(seed).dataset
    dataset = as_stays(dataset, rng) if seed % 2 else dataset
    inside_training, after_it = rng.integers(100, 700, size=3), rng.integers(740, 900, size=3)
    for row in (*inside_training, *after_it):
        assert_unchanged(both_worlds(dataset, row, ON_RULES, rng))


@pytest.mark.slow
def test_a_scorer_that_really_fits_sees_no_future(both_worlds):
    rng, dataset = np.random.default_rng(0), random_city(7, visits=1400).dataset
    first_test_row = int(dataset.time.searchsorted(row_split(Timeline(dataset))))
    for row, fitted in ((900, False), (first_test_row, True), (1350, True)):
        pairs = both_worlds(dataset, row, ON_RULES, rng)
        assert_unchanged(pairs)
        assert {scored.fitted for real, _ in pairs for scored in real.all(Scored)} == {fitted}


@pytest.mark.slow
def test_no_prompt_holds_the_future(both_worlds):
    rng, dataset = np.random.default_rng(1), random_city(1).dataset

    def script(body):
        reply = well_behaved(body)
        for number, call in enumerate(reply.get("tool_calls", ())):
            call["id"] = f"call_{len(body['messages'])}_{number}"  # they are random otherwise
        return reply

    with endpoint(script) as server:
        configs = [
            configure(method.name, without=frozenset({"fast-path"} & set(method.parts)), model=server.model())
            for method in METHODS.values()
            if method.model != "never"
        ]
        pairs = [pair for row in (400, 850) for pair in both_worlds(dataset, row, configs, rng)]
    assert_unchanged(pairs)
    assert {real.events[0].method for real, _ in pairs if real.first(ModelCalled)} == {
        r.name for r in configs
    }


LEAKS = {
    "popularity over all the data": lambda case: np.bincount(case.history._timeline.visits.place).argsort()[
        ::-1
    ],
    "visits at the target time itself": lambda case: (
        case.history._timeline.before(case.query.time + 1).recent(case.query.user, 1).place
    ),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leaky_predictor_fails(leak, both_worlds):
    def leaky(case):
        return LEAKS[leak](case)

    pairs = both_worlds(
        random_city(0).dataset, 400, [configure(leaky, in_process=True)], np.random.default_rng(0)
    )
    with pytest.raises(AssertionError, match="leaky"):
        assert_unchanged(pairs)
