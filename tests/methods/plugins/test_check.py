import numpy as np
import pytest

import mobility
from mobility.methods.baselines.finetuned.catalogue import FINE_TUNED
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.registry import METHODS
from tests.support.endpoint import endpoint

OURS = [method for method in METHODS.values() if method.name not in {*TRAINED, *FINE_TUNED}]


@pytest.mark.slow
@pytest.mark.parametrize("method", OURS, ids=lambda method: method.name)
def test_our_methods_pass(method, town):
    with endpoint() as server:
        mobility.check_method(
            method.name, "random", model=server.model() if method.model != "never" else None
        )


@pytest.mark.slow
def test_by_default_the_city_is_large_enough_for_a_real_fit(home):
    mobility.check_method("agentmob-plus")
    assert max(path.stat().st_size for path in home.glob("fits/*/*.npz")) > 10_000


class RandomFit:
    def fit(self, training):
        self.order = np.random.default_rng().permutation(training.all_places)

    def rank(self, case):
        return self.order


class CountsOnce:
    order = None

    def rank(self, case):
        if self.order is None:
            self.order = case.history.latest(50).place
        return self.order


class PeeksInFit:
    def fit(self, training):
        self.order = training._timeline.visits.place[::-1]

    def rank(self, case):
        return self.order[self.order < len(case.places)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "fault"),
    [
        (RandomFit, "not repeatable"),
        (CountsOnce, "not repeatable"),
        (PeeksInFit, "sees the future"),
        (lambda case: case.history._timeline.whole().recent(case.query.user, 1).place % 5, "sees the future"),
        (lambda case: [len(case.places), 0], "nobody had visited yet"),
        (lambda case: [], "answered no case"),
    ],
)
def test_a_faulty_method_fails(method, fault, town):
    with pytest.raises(mobility.MobilityError, match=fault):
        mobility.check_method(method, "random")
