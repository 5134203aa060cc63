"""The collection that comes with the demo city. It is worked out by running the agents, and never stored."""

from contextlib import suppress
from dataclasses import dataclass

from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.evaluation.outcomes import Answer, judge, outcome_table
from mobility.evaluation.protocols import sampled, select
from mobility.evaluation.runs import recorded
from mobility.explain.finder import Finder
from mobility.explain.scene import build_scene
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import ListedCase
from mobility.explain.studies.suggestions import KINDS, suggestions
from mobility.methods.config import MethodConfig
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext

SAMPLE = 200
_RECORDED = (
    "This is a recording, in which a large model answered without seeing the truth. The city is synthetic, "
    "and the case was chosen because the answer is right. Step through it for the model's reasons."
)


@dataclass(frozen=True)
class DemoCollection:
    """The demo's cases. They are read like a stored collection, and cannot be changed."""

    studies: tuple[Study, ...] = ()
    id = "demo"
    title = "Demo tour (synthetic)"
    problem = ""

    def entries(self) -> list[ListedCase]:
        return [
            ListedCase(str(number), study.title, study.notes) for number, study in enumerate(self.studies)
        ]

    def study(self, case: str) -> Study:
        return self.studies[int(case)]

    def readable(self) -> tuple[Study, ...]:
        return self.studies

    def collection(self) -> Collection:
        return Collection(self.title, self.studies)


def demo_collection(finder: Finder) -> DemoCollection:
    """One case of each kind that the two papers' agents show under rules, and then a recorded model's."""
    tested = select(finder.timeline, "chronological")
    sample = sampled(finder.timeline, tested, SAMPLE).rows
    # An OOH hit is too rare for a sample to hold one, so every first visit to a place is tried.
    first_visits = ~finder.dataset.visit_frame().duplicated(["user", "place"]).to_numpy()
    searches = (
        ("tool4poi", sample, "a random sample of the demo's test cases"),
        ("agentmob", sample, "a random sample of the demo's test cases"),
        ("tool4poi", tested.rows[first_visits[tested.rows]], "the demo's OOH test cases"),
    )
    found: dict[str, Study] = {}
    for method, rows, words in searches:
        found = _examples(finder, configure(method), rows, tested.training_end, words) | found
    return DemoCollection(tuple(found[kind.name] for kind in KINDS if kind.name in found) + _recorded(finder))


def _recorded(finder: Finder) -> tuple[Study, ...]:
    """For each agent, the first recorded case that a model was asked about and got right."""
    studies = []
    for method in recorded.METHODS:
        with suppress(MobilityError):  # the tour stands without them
            row, trace, *_ = recorded.first_success(finder.timeline, method)
            scene = build_scene(finder, finder.at_row(row), configure(method), trace)
            studies.append(Study.of(scene, f"A model at work in {method}", _RECORDED))
    return tuple(studies)


def _examples(
    finder: Finder, config: MethodConfig, rows: Ints, training_end: int, words: str
) -> dict[str, Study]:
    timeline = finder.timeline
    predictor = Predictor(RunContext(config, training_end), timeline)
    queries = {row: finder.at_row(row).query for row in rows.tolist()}
    traces = {row: predictor.trace(query) for row, query in queries.items()}
    outcomes = judge(timeline, [Answer(row, trace) for row, trace in traces.items()])
    examples = {}
    for found in suggestions(outcome_table(outcomes)):
        for row in found.rows[:1]:
            scene = build_scene(finder, finder.at_row(row), config, traces[row])
            examples[found.kind.name] = found.study(scene, f"{config.name} under rules, on {words}")
    return examples
