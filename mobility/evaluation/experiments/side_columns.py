"""Figures of a run that stand beside its accuracy: what its model gained, and what it cost."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from mobility.evaluation.analysis.differences import model_contribution
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.metrics import efficiency_of


class Heading(NamedTuple):
    title: str
    form: str
    meaning: str = ""


class SideColumns(NamedTuple):
    headings: tuple[Heading, ...]
    of: Callable[[Run], tuple[float | None, ...]]  # a value for each heading

    def means(self, repeats: Sequence[Run]) -> list[float | None]:
        """For each heading. It is unknown if it is unknown for any repeat."""
        each = [self.of(run) for run in repeats] or [(None,) * len(self.headings)]
        return [None if None in values else fmean(values) for values in zip(*each, strict=True)]


def _against_rules(run: Run) -> tuple[float | None, ...]:
    added = model_contribution(run) if run.record.model else None
    return (added.gain.value, added.wins, added.losses) if added else (None,) * 3


def _spending(run: Run) -> tuple[float | None, ...]:
    costs = efficiency_of(run.outcomes)
    return costs["tokens"], costs["cost"] * 1000 if costs["cost"] else None


def _milliseconds(run: Run) -> tuple[float | None, ...]:
    seconds = efficiency_of(run.outcomes)["seconds"]
    return (seconds and seconds * 1000,)


AGAINST_RULES = SideColumns(
    (
        Heading("Gain", "+.3f", "Gain is Acc@1 minus the same agent's under rules."),
        Heading("Won", ",.0f", "Won and lost count cases against them."),
        Heading("Lost", ",.0f"),
    ),
    _against_rules,
)
SPENDING = SideColumns(
    (
        Heading("Tokens", ",.0f", "Tokens are a case's mean."),
        Heading("Cost", ",.2f", "Cost is for 1,000 cases, at the prices given."),
    ),
    _spending,
)
TIME = SideColumns(
    (Heading("ms", ",.2f", "Time is a case's mean, on the machine that ran it and without fitting."),),
    _milliseconds,
)
