"""A stored run is reused while its method's version is the same, so a change of answers must raise it.

After raising one, write its new answers with `python -m tests.methods.test_versions`.
"""

import json
import os
import re
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from mobility.evaluation.outcomes import case_at
from mobility.history.splits import row_split
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.inputs import digest
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from mobility.methods.registry import METHODS
from mobility.tracing.events import ModelCalled
from tests.support.cities import random_city
from tests.support.endpoint import endpoint

PINNED = Path(__file__).with_name("versions.json")
# The fine-tuned models are left out: their answers rest on a base model that is not ours to pin.
NAMES = [name for name, method in METHODS.items() if not method.decider or name in TRAINED]
CASES = 20
CALL_ID = re.compile(r"call_[0-9a-f]+")  # which a server makes up


def answers_of(name):
    """For each case, a hash of the first places under rules, and of all that a model is asked."""
    town, method = random_city(0, users=12, places=200, visits=1600), METHODS[name]
    queries = [case_at(town, row)[0] for row in town.answerable_rows[-CASES:].tolist()]
    small = {"epochs": 1, "final_epochs": 0} if name in TRAINED else {}
    found = [[] for _ in queries]
    with endpoint() as server:
        models = {"never": [None], "optional": [None, server.model()], "required": [server.model()]}
        for model in models[method.model]:
            context = RunContext(configure(name, model=model, parameters=small), row_split(town))
            for case, trace in zip(found, Predictor(context, town).traces(queries), strict=True):
                asked = (
                    [] if method.learns else [CALL_ID.sub("", call.prompt) for call in trace.all(ModelCalled)]
                )
                case += [trace.ranking[:2] if method.learns else trace.ranking, asked]
    return [digest(case)[:4] for case in found]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_same_version_gives_the_same_answers(name):
    if name in TRAINED and not find_spec("torch"):
        pytest.skip("It needs the neural extra.")
    version, *pinned = json.loads(PINNED.read_text())[name].split()
    assert version == METHODS[name].version, "The version was raised. Write its answers again."
    same = sum(now == then for now, then in zip(answers_of(name), pinned, strict=True))
    # Another processor rounds a fit a little differently, which can swap two places that nearly tie.
    assert same >= (0.7 * CASES if METHODS[name].learns else CASES), f"Raise the version of {name}."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["MOBILITY_HOME"]:
        pins = json.loads(PINNED.read_text()) if PINNED.exists() else {}
        for each in NAMES:
            if pins.get(each, "?").split()[0] != METHODS[each].version:
                pins[each] = " ".join((METHODS[each].version, *answers_of(each)))
    PINNED.write_text(json.dumps(pins, indent=1) + "\n")
