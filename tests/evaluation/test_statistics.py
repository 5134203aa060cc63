import json

import numpy as np
import pandas as pd
import pytest

from mobility.api import evaluate, evaluate_predictions
from mobility.core.errors import MobilityError
from mobility.evaluation.runs.catalogue import compare
from mobility.evaluation.scoring.intervals import estimates_of, paired
from mobility.evaluation.scoring.metrics import metrics_of
from mobility.methods.options import configure
from tests.support.cities import city, random_city


def table(ranks, **columns):
    usual = {"km": 0.0, "ih": True, "fast": False, "stay": False, "time": 0, "user": range(len(ranks))}
    return pd.DataFrame({"rank": ranks, **usual, **columns})


def test_metrics_match_a_worked_example():
    metrics = metrics_of(
        table([1, 2, 6, 20, 0], km=[0, 1, 2, 5, np.nan], ih=[True, True, True, False, False])
    )
    assert metrics["all"] == pytest.approx(
        {
            "n": 5,
            "acc@1": 1 / 5,
            "acc@5": 2 / 5,
            "acc@10": 3 / 5,
            "mrr": (1 + 1 / 2 + 1 / 6 + 1 / 20) / 5,
            "mrr@5": (1 + 1 / 2) / 5,
            "ndcg@5": (1 + 1 / np.log2(3)) / 5,
            "ndcg@10": (1 + 1 / np.log2(3) + 1 / np.log2(7)) / 5,
            "distance_km": 2,
        }
    )
    assert (metrics["ooh"]["n"], metrics["ooh"]["mrr"]) == (2, 1 / 40)
    assert (metrics["fast"]["n"], metrics["fast"]["acc@1"]) == (0, None)


def test_a_case_with_no_history_stays_in_the_denominator(tmp_path):
    (tmp_path / "cases.csv").write_text(
        "user,time\nann,2024-01-01T08:00\nann,2024-01-01T09:00\nann,2024-01-01T10:00"
    )
    town = city({"bar": {"x": 3, "y": 4}}, ann="Mon 08:00 home, Mon 09:00 home, Mon 10:00 bar")
    run = evaluate(town, configure("last-place"), cases=tmp_path / "cases.csv")
    assert (run.metrics["all"]["acc@1"], run.metrics["all"]["distance_km"]) == (1 / 3, 2.5)
    assert run.cases["verdict"].tolist() == ["no_history", "right", "unseen_place"]
    assert [line["ranking"] for line in run.predictions()] == [[], ["home"], ["home"]]


@pytest.mark.parametrize("users", [12, 80])
def test_intervals_cover_a_clustered_difference_95_percent_of_the_time(users):
    rng, truth, trials = np.random.default_rng(users), 0.1, 600
    clustered = unclustered = 0
    for _ in range(trials):
        user = np.repeat(np.arange(users), rng.integers(10, 60, users))
        edge = truth + rng.uniform(-0.3, 0.3, users)  # how much the first method suits each user
        first, second = ((rng.random(len(user)) < chance) * 1.0 for chance in (0.4 + edge[user], 0.4))
        found, gaps = paired(user, first, second), first - second
        clustered += found.low <= truth <= found.high
        unclustered += abs(gaps.mean() - truth) <= 1.96 * gaps.std() / len(gaps) ** 0.5
    assert 0.925 <= clustered / trials <= 0.975
    assert unclustered / trials < 0.85


def test_three_of_three_is_no_certainty():
    found = estimates_of(table([1, 1, 1]))["all"]["acc@1"]
    assert found == pytest.approx((3, 1, 0.4385, 1), abs=1e-4)


@pytest.fixture
def right_for(tmp_path):
    """A run on 200 users with one case each, which is right for the first few."""
    town = city(**{f"u{n}": "Mon 08:00 home, Mon 09:00 bar" for n in range(200)})

    def run(users):
        lines = (
            {"user": f"u{n}", "time": "2024-01-01T09:00Z", "ranking": ["bar" if n < users else "home"]}
            for n in range(200)
        )
        (path := tmp_path / f"right{users}").write_text("\n".join(map(json.dumps, lines)))
        return evaluate_predictions(town, path)

    return run


@pytest.mark.parametrize(
    ("lead", "judgement"), [(1, "could be noise"), (5, "could be noise"), (30, "is more than noise")]
)
def test_a_lead_of_a_few_cases_is_not_called_a_win(right_for, lead, judgement):
    paired = compare(right_for(60), right_for(60 + lead))
    assert paired.differences["all"]["acc@1"].value == pytest.approx(-lead / 200)
    assert paired.wins["all"] == (0, lead)
    for metric in ("acc@1", "distance_km"):
        assert paired.sentence(metric).startswith(f"right{60 + lead} leads right60")
        assert f"). That {judgement}" in paired.sentence(metric)


def test_runs_on_different_cases_are_compared_on_those_they_share(town):
    paired = compare(evaluate(town, configure("markov")), evaluate(town, configure("markov"), limit=40))
    assert (paired.cases, paired.sentence()) == (40, "The runs tie on Acc@1, over 40 cases.")
    assert "the 40 that they share" in paired.notes[0]


def test_one_persons_data_is_clustered_by_day():
    town = random_city(0, users=1)
    paired = compare(*(evaluate(town, configure(name)) for name in ("markov", "last-place")))
    _, delta, low, high = paired.differences["all"]["acc@1"]
    assert paired.clustered_by == "day"
    assert low < delta < high


def test_runs_on_different_data_are_never_paired():
    with pytest.raises(MobilityError, match="different data"):
        compare(*(evaluate(random_city(seed), configure("markov"), limit=5) for seed in (0, 1)))


def test_a_difference_of_shares_stays_between_minus_one_and_one():
    clusters, right = np.repeat(np.arange(5), 3), np.repeat([1.0, 1, 1, 0, 0], 3)
    assert paired(clusters, right, np.zeros(15)).high == 1
    assert paired(clusters, np.zeros(15), right).low == -1
    assert paired(clusters, 10 * right, np.zeros(15)).high > 10
