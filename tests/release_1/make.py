"""How `workspace/`, `recorded/` and `notebook.txt` were made. They are a record: never make them again.

It runs on release one's code alone, and all of its data is simulated:

    mkdir one && git archive a07368d | tar x -C one
    cd one && PYTHONPATH="$PWD" python ../tests/release_1/make.py
"""

import json
import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from mobility.exports import exported
from mobility.llm.client import complete
from mobility.studies.model import Collection, Study
from mobility.studies.store import new_shelf

import mobility
from mobility.evaluation.runs import open_timeline
from mobility.llm.functions import Function, Text
from mobility.llm.messages import Message, Request
from mobility.llm.variants import save_variant
from tests.support.command import run, run_json
from tests.support.endpoint import calls, endpoint, in_order, says
from tests.support.tracks import simulate

HERE = Path(__file__).resolve().parent
KINDS = ("Home", "Office", "Café", "Gym", "Park", "Bar")
VARIANT = {"agentmob": "Look at the hour first. Be brief.", "rerank": "Put the nearest café first."}
TRACES_RECORDED = 2
SAMPLE = ("--protocol", "chronological", "--limit", 12)


def import_datasets():
    rng = np.random.default_rng(0)
    venues = pd.DataFrame(
        {
            "place": [f"{number:03}" for number in range(48)],
            "name": [f"{KINDS[number % 6]} 渋谷 {number}" for number in range(48)],
            "category": KINDS * 8,
            "lat": rng.uniform(35.65, 35.7, 48).round(5),
            "lon": rng.uniform(139.68, 139.74, 48).round(5),
        }
    )
    rows = []
    for user in range(12):
        home, office, haunts = 6 * rng.integers(8), 6 * rng.integers(8) + 1, rng.choice(48, 4)
        for day in pd.date_range("2024-03-04", periods=35):
            outing = rng.choice(haunts) if rng.random() < 0.6 else rng.integers(48)
            for hour, venue in ((9, office), (13, rng.choice(haunts)), (18, outing), (21, home)):
                time = day + pd.Timedelta(hours=hour, minutes=int(rng.integers(50)))
                rows.append({"user": f"p{user:02}", "time": time.isoformat(), **venues.iloc[venue]})
    pd.DataFrame([*rows, rows[0] | {"time": "teatime"}]).to_csv("visits.csv", index=False)
    run_json("import", "visits.csv", "--name", "town")

    fixes, stays = simulate(every=600)
    fixes.to_csv("fixes.csv", index=False)
    stays[["lat", "lon"]].assign(category=rng.choice(KINDS, len(stays))).to_csv("pois.csv", index=False)
    run_json("import", "fixes.csv", "--name", "cells", "--grid", 1000, "--places", "pois.csv")

    def strip(number):
        west, east = 116.29 + 0.04 * number, 116.29 + 0.04 * (number + 1)
        ring = [[west, 39.88], [east, 39.88], [east, 40.03], [west, 40.03], [west, 39.88]]
        shape = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"name": f"Ward {number}"}, "geometry": shape}

    wards = {"type": "FeatureCollection", "features": [strip(number) for number in range(4)]}
    Path("wards.geojson").write_text(json.dumps(wards))
    run_json("import", "fixes.csv", "--name", "wards", "--polygons", "wards.geojson")


def make_runs(server):
    def evaluate(name, dataset, *options):
        run_json("evaluate", dataset, "--name", name, *options)

    for dataset in ("town", "cells", "wards"):
        evaluate(f"markov on {dataset}", dataset, "--method", "markov", *SAMPLE)
    evaluate("markov on demo", "demo", "--method", "markov", *SAMPLE)
    evaluate("tool4poi", "town", "--method", "tool4poi", *SAMPLE)
    evaluate("agentmob", "cells", "--method", "agentmob", "--without", "fast-path", "--frozen", *SAMPLE)
    evaluate("scorer", "town", "--method", "scorer", *SAMPLE)

    rng, lines = np.random.default_rng(1), list(mobility.open_run("tool4poi").predictions())
    guesses = [line | {"ranking": [f"{n:03}" for n in rng.permutation(48)[:20]]} for line in lines]
    guesses[0]["ranking"][1] = "nowhere"
    guesses.append(guesses[1] | {"user": "nobody"})
    Path("theirs.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in guesses))
    evaluate("imported", "town", "--from", "theirs.jsonl")

    # The first three replies are useless, so that the run holds a second try and a fallback.
    server.script = in_order(*[says("I like turtles")] * 3)
    model = ("--model", "scripted", "--workers", 1, "--protocol", "chronological", "--limit", 4)
    evaluate("model", "town", "--method", "tool4poi", "--prompts", "brief", "--mode", "tools", *model)
    assert run("evaluate", "town", "--method", "llm-mob", "--budget", 1500, *model).returncode
    [stopped] = [each for each in run_json("runs") if 0 < each["answered"] < each["cases"]]
    run_json("runs", stopped["run"], "--name", "unfinished")


def recorded_run(name):
    stored = mobility.open_run(name)
    timeline, cases = open_timeline(stored.record.dataset), stored.outcomes
    traces = [
        json.loads(stored.case(timeline, case.user, case.time).trace.to_json())
        for case in cases.head(TRACES_RECORDED).itertuples()
    ]
    return {
        "summary": run_json("runs", name),
        "cases": json.loads(stored.cases.to_json(orient="records", date_format="iso")),
        "predictions": list(stored.predictions()),
        "traces": traces,
    }


def save_studies():
    def scene(dataset, method, **options):
        case = mobility.open_run(f"markov on {dataset}").cases.iloc[-1]
        return mobility.predict(dataset, case.user, case.time.isoformat(), method, **options).scene

    studies = (
        Study.of(scene("town", "tool4poi", model="scripted"), "With a model", "Two\nlines, in 渋谷."),
        Study.of(scene("cells", "agentmob", without=["fast-path"]), "On cells", "Ask about the tools."),
        Study.of(scene("town", "scorer"), "The scorer"),
    )
    shelf = new_shelf(Collection("Talk", studies))
    shelf.move(shelf.entries()[-1].id, -2)
    return json.loads(exported(shelf.collection(), "json", keep_user_id=True))


def cache_a_reply(server):
    server.script = in_order(calls(("describe", {"sentence": "A quiet square."}), reasoning="It is small."))
    request = Request(
        (Message("system", "Describe the area."), Message("user", "Name: 渋谷")),
        (Function("describe", "Record the description.", (Text("sentence", required=True),)),),
    )
    return {"endpoint": server.url, "reply": asdict(complete(server.model(), request)[0])}


def make(home):
    import_datasets()
    save_variant("brief", VARIANT)
    with endpoint() as server:
        os.environ.update(server.env)
        descriptions = run_json("describe", "cells", "--model", "scripted", "--limit", 5)
        make_runs(server)
        studies, reply = save_studies(), cache_a_reply(server)
    listed, [fit] = run_json("runs"), home.glob("scorers/*.npz")
    arrays = {
        name: {"shape": array.shape, "size": float(np.abs(array).sum(dtype=float))}
        for name, array in np.load(fit).items()
    }
    pairs = (("tool4poi", "markov on town"), ("scorer", "imported"))
    return {
        "datasets": run_json("datasets"),
        "descriptions": descriptions,
        "variant": VARIANT,
        "listed": listed,
        "runs": {each["name"]: recorded_run(each["name"]) for each in listed},
        "comparisons": [run_json("compare", *pair) for pair in pairs],
        "studies": studies,
        "reply": reply,
        "fit": {"file": fit.relative_to(home).as_posix(), "arrays": arrays},
    }


if __name__ == "__main__":
    manual = Path(mobility.__file__).parents[1] / "docs" / "api.md"
    [notebook] = re.findall(r"```python\n(.*?)```", manual.read_text("utf-8"), re.DOTALL)
    (HERE / "notebook.txt").write_text(notebook, "utf-8")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        home = Path(scratch) / "workspace"
        os.environ["MOBILITY_HOME"] = str(home)
        os.environ.pop("OPENAI_API_KEY", None)
        records = make(home)
        with closing(sqlite3.connect(home / "replies.sqlite")) as replies:
            replies.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copytree(home, HERE / "workspace", ignore=shutil.ignore_patterns("*.lock*", "*-wal", "*-shm"))
    (HERE / "recorded").mkdir()
    for name, value in records.items():
        (HERE / "recorded" / f"{name}.json").write_text(json.dumps(value, separators=(",", ":")) + "\n")
