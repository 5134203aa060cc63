"""Kinds of case that make good examples, with how common each is, and the demo's tour of one of each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.evaluation.outcomes import Answer, judge, outcome_table
from mobility.evaluation.protocols import sampled, select
from mobility.evaluation.runs import recorded
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import config_of
from mobility.explain.finder import Finder
from mobility.explain.scene import Scene, build_scene
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import ListedCase
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext

Test = Callable[[pd.DataFrame], "pd.Series[bool]"]
DEMO_SAMPLE = 200
_RECORDED = (
    "This is a recording, in which a large model answered without seeing the truth. The city is synthetic, "
    "and the case was chosen because the answer is right. Step through it for the model's reasons."
)


@dataclass(frozen=True)
class ExampleKind:
    name: str
    question: str  # a title that does not give the outcome away
    meaning: str
    among: str  # the cases that could have been of this kind
    could_be: Test
    test: Test


KINDS = (
    ExampleKind(
        name="OOH hit",
        question="How far beyond habit can it see?",
        meaning="The top answer is right, at a place that the user had never visited.",
        among="OOH cases",
        could_be=lambda cases: ~cases["ih"],
        test=lambda cases: cases["rank"] == 1,
    ),
    ExampleKind(
        name="Fast-path hit",
        question="Is routine enough?",
        meaning="The fast path answers with no tool and no model, and is right.",
        among="cases that the fast path answered",
        could_be=lambda cases: cases["gated"],
        test=lambda cases: cases["rank"] == 1,
    ),
    ExampleKind(
        name="Wrong fast path",
        question="Should a habit be trusted?",
        meaning="The fast path answers, and the user breaks the habit.",
        among="cases that the fast path answered",
        could_be=lambda cases: cases["gated"],
        test=lambda cases: cases["rank"] != 1,
    ),
    ExampleKind(
        name="Truth lost to a filter",
        question="What do the filters keep?",
        meaning="The truth is a candidate until a filter removes it.",
        among="cases that went through retrieval",
        could_be=lambda cases: cases["cut_rank"].notna(),
        test=lambda cases: cases["verdict"] == "filtered",
    ),
    ExampleKind(
        name="Rescued by the controller",
        question="What does the last ranking add?",
        meaning="The controller lifts the truth to the top of the order that it was given.",
        among="cases that the controller ranked",
        could_be=lambda cases: cases["decided_rank"].notna(),
        test=lambda cases: (cases["offered_rank"] != 1) & (cases["decided_rank"] == 1) & (cases["rank"] == 1),
    ),
    ExampleKind(
        name="Spoiled by the controller",
        question="Should the controller have the last word?",
        meaning="The truth leads the order that the controller is given, and it chooses another place.",
        among="cases that the controller ranked",
        could_be=lambda cases: cases["decided_rank"].notna(),
        test=lambda cases: (cases["offered_rank"] == 1) & (cases["decided_rank"] != 1) & (cases["rank"] != 1),
    ),
)


@dataclass(frozen=True)
class Suggestion:
    """The cases of one kind in a run, out of those that were `possible` and out of all its `cases`."""

    kind: ExampleKind
    rows: tuple[int, ...]  # the dataset's rows of this kind, shuffled, so that the first is not the prettiest
    possible: int
    cases: int

    @property
    def frequency(self) -> str:
        found = len(self.rows)
        words = f"{found:,} of {self.cases:,} cases ({_percent(found / self.cases)})"
        if found and self.possible < self.cases:
            words += f", or {_percent(found / self.possible)} of the {self.possible:,} {self.kind.among}"
        return words

    def study(self, scene: Scene, source: str) -> Study:
        """An example as a study. Its notes say how common its kind is, so that no reader is misled."""
        kind = self.kind
        how_common = f"How common: {self.frequency}, for {source}. This one was drawn at random."
        return Study.of(scene, kind.question, f"{kind.name}. {kind.meaning}\n{how_common}")


def suggestions(outcomes: pd.DataFrame) -> list[Suggestion]:
    """A suggestion for each kind that these cases could have been, even if none of them was."""
    found = []
    for kind in KINDS:
        possible = outcomes[kind.could_be(outcomes).to_numpy(bool)]
        if len(possible):
            rows = np.sort(possible["row"][kind.test(possible).to_numpy(bool)])
            shuffled = tuple(np.random.RandomState(0).permutation(rows).tolist())
            found.append(Suggestion(kind, shuffled, len(possible), len(outcomes)))
    return found


def stored_scene(run: Run, finder: Finder, row: int) -> Scene:
    """The scene of a case as a run stored it. Nothing is run again."""
    target, record = finder.at_row(row), run.record
    place = finder.dataset.place_ids[finder.dataset.place[row]]
    stored = run.case(finder.timeline, target.query.user, target.query.time, place)
    if not stored:
        raise MobilityError("The run no longer holds this case. Reload the page.")
    return build_scene(finder, target, config_of(record), stored.trace)


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


@dataclass(frozen=True)
class DemoCollection:
    """The demo's cases. They are read like a stored collection, and cannot be changed."""

    studies: tuple[Study, ...]
    id = "demo"
    title = "Demo tour (synthetic)"
    problem = ""

    def entries(self) -> list[ListedCase]:
        return [ListedCase(str(at), study.title, study.notes) for at, study in enumerate(self.studies)]

    def study(self, case: str) -> Study:
        return self.studies[int(case)]

    def collection(self) -> Collection:
        return Collection(self.title, self.studies)


def demo_collection(finder: Finder) -> DemoCollection:
    """Run the two papers' agents under rules for a case of each kind, and add two recordings of a model."""
    tested = select(finder.timeline, "chronological")
    sample = sampled(finder.timeline, tested, DEMO_SAMPLE).rows
    # An OOH hit is too rare for a sample to hold one, so every first visit to a place is tried.
    first_visits = ~finder.dataset.visit_frame().duplicated(["user", "place"]).to_numpy()
    found: dict[str, Study] = {}
    for method, rows, words in (
        ("tool4poi", sample, "a random sample of the demo's test cases"),
        ("agentmob", sample, "a random sample of the demo's test cases"),
        ("tool4poi", tested.rows[first_visits[tested.rows]], "the demo's OOH test cases"),
    ):
        found = _examples(finder, RunContext(configure(method), tested.training_end), rows, words) | found
    studies = [found[kind.name] for kind in KINDS if kind.name in found]

    for method in recorded.RECORDED_METHODS:
        with suppress(MobilityError):  # the tour stands without them
            row, trace, *_ = recorded.first_success(finder.timeline, method)
            scene = build_scene(finder, finder.at_row(row), configure(method), trace)
            studies.append(Study.of(scene, f"A model at work in {method}", _RECORDED))
    return DemoCollection(tuple(studies))


def _examples(finder: Finder, context: RunContext, rows: Ints, words: str) -> dict[str, Study]:
    """Answer these rows, and return a study of each kind that turns up, by the kind's name."""
    predictor, config = Predictor(context, finder.timeline), context.config
    traces = {row: predictor.trace(finder.at_row(row).query) for row in rows.tolist()}
    outcomes = judge(finder.timeline, [Answer(row, trace) for row, trace in traces.items()])
    examples = {}
    for found in suggestions(outcome_table(outcomes)):
        for row in found.rows[:1]:
            scene = build_scene(finder, finder.at_row(row), config, traces[row])
            examples[found.kind.name] = found.study(scene, f"{config.name} under rules, on {words}")
    return examples
