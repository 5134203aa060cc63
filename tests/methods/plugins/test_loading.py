"""Naming a method, setting its parameters, and what counts as the same method."""

import os
import py_compile
from pathlib import Path

import pytest

import mobility
from mobility import MobilityError
from mobility.methods import registry
from mobility.methods.options import Typed, configure
from mobility.methods.registry import methods_in
from tests.evaluation.test_commands import as_json, invoke
from tests.support.command import refusal
from tests.support.endpoint import endpoint

LATEST = "def mine(case, skip=0):\n    return case.recent.place[::-1][skip:]\n"


def run_of(method, **options):
    return mobility.evaluate("random", method, limit=40, **options)


def test_bytecode_never_hides_a_quick_edit(town, write):
    helper = write("def pick(case): return case.recent.place[::+1]", "helper.py")
    py_compile.compile(helper)
    saved = Path(helper).stat()
    write("def pick(case): return case.recent.place[::-1]", "helper.py")
    os.utime(helper, ns=(saved.st_atime_ns, saved.st_mtime_ns))
    run = run_of(f"{write('from helper import pick')}:pick")
    assert run.cases["top"].equals(run.cases["last_place"])


@pytest.mark.slow
def test_the_same_file_gives_the_same_run_and_an_edit_a_new_one(town, write):
    first = run_of(reference := f"{write(LATEST)}:mine")
    assert (first.label, first.metrics["all"]["acc@1"]) == (
        "mine.py:mine",
        run_of("last-place").metrics["all"]["acc@1"],
    )
    write(LATEST)
    assert run_of(reference).id == first.id
    write(LATEST.replace("::-1", "::+1"))
    assert run_of(reference).metrics != first.metrics


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "import helper\ndef mine(case): return helper.pick(case)",
        "from helper import pick\ndef mine(case): return pick(case)",
        "def mine(case):\n    return getattr(__import__('hel' + 'per'), 'pick')(case)",
    ],
)
def test_an_edit_to_a_module_beside_the_file_counts(town, write, source):
    reference, answers = f"{write(source)}:mine", []
    for place in (1, 2):
        write(f"PLACE = {place}\ndef pick(case): return [PLACE]", "helper.py")
        answers.append(set(run_of(reference).outcomes["top"]))
    assert answers == [{1}, {2}]


@pytest.mark.slow
def test_two_folders_each_get_their_own_helper(town, write):
    for place in (1, 2):
        write(f"PLACE = {place}", f"{place}/helper.py")
        path = write("import helper\ndef mine(case): return [helper.PLACE]", f"{place}/mine.py")
        assert set(run_of(f"{path}:mine").outcomes["top"]) == {place}


@pytest.mark.slow
def test_in_a_notebook_whatever_the_method_refers_to_counts(town, cell):
    names = cell("""
        import functools, numpy as np
        WEIGHTS, SHIFT = np.array([1, 2]), {"by": 0}
        @functools.lru_cache
        def first(): return 0
        class Base:
            def more(self): return 0
        class Mine(Base):
            def rank(self, case): return [WEIGHTS[0] + SHIFT["by"] + first() + self.more()]
    """)
    edits = (
        "",
        "WEIGHTS[0] = 2",
        "SHIFT['by'] = 1",
        "first = functools.cache(lambda: 1)",
        "Base.more = lambda self: 1",
    )
    assert [set(run_of(cell(edit)["Mine"]).outcomes["top"]) for edit in edits] == [{1}, {2}, {3}, {4}, {5}]
    assert run_of(cell("unrelated = 1")["Mine"]).id == run_of(names["Mine"]).id


def test_a_method_that_fills_its_own_cache_is_still_the_same_method(town, cell):
    mine = cell("SEEN = {}\ndef mine(case): return [SEEN.setdefault(case.query.time, 0)]")["mine"]
    assert run_of(mine).id == run_of(mine).id


@pytest.mark.slow
def test_set_and_seed_reach_a_constructor_a_function_and_the_settings(town, write):
    path = write(
        LATEST + "class Fixed:\n    def __init__(self, place=0, seed=0, api_key=''): self.at = place + seed\n"
        "    def rank(self, case): return [self.at]"
    )
    evaluate = ("evaluate", "random", "--limit", 5, "--method")
    fixed = as_json(*evaluate, f"{path}:Fixed", "--set", "place=2", "--seed", 3, "--set", "api_key=sk-123")
    run = mobility.open_run(fixed["run"])
    assert set(run.outcomes["top"]) == {5}
    assert fixed["parameters"] == {"api_key": "[hidden]", "place": 2, "seed": 3}
    assert b"sk-123" not in run.file.path.read_bytes()

    runs = [
        as_json(*evaluate, f"{path}:mine", *more)["run"]
        for more in ((), ("--set", "skip=0"), ("--set", "skip=1"))
    ]
    assert runs[0] == runs[1] != runs[2]
    typed = as_json(*evaluate, "agentmob", "--set", "fast_share=0.5")["run"]
    assert (
        typed
        == mobility.evaluate("random", "agentmob", limit=5, settings=mobility.Settings(fast_share=0.5)).id
    )


def test_typed_values_are_read_as_the_method_expects():
    def mine(case, name="a", rate=0.1, on=False, sizes=(1,), anything=None): ...

    typed = {"name": "007", "rate": ".001", "on": "true", "sizes": "8,16", "anything": "[1, 2]"}
    read = configure(mine, parameters={name: Typed(text) for name, text in typed.items()}).parameters
    assert read == {"name": "007", "rate": 0.001, "on": True, "sizes": (8, 16), "anything": [1, 2]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{}:mine --set skp=1", "no parameter named 'skp'. Choose from: skip"),
        ("{}:mine --set skip=many", "skip is a number"),
        ("{}:mine --set skip", "NAME=VALUE"),
        ("markov --model any", "never calls a model"),
        ("{}:Needs", "needs a value for its parameter 'depth'"),
        ("{}:other", "nothing named 'other'. It defines mine, "),
        ("{}:NUMBER", "is no method"),
        ("{}", "Say which method in .*mine.py:mine"),
        ("missing.py:mine", "Could not read"),
        ("no.such.module:mine", "There is no module"),
        ("agentmob --set fast_days=2.5", "whole number"),
        ("agentmob --set fast_share=null", "fast_share is a number, not 'null'"),
    ],
)
def test_a_mistake_is_named(town, write, arguments, message):
    path = write(
        LATEST + "NUMBER = 3\nclass Needs:\n    def __init__(self, depth): ...\n    def rank(self, case): ..."
    )
    with pytest.raises(MobilityError, match=message):
        invoke("evaluate", "random", "--method", *arguments.format(path).split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("def mine(case):\n    return 1 / 0", ()),
        ("def mine(case):\n    return 1 / 0", ("--workers", 2)),
        ("async def mine(case):\n    return 1 / 0", ("--in-process",)),
        ("class mine:\n    def fit(self, training): 1 / 0\n    def rank(self, case): ...", ()),
        ("x = 1 / 0", ()),
    ],
)
def test_an_error_in_the_users_code_shows_its_own_traceback(town, write, source, more):
    with pytest.raises(MobilityError, match="ZeroDivisionError") as raised:
        invoke("evaluate", "random", "--method", f"{write(source)}:mine", *more)
    assert 'mine.py", line' in str(raised.value) and "1 / 0" in str(raised.value)
    assert str(Path(mobility.__file__).parent) not in str(raised.value)


def test_the_command_line_prints_no_traceback_of_ours(town):
    assert "mine.py:NAME" in refusal("evaluate", "random", "--method", "mine")


def test_a_files_methods_are_told_from_its_helpers(write):
    path = write("""
        import pandas as pd, mobility
        from mobility import AgentMob, Scorer
        TABLE = pd.Series([1])
        def plain(case): ...
        def asks(case, model, k=1): ...
        def helper(case, places): ...
        def _private(case): ...
        def other(x): ...
        @mobility.tool
        def look(case, candidates): ...
        class Learner:
            def rank(self, case): ...
        agent = AgentMob(ranker=Learner)
    """)
    found = methods_in(path)
    assert [name.removeprefix("mine.py:") for name in found] == ["plain", "asks", "Learner", "agent"]
    assert [method.model for method in found.values()] == ["never", "required", "never", "optional"]


@pytest.mark.slow
def test_an_installed_package_announces_methods_and_its_edits_count(town, write, tmp_path, monkeypatch):
    write("Name: theirs\nVersion: 1", "site-packages/theirs-1.dist-info/METADATA")
    write(
        "[mobility.methods]\nfixed = theirs:fixed\nmarkov = theirs:fixed",
        "site-packages/theirs-1.dist-info/entry_points.txt",
    )
    write("PLACE = 1\ndef fixed(case): return [PLACE]", "site-packages/theirs.py")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.setattr(registry, "_announced", registry._announced.__wrapped__)
    assert set(run_of("fixed").outcomes["top"]) == set(run_of("theirs:fixed").outcomes["top"]) == {1}
    write("PLACE = 2\ndef fixed(case): return [PLACE]", "site-packages/theirs.py")
    assert set(run_of("fixed").outcomes["top"]) == {2}
    assert len(set(run_of("markov").outcomes["top"])) > 1


@pytest.mark.slow
def test_opening_a_stored_run_loads_no_code(town, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = run_of(f"{write(LATEST)}:mine")
    write("raise SystemExit('loaded')")
    assert as_json("compare", run.id, run_of("markov").id)["cases"] == 40
    assert not registry.stored_method(run.record.method).is_loaded
    assert run.label in invoke("runs", run.id).stdout


def test_a_users_function_cannot_pass_for_one_of_ours(town):
    def markov(case):
        return [0]

    assert run_of(markov).label == "my markov"


@pytest.mark.slow
def test_a_request_made_while_a_file_is_loaded_goes_to_the_chosen_models_endpoint(write, monkeypatch):
    path = write("""
        from openai import OpenAI
        OpenAI().chat.completions.create(model="warm-up", messages=[{"role": "user", "content": "Hello"}])
        def mine(case, model): return [0]
    """)
    with endpoint() as usual, endpoint() as chosen:
        for name, value in usual.env.items():
            monkeypatch.setenv(name, value)
        configure(f"{path}:mine", model=chosen.model())
    assert (len(usual.requests), len(chosen.requests)) == (0, 1)
