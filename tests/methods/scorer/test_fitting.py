import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from mobility.core.clock import DAY
from mobility.core.errors import CancelledError
from mobility.datasets.model import Dataset
from mobility.methods.scorer import training as fitting
from mobility.methods.scorer.scorer import Scorer
from mobility.methods.scorer.training import examples, sample_rows
from tests.methods.scorer.towns import TRAINING_END, case_at, large_city, scorer_of
from tests.support.cities import City


class Fits(list):
    """A progress report that counts how many fits began."""

    def __call__(self, label, done, total):
        if "reading" in label and done == 0:
            self.append(label)


def test_a_fit_is_reproducible_stored_and_redone_if_damaged(home):
    town, fits = large_city(), Fits()

    def answer():
        return scorer_of(town, fits)(case_at(town, -1))

    first = answer()
    assert answer() == first
    assert len(fits) == 1
    (path,) = home.glob("fits/*/*.npz")
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes(64) + whole[middle + 64 :]):
        path.write_bytes(damaged)
        assert answer() == first
    assert len(fits) == 4


def test_other_training_data_or_an_ablation_gets_its_own_fit():
    fits = Fits()
    for town, without in ((large_city(0), []), (large_city(1), []), (large_city(1), ["stay_move"])):
        scorer_of(town, fits, without)(case_at(town, -1))
    assert len(fits) == 3


def test_several_who_ask_at_once_share_one_fit():
    town, fits = large_city(), Fits()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: scorer_of(town, fits)(case_at(town, -1)), range(4)))
    assert len(fits) == 1
    assert all(answer == answers[0] for answer in answers)


def test_a_cancelled_fit_leaves_nothing_behind_and_can_be_run_again(home):
    def cancel(label, done, total):
        if "learning" in label:
            raise CancelledError("Stopped.")

    town = large_city()
    with pytest.raises(CancelledError):
        scorer_of(town, cancel)(case_at(town, -1))
    assert not list(home.glob("fits/*/*.npz"))
    assert scorer_of(town)(case_at(town, -1)).fitted


def test_another_process_finds_the_fit_and_needs_no_fitting_library():
    town = large_city()
    here = scorer_of(town)(case_at(town, -1))
    script = (
        "import sys; from tests.methods.scorer.towns import *; town = large_city(); "
        "print(scorer_of(town, print)(case_at(town, -1)), {'scipy', 'sklearn'} & set(sys.modules))"
    )
    there = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert there.stdout.strip() == f"{here} set()"


@pytest.mark.parametrize("until", [TRAINING_END, TRAINING_END - 20 * DAY])
def test_a_saved_fit_gives_the_same_answers_even_if_the_history_was_too_short_for_one(until, tmp_path):
    town, saved, loaded = large_city(), Scorer(), Scorer()
    saved.fit(town.before(until))
    saved.save_fit(tmp_path)
    loaded.load_fit(tmp_path)
    scored = loaded.score(case_at(town, -1))
    assert scored == saved.score(case_at(town, -1))
    assert scored.fitted is (until == TRAINING_END)


def test_fits_that_overlap_each_keep_to_one_thread_and_leave_the_limit_as_it_was(monkeypatch):
    pools, seen, gradient = ThreadpoolController().select(user_api="blas"), [], fitting.gradient

    def threads():
        return {pool["num_threads"] for pool in pools.info() if "numpy" in pool["filepath"]}

    def watched(*arguments):
        slopes = gradient(*arguments)
        seen.extend(threads())
        return slopes

    monkeypatch.setattr(fitting, "gradient", watched)
    before, training = threads(), large_city().before(TRAINING_END)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: Scorer(seed).fit(training), range(3)))
    assert set(seen) <= {1}
    assert threads() == before


def test_a_fit_for_sessions_survives_people_who_arrive_late_and_open_a_session_with_every_visit():
    dataset = large_city().dataset
    visits = dataset.visit_frame()
    visits["session"] = np.arange(len(visits))
    visits["user"] += "-" + (visits["time"] // (3 * DAY)).astype(str)
    town = City(Dataset.from_frames(dataset.info, visits, dataset.places))
    scorer = Scorer()
    scorer.fit(town.before(int(town.visits.time[-1]), session_only=True))
    assert scorer.network


def test_the_gradient_matches_finite_differences():
    training, rng = large_city().before(TRAINING_END), np.random.default_rng(0)
    some = examples(training, sample_rows(training, rng)[:30], rng)
    scaler = fitting._scaler(training, [some.features], frozenset())
    training_batch = some.packed(scaler).unpacked()
    start = {
        name: array + 0.03 * rng.standard_normal(array.shape)
        for name, array in fitting._initial(scaler, rng)._asdict().items()
    }

    def loss(arrays):
        seen, total = fitting.Weights(**arrays).forward(training_batch.features), 0
        for case, rows in enumerate(some.features.cases.slices()):
            scores = np.append((seen.scores + training_batch.correction)[rows], seen.none[case])
            truths = [row - rows.start for row in some.truth if rows.start <= row < rows.stop]
            total += np.logaddexp.reduce(scores) - scores[truths[0] if truths else -1]
        return total

    for name, slope in fitting.gradient(fitting.Weights(**start), training_batch)._asdict().items():
        step = 1e-7 * rng.standard_normal(slope.shape)
        change = loss(start | {name: start[name] + step}) - loss(start | {name: start[name] - step})
        assert change / 2 == pytest.approx((slope * step).sum(), rel=1e-3), name
