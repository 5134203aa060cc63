"""Kinds of case that are worth telling, each with how common it is, so that nobody cherry-picks unawares."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mobility.core.errors import MobilityError
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import config_of
from mobility.explain.finder import Finder
from mobility.explain.scene import Scene, build_scene
from mobility.explain.studies.model import Study

Test = Callable[[pd.DataFrame], "pd.Series[bool]"]


@dataclass(frozen=True)
class ExampleKind:
    name: str
    question: str  # a title that does not give the outcome away
    meaning: str
    among: str  # the cases that could have been of this kind
    could_be: Test
    test: Test


def _reached_controller(cases: pd.DataFrame) -> "pd.Series[bool]":
    return cases["decided_rank"].notna()


KINDS = (
    ExampleKind(
        "OOH hit",
        "How far beyond habit can it see?",
        "The top answer is right, at a place that the user had never visited.",
        "OOH cases",
        lambda cases: ~cases["ih"],
        lambda cases: cases["rank"] == 1,
    ),
    ExampleKind(
        "Fast-path hit",
        "Is routine enough?",
        "The fast path answers with no tool and no model, and is right.",
        "cases that the fast path answered",
        lambda cases: cases["gated"],
        lambda cases: cases["rank"] == 1,
    ),
    ExampleKind(
        "Wrong fast path",
        "Should a habit be trusted?",
        "The fast path answers, and the user breaks the habit.",
        "cases that the fast path answered",
        lambda cases: cases["gated"],
        lambda cases: cases["rank"] != 1,
    ),
    ExampleKind(
        "Truth lost to a filter",
        "What do the filters keep?",
        "The truth is a candidate until a filter removes it.",
        "cases that went through retrieval",
        lambda cases: cases["cut_rank"].notna(),
        lambda cases: cases["verdict"] == "filtered",
    ),
    ExampleKind(
        "Rescued by the controller",
        "What does the last ranking add?",
        "The controller lifts the truth to the top of the order that it was given.",
        "cases that the controller ranked",
        _reached_controller,
        lambda cases: (cases["offered_rank"] != 1) & (cases["decided_rank"] == 1) & (cases["rank"] == 1),
    ),
    ExampleKind(
        "Spoiled by the controller",
        "Should the controller have the last word?",
        "The truth leads the order that the controller is given, and it chooses another place.",
        "cases that the controller ranked",
        _reached_controller,
        lambda cases: (cases["offered_rank"] == 1) & (cases["decided_rank"] != 1) & (cases["rank"] != 1),
    ),
)


@dataclass(frozen=True)
class Suggestion:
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
        """The notes carry the frequency, so that it goes wherever the case does."""
        kind = self.kind
        how_common = f"How common: {self.frequency}, for {source}. This one was drawn at random."
        return Study.of(scene, kind.question, f"{kind.name}. {kind.meaning}\n{how_common}")


def suggestions(outcomes: pd.DataFrame) -> list[Suggestion]:
    """Each kind that these cases could have shown, including those that they never did."""
    found = []
    for kind in KINDS:
        if len(possible := outcomes[kind.could_be(outcomes).to_numpy(bool)]):
            rows = np.sort(possible["row"][kind.test(possible).to_numpy(bool)])
            shuffled = tuple(np.random.RandomState(0).permutation(rows).tolist())
            found.append(Suggestion(kind, shuffled, len(possible), len(outcomes)))
    return found


def stored_scene(run: Run, finder: Finder, row: int) -> Scene:
    """The run's own decision on a case. Nothing is run again."""
    target, record = finder.at_row(row), run.record
    place = finder.dataset.place_ids[finder.dataset.place[row]]
    stored = run.case(finder.timeline, target.query.user, target.query.time, place)
    if not stored:
        raise MobilityError("The run no longer holds this case. Reload the page.")
    return build_scene(finder, target, config_of(record), stored.trace)


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
