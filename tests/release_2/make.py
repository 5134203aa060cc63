"""How `workspace/` and `recorded.json` were made. They are a record: never make them again.

It runs on release two's code alone, and all of its data is simulated:

    mkdir two && git archive f192043 | tar x -C two
    cd two && PYTHONPATH="$PWD" python ../tests/release_2/make.py
"""

import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd

import mobility
from mobility.api import open_finder, open_timeline
from mobility.explain.forks import skipping
from mobility.explain.saved_traces import TraceStore, Version
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import new_collection
from mobility.figures.exports import exported
from mobility.llm.budget import BudgetSpentError
from mobility.methods.predictor import RunContext
from mobility.tracing.steps import steps_of
from mobility.tracing.trace import Trace
from tests.support import endpoint as scripted
from tests.support.command import run_json

HERE = Path(__file__).resolve().parent
PORT = 18299  # a reply is cached under its endpoint's address
SAMPLE = {"protocol": "chronological", "limit": 8}
PLUG_IN = """
from mobility import Ranked, ask_for_ranking

def latest(case):
    yield Ranked("newest first", case.own.place[::-1])

def peeks(case):
    return case.history._timeline.whole().recent(case.query.user, 1).place % 5

class Terse:
    prompts = {"terse": "Name the next places."}

    def rank(self, case, model):
        return ask_for_ranking(model, "terse", case, lambda text, rows: text.visits(case.recent, rows), rows=9)
"""  # noqa: E501


def import_city():
    """Everybody keeps returning to one station, so that over 1,000 places follow it."""
    rng, size = np.random.default_rng(0), 1500
    venues = pd.DataFrame(
        {
            "place": [f"v{number}" for number in range(size)],
            "category": rng.choice(["Café", "Bar", "Park", "Gym"], size),
            "lat": rng.uniform(35.66, 35.69, size).round(4),
            "lon": rng.uniform(139.71, 139.74, size).round(4),
        }
    )
    trips = [*rng.permutation(size), *rng.integers(size, size=600)]
    rows = []
    for number, venue in enumerate(trips):
        left = pd.Timestamp("2024-03-04") + pd.Timedelta(minutes=20 * number)
        for minutes, place in ((0, 0), (10, venue)):
            time = (left + pd.Timedelta(minutes=minutes)).isoformat()
            rows.append({"user": f"p{number % 6}", "time": time, **venues.iloc[place]})
    pd.DataFrame(rows).to_csv("visits.csv", index=False)
    run_json("import", "visits.csv", "--name", "city")


def outline(trace):
    """Each step, with a hash in place of its whole list of candidates."""
    return [
        [step.title, step.before, step.after, hashlib.sha256(repr(step.candidates).encode()).hexdigest()[:12]]
        for step in steps_of(trace)
    ]


def recorded_run(run):
    timeline = open_timeline("city")
    stored = [run.case(timeline, case.user, case.time) for case in run.outcomes.itertuples()]
    return {
        "summary": run_json("runs", run.id),
        "cases": json.loads(run.cases.to_json(orient="records", date_format="iso")),
        "predictions": list(run.predictions()),
        "steps": [outline(case.trace) for case in stored],
        "chats": list(run.chats()) if run.record.model else [],
    }


def make_runs(model):
    mobility.evaluate("city", "tool4poi", **SAMPLE).rename("abridged")
    mobility.evaluate("city", "mine.py:latest", hide_time=True, **SAMPLE).rename("plug-in")
    mobility.evaluate("city", "mine.py:peeks", **SAMPLE).rename("leaky")
    assert not mobility.audit("city", "mine.py:peeks", protocol="chronological").passed
    mobility.evaluate("city", "mine.py:Terse", model=model(), **SAMPLE).rename("plug-in with a model")
    with suppress(BudgetSpentError):
        mobility.evaluate("city", "llm-mob", model=model(budget=2000), workers=1, **SAMPLE)
    [stopped] = [each for each in run_json("runs") if 0 < each["answered"] < each["cases"]]
    mobility.open_run(stopped["run"]).rename("unfinished")


def save_fork():
    finder, case = open_finder("city"), mobility.open_run("abridged").cases.iloc[-1]
    original = mobility.predict("city", case.user, case.time.isoformat(), "tool4poi")
    context = RunContext(original.config, finder.training_end)
    forked = skipping(context, original.trace, original.scene.steps[-1])
    trace = Trace(tuple(forked.run(finder.timeline, [original.target.query])))
    store = TraceStore.of(finder.dataset.fingerprint, original.target.query)
    store.add("0123456789ab", Version.of(forked, "no Rerank", "the original"), trace)
    collection = new_collection(Collection("Talk", (Study.of(original.scene, "At the station", "A note."),)))
    return {
        "fork": {"user": case.user, "time": original.target.query.time, "steps": outline(trace)},
        "studies": json.loads(exported(collection.collection(), "json", keep_user_id=True))["cases"][0][
            "summary"
        ],
    }


def make():
    import_city()
    Path("mine.py").write_text(PLUG_IN)
    address = f"http://127.0.0.1:{PORT}/v1"
    bind = scripted.ThreadingHTTPServer.__init__
    scripted.ThreadingHTTPServer.__init__ = lambda self, _, handler: bind(self, ("127.0.0.1", PORT), handler)
    with scripted.endpoint():
        make_runs(lambda **options: mobility.Model("scripted", address, **options))
    keys = {"title": "Pinned", "datasets": ["city"], "methods": ["markov", "mine.py:latest"], **SAMPLE}
    table = mobility.experiment(keys).table.query("stratum == 'all'")
    listed = run_json("runs")
    return {
        "endpoint": address,
        "plug-in": PLUG_IN,
        "datasets": run_json("datasets"),
        "listed": listed,
        "runs": {each["name"]: recorded_run(mobility.open_run(each["run"])) for each in listed},
        "experiment": json.loads(table[["label", "metric", "n", "value"]].to_json(orient="records")),
        **save_fork(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        home = Path(scratch) / "workspace"
        os.environ["MOBILITY_HOME"] = str(home)
        os.environ.pop("OPENAI_API_KEY", None)
        recorded = make()
        with closing(sqlite3.connect(home / "replies.sqlite")) as replies:
            replies.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copytree(home, HERE / "workspace", ignore=shutil.ignore_patterns("*.lock*", "*-wal", "*-shm"))
    (HERE / "recorded.json").write_text(json.dumps(recorded, separators=(",", ":")) + "\n")
