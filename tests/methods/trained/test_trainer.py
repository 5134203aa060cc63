from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mobility
from mobility.core.errors import CancelledError, MobilityError
from mobility.core.progress import silent
from mobility.history.case import Case, Query
from mobility.methods.baselines.trained.catalogue import FPMC, GETNext, Transformer
from mobility.methods.baselines.trained.windows import City, Sequences
from tests.methods.trained.towns import SMALL, TINY, rounds, town
from tests.support.cities import random_city
from tests.support.needs import require_torch

CHANCY = SMALL | {"dropout": 0.3, "epochs": 2, "final_epochs": 2, "negatives": 5}
TRAINING = random_city(0, visits=200).whole()


@pytest.fixture(autouse=True)
def torch():
    require_torch()


def fitted(method, progress=silent, training=TRAINING, checkpoints=None):
    method.fit(training, progress, checkpoints)
    return method.fitted


def weights(fit):
    return {name: array.tobytes() for name, array in fit.weights.items()}


@pytest.mark.parametrize("stop_at", ["epoch 2 of at most 2", "final epoch 1 of 2", "final epoch 2 of 2"])
def test_a_cancelled_fit_resumes_at_its_epoch_and_ends_the_same(stop_at, tmp_path):
    def cancel(label, done, total):
        if label.endswith(stop_at) and done == 3:
            raise CancelledError("Cancelled.")

    unbroken, labels = fitted(GETNext(**CHANCY)), []
    with pytest.raises(CancelledError):
        fitted(GETNext(**CHANCY), cancel, checkpoints=tmp_path)
    resumed = fitted(GETNext(**CHANCY), lambda label, done, total: labels.append(label), TRAINING, tmp_path)
    assert labels[0] == f"Fitting GETNext: {stop_at}"
    assert weights(resumed) == weights(unbroken)
    assert not list(tmp_path.iterdir())


def test_the_seed_alone_decides_a_fit_even_beside_another():
    alone = [weights(fitted(Transformer(**CHANCY, seed=seed))) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        together = pool.map(lambda seed: weights(fitted(Transformer(**CHANCY, seed=seed))), (0, 1))
    assert list(together) == alone
    assert alone[0] != alone[1]


def test_it_stops_early_and_keeps_the_best_epoch():
    sizes = SMALL | {"rate": 0.05, "patience": 2, "final_epochs": 0}
    patient = fitted(FPMC(**sizes | {"epochs": 100}))
    best = np.argmax(patient.validation) + 1
    assert len(patient.validation) == best + 2
    assert weights(patient) == weights(fitted(FPMC(**sizes | {"epochs": best})))


def test_the_validation_slice_is_learnt_from_only_once_the_epoch_is_chosen():
    """In the last tenth of this history, the ring turns the other way."""
    visits = sorted(rounds(), key=lambda visit: visit[2])
    turned = [(user, f"p{-int(place[1:]) % 8}", time) for user, place, time in visits[-70:]]
    histories = town(visits).whole(), town(visits[:-70] + turned).whole()
    for final_epochs in (0, 1):
        same, other = (
            fitted(GETNext(**TINY | {"final_epochs": final_epochs}), training=h) for h in histories
        )
        assert same.validation[0] > other.validation[0]
        learnt = [fit.weights["user.weight"] for fit in (same, other)]
        assert np.array_equal(*learnt) == (not final_epochs)


@pytest.mark.parametrize("length", [1, 5, 32])
def test_windows_keep_to_one_user_and_to_their_side_of_the_split(length):
    sequences = Sequences(TRAINING, City.of(TRAINING))
    numbered = sequences.answer_row
    sequences.steps = sequences.steps._replace(answer=numbered, asked=numbered >= 0)
    early = sequences.windows(sequences.covering(150, length, np.random.default_rng(0)))
    late = sequences.windows(sequences.after(150, length))
    assert early.answer.max() == numbered[numbered < 150].max()
    assert sorted(late.answer[late.asked]) == sorted(numbered[numbered >= 150])
    assert all((windows.user == windows.user[:, :1]).all() for windows in (early, late))


def test_a_saved_fit_gives_the_same_answers(tmp_path):
    saved, loaded, case = GETNext(**TINY), GETNext(**TINY), Case(Query("u1", TRAINING.time), TRAINING)
    saved.fit(TRAINING)
    saved.save_fit(tmp_path)
    loaded.load_fit(tmp_path)
    assert list(loaded.rank(case)) == list(saved.rank(case))


def test_a_damaged_checkpoint_is_passed_over(tmp_path):
    (tmp_path / "checkpoint.npz").write_bytes(b"PK\x03\x04 and no more")
    assert weights(fitted(FPMC(**TINY), checkpoints=tmp_path)) == weights(fitted(FPMC(**TINY)))


@pytest.mark.parametrize(
    ("present", "wanted", "chosen"),
    [("cuda", "auto", "cuda"), ("cuda", "cpu", "cpu"), ("mps", "mps", "mps"), ("mps", "auto", "cpu")],
)
def test_the_device_is_the_one_asked_for_if_the_machine_has_it(present, wanted, chosen, monkeypatch):
    from mobility.methods.baselines.pytorch import choose_device

    monkeypatch.setattr("torch.cuda.is_available", lambda: present == "cuda")
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: present == "mps")
    assert choose_device(wanted) == chosen
    absent = "mps" if present == "cuda" else "cuda"
    with pytest.raises(MobilityError, match=f"finds no {absent} device"):
        choose_device(absent)


@pytest.mark.slow
def test_workers_give_the_answers_of_this_process(tmp_path, monkeypatch):
    ring, runs = town(rounds()), []
    for workers in (1, 2):
        monkeypatch.setenv("MOBILITY_HOME", str(tmp_path / str(workers)))
        run = mobility.evaluate(
            ring, "transformer", parameters=TINY, protocol="chronological", workers=workers
        )
        runs.append(run.outcomes["rank"].tolist())
    assert runs[0] == runs[1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"width": 30}, "width must be a multiple of 4"),
        ({"window": 0}, "window must be above 0"),
        ({"epochs": -1}, "epochs is a whole number that is not negative"),
        ({"layers": None}, "layers is a whole number"),
        ({"dropout": 1.0}, "dropout is a share below 1"),
        ({"device": "tpu"}, "device is one of auto, cpu, cuda, mps"),
        ({"rate": 1e30}, "Transformer diverged .* Set a lower rate"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(MobilityError, match=message):
        fitted(Transformer(**SMALL | parameters))
