"""What a run was asked to do: everything that decides its answers, and how its cases were chosen."""

import json
import re
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import PurePath
from typing import Any, Literal

from mobility.core.wording import first_few
from mobility.evaluation.listed import LineProblem
from mobility.evaluation.protocols import Filter
from mobility.evaluation.task import CaseSet, Task
from mobility.history.case import RANKING_LENGTH
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm.prices import Prices
from mobility.methods.config import SEED_NAMES
from mobility.methods.inputs import Inputs, conflicting, digest, outside_files
from mobility.methods.predictor import Conditions
from mobility.methods.registry import IMPORTED

TIME_HIDDEN = "time hidden"
AuditResult = Literal["not audited", "passed", "failed", "not repeatable", "inconclusive"]
# A field with this mark is no part of what was asked, and so no part of the run's id.
_INCIDENTAL = {"incidental": True}


@dataclass(frozen=True, kw_only=True)
class Record(Conditions):
    """A run's data, cases, method and options. It is stored, so a new field needs a default."""

    dataset: str = field(metadata=_INCIDENTAL)  # its name; the fingerprint is what identifies it
    fingerprint: str
    timezone: str
    protocol: str
    split: str = "test"
    case_set: str
    size: int
    training_end: int
    filters: tuple[Filter, ...]
    notes: tuple[str, ...] = field(metadata=_INCIDENTAL)
    problems: tuple[LineProblem, ...]

    method: str  # or IMPORTED
    code: str  # a hash of the method's version and parameters, and of the version of our scoring
    revision: str = ""  # tells apart runs of one code whose `inputs` differed
    without: tuple[str, ...] = ()
    settings: Settings = DEFAULT_SETTINGS
    parameters: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    descriptions: str = ""  # a hash of what models had written of the dataset's places
    model: str | None = None
    provenance: dict[str, Any] | None = None  # a model's endpoint and prompts, or an imported file's hash
    depth: int = RANKING_LENGTH  # how many places an answer can have. Metrics that look further are unknown
    attempt: int = 0  # how many times the same run was asked for afresh before this one

    version: str = field(metadata=_INCIDENTAL)  # of Mobility Lab
    created: float = field(metadata=_INCIDENTAL)
    source: str = field(default="", metadata=_INCIDENTAL)  # the name of an imported file
    reference: str = field(default="", metadata=_INCIDENTAL)  # a user's method as FILE.py:NAME, in full
    fresh: bool = field(default=False, metadata=_INCIDENTAL)
    prices: Prices | None = field(default=None, metadata=_INCIDENTAL)  # the latest that the user gave
    rules_run: str = field(default="", metadata=_INCIDENTAL)  # with a model: the same run under rules
    inputs: Inputs = field(default=(), metadata=_INCIDENTAL)  # what a user's code read
    in_process: bool = field(default=False, metadata=_INCIDENTAL)  # it had no worker, so nothing was recorded
    order_matters: bool = field(default=False, metadata=_INCIDENTAL)  # asked alone, a case changed
    # The calls that a user's client made while its code was loaded or fitted, and their tokens.
    outside_cases: tuple[int, int] = field(default=(0, 0), metadata=_INCIDENTAL)
    mixed: tuple[str, ...] = field(default=(), metadata=_INCIDENTAL)  # models that answered under one name
    called_a_model: bool = field(default=False, metadata=_INCIDENTAL)  # even if none was chosen for it
    audit: AuditResult = field(default="not audited", metadata=_INCIDENTAL)

    @property
    def id(self) -> str:
        """The method's name and a hash of what was asked. Asking again finds the same run by it."""
        values = asdict(self)
        # Defaults are left out, so that a new field changes no id.
        asked = [
            (each.name, values[each.name])
            for each in sorted(fields(self), key=lambda each: each.name)
            if not each.metadata and getattr(self, each.name) != each.default
        ]
        stem = re.sub(r"[^\w-]+", "-", self.method.rpartition(":")[2], flags=re.ASCII)[:40].strip("-")
        return f"{stem or 'run'}-{digest(json.dumps(asked, sort_keys=True))[:10]}"

    def is_same_request(self, other: "Record") -> bool:
        """Whether two runs were asked the same, as repeats are, and whatever both read was the same."""
        ours, theirs = (replace(each, attempt=0, revision="").id for each in (self, other))
        return ours == theirs and not conflicting(self.inputs, other.inputs)

    @property
    def cases(self) -> CaseSet:
        """Its cases and data, as a value to compare with another run's."""
        return CaseSet(self.fingerprint, self.case_set)

    @property
    def task(self) -> Task:
        """Its cases and conditions. Runs with equal tasks were asked the same, and shown the same past."""
        return Task(cases=self.cases, **self.conditions)

    @property
    def time_told(self) -> str:
        """Whether the method knew the target time, in words. A file of predictions does not say."""
        if self.hide_time:
            return TIME_HIDDEN
        return "" if self.method == IMPORTED else "time given"

    @property
    def condition_words(self) -> list[str]:
        """Each condition that is not the default, such as "time hidden"."""
        words = {"frozen": "frozen", "hide_time": TIME_HIDDEN, "history": f"{self.history} history"}
        return [words.get(name, f"{name} {value}") for name, value in self.changed_conditions.items()]

    @property
    def is_recorded(self) -> bool:
        """Whether it is one of the demonstrations that come with the demo city."""
        return bool(self.provenance and self.provenance.get("recorded"))

    @property
    def outside_files(self) -> list[str]:
        """The data files that a user's method read. No audit can tell whether they hold the future."""
        return outside_files(self.inputs)

    @property
    def audit_in_words(self) -> str:
        """The audit's result, with whatever it could not check."""
        unchecked = [PurePath(path).name for path in self.outside_files]
        if self.in_process:
            unchecked.append("whatever it read outside a worker")
        return f"{self.audit}; unchecked: {first_few(unchecked)}" if unchecked else self.audit

    @property
    def description(self) -> str:
        """The method, and whatever sets this run of it apart."""
        asked, parts = self.provenance or {}, [self.source or self.method]
        if self.model:
            parts.append(self.model)
        if asked.get("variant") not in (None, "", "default"):
            parts.append(f"prompts {asked['variant']}")
        if asked.get("reword"):
            parts.append("reworded")
        if asked.get("temperature"):
            parts.append(f"temperature {asked['temperature']}")
        seed = asked.get("seed") if self.model else self.seed or None
        if seed is not None and seed not in (self.parameters.get(name) for name in SEED_NAMES):
            parts.append(f"seed {seed}")
        if self.without:
            parts.append(f"without {', '.join(self.without)}")
        changed = sorted(asdict(self.settings).items() - asdict(DEFAULT_SETTINGS).items())
        parts += [f"{name} {value}" for name, value in (*changed, *self.parameters.items())]
        if self.mixed:
            parts.append("mixed models")
        if self.split != "test":
            parts.append(self.split)
        parts += self.condition_words
        if self.attempt:
            parts.append(f"repeat {self.attempt}")
        return " · ".join(parts)
