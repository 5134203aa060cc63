"""A user's ordinary Python gives no stale, leaked or falsely certain result."""

import json

import psutil
import pytest

import mobility
from mobility.core.errors import CancelledError
from mobility.core.plugins import local_modules
from tests.support.command import run_apart, run_json

REMEMBERS = """
    longest = {}
    def mine(case):
        if case.own.size > len(longest.get(case.query.user, ())):
            longest[case.query.user] = case.own.place[::-1]
        return longest[case.query.user]
"""


def tops(method, **options):
    return set(mobility.evaluate("random", method, limit=10, **options).outcomes["top"])


@pytest.mark.slow
@pytest.mark.parametrize("kept_in", ["a file", "a notebook"])
def test_globals_never_carry_one_run_into_the_next(town, write, cell, kept_in):
    method = f"{write(REMEMBERS)}:mine" if kept_in == "a file" else cell(REMEMBERS)["mine"]
    mobility.evaluate("random", method)
    earlier = mobility.evaluate("random", method, split="validation").metrics["ooh"]
    assert earlier["n"] and earlier["acc@10"] == 0
    assert not any(hasattr(module, "longest") for module in local_modules())


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "PLACE = int(open('place.csv').read())\ndef mine(case): return [PLACE]",
        "import pandas as pd\ndef mine(case): return [int(pd.read_csv('place' + '.csv').columns[0])]",
        "from pyarrow import csv\ndef mine(case): return [int(csv.read_csv('place.csv').column_names[0])]",
        "class mine:\n def fit(self, training): self.at = int(open('pl' + 'ace.csv').read())\n"
        " def rank(self, case): return [self.at]",
    ],
)
def test_a_changed_file_gives_a_new_run_and_the_run_names_it(town, write, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    method, runs = f"{write(source)}:mine", []
    for place in (1, 2, 2):
        write(f"{place}\n", "place.csv")
        runs.append(mobility.evaluate("random", method, limit=10))
    assert [set(each.outcomes["top"]) for each in runs] == [{1}, {2}, {2}]
    assert runs[0].id != runs[1].id == runs[2].id
    assert runs[1].summary()["outside_files"] == ["place.csv"]
    assert "cannot check: place.csv" in mobility.compare(runs[0], runs[1]).notes[-1]


@pytest.mark.slow
def test_a_changed_variable_gives_a_new_run(town, write, monkeypatch):
    path = write("import os\ndef mine(case): return [int(os.getenv('PLACE', 1))]")
    assert tops(f"{path}:mine") == {1}
    monkeypatch.setenv("PLACE", "2")
    assert tops(f"{path}:mine") == {2}


@pytest.mark.slow
def test_an_upgraded_library_gives_a_new_run(town, write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    path = write("import shelf\ndef mine(case): return [shelf.PLACE]")
    for place in (1, 22):
        write(f"Name: shelf\nVersion: {place}", "site-packages/shelf-1.dist-info/METADATA")
        write(f"PLACE = {place}", "site-packages/shelf.py")
        assert tops(f"{path}:mine") == {place}


@pytest.mark.slow
def test_so_does_a_library_that_was_loaded_before_the_method(town, write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    method, ids = f"{write('def mine(case): return [0]')}:mine", []
    for version in ("7.0", "7.0", "7.10"):
        write(f"Name: numpy\nVersion: {version}", "site-packages/numpy-7.dist-info/METADATA")
        ids.append(mobility.evaluate("random", method, limit=10).id)
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.slow
def test_a_file_that_the_method_writes_is_no_input(town, write, tmp_path):
    log = tmp_path / "log.csv"
    path = write(f"def mine(case):\n with open({str(log)!r}, 'a') as log: log.write('x')\n return [0]")
    first, again = (mobility.evaluate("random", f"{path}:mine", limit=10) for _ in range(2))
    assert (again.id, again.doubts, log.read_text()) == (first.id, [], "x" * 10)


NOISY = """
    import random
    import numpy as np
    class Noisy:
        def __init__(self, random_state=None): self.first = random_state or 0
        def fit(self, training): self.weights = np.random.normal(size=60)
        def rank(self, case): return [self.first, random.randrange(9), *np.argsort(self.weights)]
"""


@pytest.mark.slow
def test_chance_follows_the_seed_and_not_the_workers(town, write):
    def answers(**options):
        run = mobility.evaluate("random", f"{write(NOISY)}:Noisy", limit=30, fresh=True, **options)
        assert not run.doubts
        return [line["ranking"] for line in run.predictions()]

    first, other = answers(seed=3), answers(seed=4)
    assert answers(seed=3, workers=2) == first
    assert {ranking[0] for ranking in other} == {town.dataset.place_ids[4]}
    assert [ranking[2:] for ranking in other] != [ranking[2:] for ranking in first]


@pytest.mark.slow
def test_repeats_of_a_method_with_no_seed_have_a_fit_each(town, write):
    path = write(NOISY.replace("random_state=None", "").replace("random_state or 0", "99"))
    keys = {"datasets": ["random"], "methods": [f"{path}:Noisy"], "repeats": 3, "audit": False}
    [cell] = mobility.experiment(keys).cells
    assert len({json.dumps(list(run.predictions())) for run in cell.runs}) == 3
    assert cell.sd("all", "mrr") > 0


@pytest.mark.slow
def test_a_run_says_when_its_workers_could_change_its_answers(town, write):
    path = write("asked = []\ndef mine(case):\n asked.append(case)\n return [len(asked) % 50]")
    [doubt] = mobility.evaluate("random", f"{path}:mine", workers=2).doubts
    assert "can differ with the number of workers" in doubt


@pytest.mark.slow
def test_an_endless_loop_can_be_cancelled(town, write, tmp_path):
    pid = tmp_path / "pid"
    path = write(
        f"import os\ndef mine(case):\n open({str(pid)!r}, 'w').write(str(os.getpid()))\n while True: pass"
    )

    def cancel(label, done, total):
        if pid.exists() and pid.read_text():
            raise CancelledError("Cancelled.")

    with pytest.raises(CancelledError):
        mobility.evaluate("random", f"{path}:mine", progress=cancel)
    assert not psutil.pid_exists(int(pid.read_text()))


def test_a_crash_is_reported(town, write):
    with pytest.raises(mobility.MobilityError, match=r"ended unexpectedly \(exit status 7\)"):
        tops(f"{write('import os' + chr(10) + 'def mine(case): os._exit(7)')}:mine")


@pytest.mark.slow
def test_printing_goes_to_standard_error_and_async_works(town, write):
    path = write("print('loading')\nasync def mine(case):\n print('asked')\n yield case.last_place")
    done = run_apart("evaluate", "random", "--method", f"{path}:mine", "--limit", 3, "--json")
    assert json.loads(done.stdout)["answered"] == 3
    assert done.stderr.count("asked") == 3


def test_in_this_process_the_code_is_the_users_own_and_is_never_reused(town):
    seen = []

    def mine(case):
        seen.append(case.query)
        return [0]

    runs = [mobility.evaluate("random", mine, limit=4, in_process=True) for _ in range(2)]
    assert len(seen) == 8 and "outside a worker" in runs[0].doubts[0]


@pytest.mark.slow
def test_the_audit_calls_chance_chance_and_a_leak_a_leak_and_runs_keep_the_result(town, write):
    path = write("""
        import numpy as np
        def dice(case): return np.random.default_rng().permutation(20)
        def peeks(case): return case.history._timeline.whole().recent(case.query.user, 9).place
    """)
    random = mobility.audit("random", f"{path}:dice", limit=4)
    assert (random.result, random.summary()["repeatable"]) == ("not repeatable", False)
    assert "shuffled" not in random.sentence

    before = mobility.evaluate("random", f"{path}:peeks", limit=40)
    assert mobility.audit("random", f"{path}:peeks", limit=4).result == "failed"
    after = mobility.evaluate("random", f"{path}:peeks", limit=50)
    assert run_json("runs", before.id)["audit"] == after.record.audit == "failed"
    paired = mobility.compare(after, mobility.evaluate("random", "markov", limit=50))
    assert paired.sentence() == "No verdict on mine.py:peeks. It failed the leak audit."


@pytest.mark.slow
def test_an_experiment_names_a_file_that_its_audit_cannot_check(town, write, tmp_path):
    table = write("3", "profiles.txt")
    path = write(f"PLACE = int(open({table!r}).read())\ndef mine(case): return [PLACE]")
    mobility.experiment({"datasets": ["random"], "methods": [f"{path}:mine"], "limit": 20}, tmp_path / "out")
    assert "passed; unchecked: profiles.txt" in (tmp_path / "out" / "table.tex").read_text()
