"""The recorded runs that come with the demo city, so that a model can be seen at work with no key.

A large language model answered each request without seeing any truth. They are a demonstration, on
synthetic data, and no measure of anything.
"""

import hashlib
import json
import lzma
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mobility.core.errors import MobilityError
from mobility.core.progress import silent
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
METHODS = ("tool4poi", "agentmob")
_OTHER_DATA = "The recorded runs are of the demo city, and this is other data."
_FOLDER = Path(__file__).with_name("recordings")


def recorded_answers(demo: Timeline, method: str) -> list[Answer]:
    """The recorded trace of each case. There are none if these are not the visits that it was made on."""
    head, *lines = lzma.decompress((_FOLDER / f"{method}.jsonl.xz").read_bytes()).splitlines()
    about = json.loads(head)
    if about["visits"] != visits_hash(demo):
        return []
    return [Answer(row, Trace.from_json(line)) for row, line in zip(about["rows"], lines, strict=True)]


def first_success(demo: Timeline, method: str) -> Answer:
    """The first recorded case that the model was asked about, and whose top answer is right."""
    for answer in recorded_answers(demo, method):
        if answer.trace.all(ModelCalled) and answer.trace.ranking[0] == demo.dataset.place[answer.row]:
            return answer
    raise MobilityError(_OTHER_DATA)


def write_recording(demo: Timeline, method: str, answers: Iterable[Answer]) -> None:
    """Replace a recording. It must be made again whenever the demo city changes."""
    ordered = sorted(answers, key=lambda answer: answer.row)
    head = json.dumps({"visits": visits_hash(demo), "rows": [answer.row for answer in ordered]}).encode()
    lines = b"\n".join((head, *(answer.trace.to_json() for answer in ordered)))
    (_FOLDER / f"{method}.jsonl.xz").write_bytes(lzma.compress(lines, preset=9))


def visits_hash(timeline: Timeline) -> str:
    data = timeline.dataset
    return hashlib.sha256(np.array([data.user, data.place, data.time], "<i8").tobytes()).hexdigest()[:20]


def recorded_runs(demo: Timeline) -> list[Run]:
    """Put the recordings among the workspace's runs, each beside the same cases under rules."""
    runs = []
    for method in METHODS:
        if not (answers := recorded_answers(demo, method)):
            raise MobilityError(_OTHER_DATA)
        plan = Plan.of(demo, protocol="last-visit")
        plan = replace(plan, selection=replace(plan.selection, rows=np.array([each.row for each in answers])))
        rules = run_plan(plan, configure(method))
        record = replace(plan.record(method), model=MODEL, provenance={"recorded": True}, rules_run=rules.id)
        file = RunFile.of(record)
        with file.claimed(silent):
            if not file.path.exists():
                file.create(
                    record, plan.selection.rows, demo.dataset.place_ids.tolist(), [Batch.of(demo, answers)]
                )
        runs.append(Run(file))
    return runs
