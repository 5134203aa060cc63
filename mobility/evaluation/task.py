"""The options of an evaluation. Flags, experiment files, forms and the reference are all made from these."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from mobility.evaluation.protocols import PROTOCOLS
from mobility.methods.predictor import Conditions

MODEL_WORKERS = 8
MOST_WORKERS = 256


class CaseSet(NamedTuple):
    """Some cases, named by hashes: of the data, and of their rows and the end of training."""

    fingerprint: str
    key: str


@dataclass(frozen=True, kw_only=True)
class Task(Conditions):
    """Which cases a method is asked, and what it is told about each."""

    protocol: Annotated[
        str | None, Field(title="Protocol", description=f"What chooses the cases: {', '.join(PROTOCOLS)}.")
    ] = None
    cases: Annotated[
        Any,
        Field(
            title="Cases",
            description="A cases file, in place of a protocol. In Python, also a frame or a run.",
        ),
    ] = None
    limit: Annotated[
        int | None, Field(title="Limit", description="A seeded sample, the same for every method.", ge=1)
    ] = None
    split: Annotated[
        Literal["test", "validation", "train"],
        Field(
            title="Split", description="Validation cases are for tuning, and training cases to learn from."
        ),
    ] = "test"

    @property
    def chooses_cases(self) -> bool:
        """Whether any option that is not a condition was given."""
        for option in fields(self):
            value = getattr(self, option.name)
            is_given = value is not None if option.default is None else value != option.default
            if is_given and option.name not in self.conditions:
                return True
        return False


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where the cases run."""

    workers: Annotated[
        int | None,
        Field(
            title="Cases at once",
            description=f"With a model, the cases in flight ({MODEL_WORKERS}). Otherwise, the processes.",
            ge=1,
            le=MOST_WORKERS,
        ),
    ] = None
    scheduler: Annotated[
        str | None, Field(title="Scheduler", description="The address of a Dask scheduler to run on.")
    ] = None
