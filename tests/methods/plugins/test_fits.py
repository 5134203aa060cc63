"""The host fits: once, and never on anything later than the case."""

import io
import json
from collections import Counter, defaultdict

import numpy as np
import pytest

import mobility
from mobility.evaluation.outcomes import case_at
from mobility.methods import fit_format, fits
from mobility.methods.identity import fingerprint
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
            self.training = training
            self.order = np.argsort(-np.bincount(training.everyone.place))[: self.top]

        def rank(self, case):
            assert self.training.time <= case.query.time
            return self.order
"""


def ask(town, row, method):
    query = case_at(town, row)[0]
    return mobility.predict("random", query.user, town.clock.iso(query.time), method)


def test_one_fit_serves_workers_commands_and_agents_until_the_code_or_a_parameter_changes(
    town, write, tmp_path
):
    path, log = write(COUNTED), tmp_path / "mine.log"
    run = run_json(
        "evaluate", "random", "--method", f"{path}:Busiest", "--protocol", "last-visit", "--workers", 2
    )
    log.write_text("")
    options = {"protocol": "last-visit", "fresh": True}
    assert mobility.evaluate("random", f"{path}:Busiest", **options).metrics == run["metrics"]
    write(COUNTED + "    import mobility\n    agent = mobility.AgentMob(ranker=Busiest)\n")
    mobility.evaluate("random", f"{path}:agent", without="stay_move", **options)
    assert log.read_text() == ""

    mobility.evaluate("random", f"{path}:Busiest", workers=2)
    mobility.evaluate("random", f"{path}:agent", parameters={"top": 5})
    mobility.evaluate("random", f"{write(COUNTED.replace('-np', '+np'))}:Busiest")
    assert log.read_text() == "xxx"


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


def test_no_fit_holds_the_case_that_it_is_asked(town, tmp_path):
    rows = town.answerable_rows[[0, 1, 40, 250, 251, 500, 715, 720, 725, -1]].tolist()
    assert all(ask(town, row, Memoriser).ranking for row in rows)
    lines = (
        f"{query.user},{town.clock.iso(query.time)}" for query, _ in (case_at(town, row) for row in rows[2:])
    )
    (tmp_path / "cases.csv").write_text("\n".join(("user,time", *lines)))
    assert mobility.evaluate("random", Memoriser, cases=tmp_path / "cases.csv").answered
    assert mobility.audit("random", Memoriser, limit=8).passed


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


def test_a_fit_that_no_file_can_hold_is_still_shared_with_workers_and_later_calls(town, cell, home):
    names = cell("""
        FITS = []
        class Mine:
            def fit(self, training):
                FITS.append(1)
                self.pick = lambda case: [len(training) % 7]
            def rank(self, case): return self.pick(case)
    """)
    runs = [mobility.evaluate("random", names["Mine"], limit=limit, workers=2) for limit in (60, 61)]
    assert runs[0].finished and runs[1].finished and names["FITS"] == [1]
    assert not list(home.glob("fits/*.npz"))


def test_what_fits_commonly_hold_is_stored_whole(town):
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

    x, y = np.random.default_rng(0).random((60, 2)), np.arange(60) % 2
    state = {
        "counts": defaultdict(Counter, {(1, "a"): Counter({np.int64(3): 2})}),
        "odd": [{1, 2}, (None, float("inf")), np.array(["a", None]), np.float32(0.1), town.before(10**9)],
        "forest": RandomForestClassifier(2).fit(x, y),
        "boosted": HistGradientBoostingClassifier(max_iter=2).fit(x, y),
    }
    back = fit_format.loads(fit_format.dumps(state, __name__), __name__, town.whole())
    assert {name: fingerprint(back[name]) for name in state} == {
        name: fingerprint(state[name]) for name in state
    }
    assert (back["forest"].predict_proba(x) == state["forest"].predict_proba(x)).all()


@pytest.mark.parametrize(
    "name", ["os:mkdir", "sklearn.base:np.save", "mobility.methods.fits:Path", ":np.save"]
)
def test_a_stored_fit_that_names_other_code_is_fitted_again(town, home, tmp_path, name):
    expected = ask(town, -1, Memoriser).ranking
    [path] = home.glob("fits/*.npz")
    call = ["object", ["code", name], ["tuple", str(tmp_path / "made"), 1], None, ["list"], ["list"]]
    tree = json.dumps({"version": fit_format.FORMAT, "state": ["dict", ["seen", call]]}).encode()
    np.savez(content := io.BytesIO(), tree=np.frombuffer(tree, np.uint8))
    path.write_bytes(content.getvalue())
    fits._memory.clear()
    assert ask(town, -1, Memoriser).ranking == expected
    assert not list(tmp_path.glob("made*"))


def test_a_cluster_needs_no_copy_of_the_users_files(town, write):
    distributed = pytest.importorskip("distributed")
    write("def pick(order): return order[::-1]", "helper.py")
    path = write("    import helper" + COUNTED.replace("return self.order", "return helper.pick(self.order)"))
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    loopback = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local, **loopback) as cluster:
        there = mobility.evaluate("random", f"{path}:Busiest", scheduler=cluster.scheduler_address)
    assert there.metrics == mobility.evaluate("random", f"{path}:Busiest", fresh=True).metrics
