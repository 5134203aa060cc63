"""The recorded runs that come with the demo city, so that a model can be seen at work with no key.

A large language model answered each request without seeing any truth. They are a demonstration, on
synthetic data, and no measure of anything.

A recording is JSON Lines, compressed. Its first line has the cases' `rows` and a hash of the `visits`, and
each later line is a case's trace. It must be made again whenever the demo city changes.
"""

import hashlib
import json
import lzma
from dataclasses import replace
from pathlib import Path

import numpy as np

from mobility.core.errors import MobilityError
from mobility.evaluation.outcomes import Answer
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import run_plan
from mobility.evaluation.runs.store import Batch, RunFile
from mobility.history import Timeline
from mobility.methods.options import configure
from mobility.tracing.events import ModelCalled
from mobility.tracing.trace import Trace

MODEL = "a recorded model, on synthetic data"  # as its name, this is said wherever the runs appear
RECORDED_METHODS = ("tool4poi", "agentmob")
_OTHER_DATA = "The recorded runs are of the demo city, and this is other data."
_FOLDER = Path(__file__).with_name("recordings")


def recorded_answers(demo: Timeline, method: str) -> list[Answer]:
    """The recorded trace of each case. There are none if these are not the visits that it was made on."""
    head, *lines = lzma.decompress((_FOLDER / f"{method}.jsonl.xz").read_bytes()).splitlines()
    about = json.loads(head)
    if about["visits"] != _visits_hash(demo):
        return []
    return [Answer(row, Trace.from_json(line)) for row, line in zip(about["rows"], lines, strict=True)]


def first_success(demo: Timeline, method: str) -> Answer:
    """The first recorded case that the model was asked about, and whose top answer is right."""
    for answer in recorded_answers(demo, method):
        if answer.trace.all(ModelCalled) and answer.trace.ranking[0] == demo.dataset.place[answer.row]:
            return answer
    raise MobilityError(_OTHER_DATA)


def _visits_hash(timeline: Timeline) -> str:
    data = timeline.dataset
    return hashlib.sha256(np.array([data.user, data.place, data.time], "<i8").tobytes()).hexdigest()[:20]


def recorded_runs(demo: Timeline) -> list[Run]:
    """Put the recordings among the workspace's runs, each beside the same cases under rules."""
    runs = []
    for method in RECORDED_METHODS:
        if not (answers := recorded_answers(demo, method)):
            raise MobilityError(_OTHER_DATA)
        plan = Plan.of(demo, protocol="last-visit")
        plan = replace(plan, selection=replace(plan.selection, rows=np.array([each.row for each in answers])))
        rules = run_plan(plan, configure(method))
        record = replace(
            plan.bare_record(method), model=MODEL, provenance={"recorded": True}, rules_run=rules.id
        )
        place_ids = demo.dataset.place_ids.tolist()
        runs.append(Run(RunFile.created(record, plan.selection.rows, place_ids, [Batch.of(demo, answers)])))
    return runs
