"""The host fits: once, and never on anything later than the case."""

import pandas as pd
import pytest

import mobility
from mobility.evaluation.outcomes import case_at
from tests.support.command import run_json

COUNTED = """
    import numpy as np
    from pathlib import Path

    class Busiest:
        def __init__(self, top=20):
            self.top = top

        def fit(self, training):
            with Path(__file__).with_suffix(".log").open("a") as log:
                log.write("x")
            self.until = training.time
            self.order = np.argsort(-np.bincount(training.everyone.place))[: self.top]

        def rank(self, case):
            assert self.until <= case.query.time
            return self.order
"""


def ask(town, row, method):
    query = case_at(town, row)[0]
    return mobility.predict("random", query.user, town.clock.iso(query.time), method)


@pytest.mark.slow
def test_one_fit_serves_workers_commands_and_agents_until_the_code_a_parameter_or_fresh_says(
    town, write, tmp_path
):
    path = write(COUNTED + "    import mobility\n    agent = mobility.AgentMob(ranker=Busiest)\n")
    log = tmp_path / "mine.log"
    run = run_json("evaluate", "random", "--method", f"{path}:Busiest", "--workers", 2)
    mobility.evaluate("random", f"{path}:agent", without="stay_move", limit=9)
    assert log.read_text() == "x"

    assert mobility.evaluate("random", f"{path}:Busiest", fresh=True, workers=2).metrics == run["metrics"]
    mobility.evaluate("random", f"{path}:agent", parameters={"top": 5}, limit=9)
    mobility.evaluate("random", f"{write(COUNTED.replace('-np', '+np'))}:Busiest", limit=9)
    assert log.read_text() == "xxxx"


class Memoriser:
    def fit(self, training):
        visits = training.everyone
        self.seen = {
            (training.user_id(u), t): p
            for u, t, p in zip(visits.user, visits.time, visits.place, strict=True)
        }

    def rank(self, case):
        if (place := self.seen.get((case.query.user, case.query.time))) is not None:
            raise AssertionError(f"it was fitted on its own target, {place}")
        return [case.last_place]


@pytest.mark.slow
def test_no_fit_holds_the_case_that_it_is_asked(town, tmp_path):
    rows = town.answerable_rows[[0, 250, 251, 715, 725, -1]].tolist()
    assert all(ask(town, row, Memoriser).ranking for row in rows)
    lines = (
        f"{query.user},{town.clock.iso(query.time)}" for query, _ in (case_at(town, row) for row in rows[1:])
    )
    (tmp_path / "cases.csv").write_text("\n".join(("user,time", *lines)))
    assert mobility.evaluate("random", Memoriser, cases=tmp_path / "cases.csv").answered
    assert mobility.audit("random", Memoriser, limit=4).passed


@pytest.mark.slow
def test_the_users_object_is_never_changed_and_nothing_is_carried_to_an_earlier_case(town):
    class Remembers:
        latest = 0

        def fit(self, training):
            self.fitted = True

        def rank(self, case):
            assert case.query.time >= self.latest
            self.latest = case.query.time
            return [0]

    mine = Remembers()
    assert mobility.evaluate("random", mine).answered and ask(town, -100, mine).ranking
    assert vars(mine) == {}


@pytest.mark.slow
def test_a_fit_that_no_file_can_hold_is_still_shared_with_workers_and_later_calls(
    town, write, home, tmp_path
):
    path = write(COUNTED.replace("self.until = training.time", "self.until, self.f = 0, lambda: training"))
    assert all(mobility.evaluate("random", f"{path}:Busiest", limit=n, workers=2).finished for n in (60, 61))
    assert (tmp_path / "mine.log").read_text() == "x"
    assert not list(home.glob("fits/*/*"))


@pytest.mark.slow
def test_a_fit_that_saves_itself_is_loaded_and_a_damaged_one_is_made_again(town, write, home, tmp_path):
    path = write(
        COUNTED
        + """
        def save_fit(self, folder): (folder / "order.txt").write_text(" ".join(map(str, self.order)))
        def load_fit(self, folder):
            self.until, self.order = 0, [*map(int, (folder / "order.txt").read_text().split())]
    """
    )
    first = ask(town, -1, f"{path}:Busiest").ranking
    assert (ask(town, -1, f"{path}:Busiest").ranking, (tmp_path / "mine.log").read_text()) == (first, "x")
    next(home.glob("fits/*/order.txt")).write_text("damaged")
    assert (ask(town, -1, f"{path}:Busiest").ranking, (tmp_path / "mine.log").read_text()) == (first, "xx")


@pytest.mark.slow
@pytest.mark.parametrize("holder", ["ORDER", "Mine.order"])
def test_a_fit_outside_the_object_answers_as_one_on_it(town, write, tmp_path, holder):
    source = """
        ORDER = []
        class Mine:
            order = []
            def fit(self, training): {0}.extend(training.everyone.place[::-1][:9])
            def rank(self, case): return {0}
    """
    outside = write(source.format(holder))
    on_it = write(
        source.format("self.order").replace("order = []", "def __init__(self): self.order = []"), "b.py"
    )
    queries = [case_at(town, row)[0] for row in town.answerable_rows[[100, 101, -2, -1]].tolist()]
    cases = pd.DataFrame([(q.user, town.clock.iso(q.time)) for q in queries], columns=["user", "time"])
    expected = list(mobility.evaluate("random", f"{on_it}:Mine", cases=cases).predictions())
    assert expected[0]["ranking"] != expected[-1]["ranking"]
    assert list(mobility.evaluate("random", f"{outside}:Mine", cases=cases).predictions()) == expected
    assert ask(town, -1, f"{outside}:Mine").ranking == expected[-1]["ranking"]  # no empty fit was kept


@pytest.mark.slow
def test_a_cluster_needs_no_copy_of_the_users_files(town, write):
    distributed = pytest.importorskip("distributed")
    write("def pick(order): return order[::-1]", "helper.py")
    path = write("    import helper" + COUNTED.replace("return self.order", "return helper.pick(self.order)"))
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    loopback = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local, **loopback) as cluster:
        there = mobility.evaluate("random", f"{path}:Busiest", scheduler=cluster.scheduler_address)
    assert there.metrics == mobility.evaluate("random", f"{path}:Busiest", fresh=True).metrics
