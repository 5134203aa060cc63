"""Trying a change to a method on validation cases, against the method as it was."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.evaluation.runs.catalogue import compare
from mobility.evaluation.runs.comparison import Comparison, gain_in_words
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.results import NOTHING_REWORDED
from mobility.evaluation.runs.runner import run_plan, total_cost
from mobility.history import Timeline
from mobility.llm import CostEstimate, Model
from mobility.methods.config import MethodConfig
from mobility.methods.options import configure

CASES_UNDER_RULES = 1000
CASES_WITH_A_MODEL = 100


@dataclass(frozen=True)
class Revision:
    """A change that can be made in every case.

    Attributes:
        without: Parts to leave out.
        parameters: The method's parameters and settings, and those named `TOOL.ARGUMENT` or `STEP.skip`.
        reword: Text to replace in every prompt.
    """

    without: tuple[str, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict, hash=False)
    reword: dict[str, str] = field(default_factory=dict, hash=False)

    def __bool__(self) -> bool:
        return bool(self.without or self.parameters or self.reword)

    def then(self, later: "Revision") -> "Revision":
        """This change followed by another."""
        without = tuple(dict.fromkeys((*self.without, *later.without)))
        return Revision(without, self.parameters | later.parameters, self.reword | later.reword)

    def of(self, config: MethodConfig) -> MethodConfig:
        """The method with this change made."""
        model = config.model
        if self.reword:
            model = model or Model.unnamed()
            model = replace(model, reword=(model.reword or {}) | self.reword)
        changed = configure(
            config.method, settings=config.settings, parameters={**config.parameters, **self.parameters}
        )
        without = config.without | set(self.without)
        return replace(
            config, without=without, settings=changed.settings, parameters=changed.parameters, model=model
        )

    def __str__(self) -> str:
        parts = [f"without {name}" for name in self.without]
        for name, value in self.parameters.items():
            written = ",".join(map(str, value)) if isinstance(value, list) else value
            step = name.removesuffix(".skip")
            parts.append(f"{name}={written}" if step == name else f"without {step}")
        if self.reword:
            parts.append("the prompt reworded")
        return "; ".join(parts)


@dataclass(frozen=True)
class Trial:
    """A method before and after a change, and the validation cases on which to run both."""

    plan: Plan
    before: MethodConfig
    after: MethodConfig

    @classmethod
    def of(
        cls, timeline: Timeline, config: MethodConfig, revision: Revision, task: Mapping[str, Any]
    ) -> "Trial":
        """The trial of one change. `task` holds options of a `Task`."""
        if not revision:
            raise MobilityError(
                "There is no change to try. Leave out a part, set a parameter, or reword a prompt."
            )
        if task.get("cases") is not None or task.get("split", "validation") != "validation":
            raise MobilityError("A change is tried on validation cases, so that no test case is tuned on.")
        after = revision.of(config)
        after.check()
        limit = task.get("limit") or (CASES_WITH_A_MODEL if after.model else CASES_UNDER_RULES)
        return cls(Plan.of(timeline, **{**task, "limit": limit, "split": "validation"}), config, after)

    def cost(self, progress: Progress = silent) -> CostEstimate | None:
        """What the two runs may take, or None with no model. Requests that they share are counted twice."""
        return total_cost(self.plan, [self.before, self.after], progress)

    def run(self, progress: Progress = silent, **options: Any) -> Comparison:
        """The changed method's run, minus the method's as it was. `options` are `RunOptions`."""
        before, after = (
            run_plan(self.plan, each, progress=progress, **options) for each in (self.before, self.after)
        )
        return compare(after, before)


def outcome_in_words(paired: Comparison) -> str:
    """What a trial's change did, in a sentence."""
    if withheld := paired.withheld.get("all"):
        return withheld
    if paired.first.reworded_nothing:
        return NOTHING_REWORDED
    wins, losses = paired.wins["all"]
    counts = f"On {paired.cases:,} validation cases, the change won {wins:,} and lost {losses:,}."
    return f"{counts} {gain_in_words(paired)}".rstrip()
