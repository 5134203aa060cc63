"""What a run was asked to do: everything that decides its answers, and how its cases were chosen."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from mobility.evaluation.listed import LineProblem
from mobility.evaluation.protocols import Filter
from mobility.history.case import RANKING_LENGTH
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm.prices import Prices

IMPORTED = "imported"
TIME_HIDDEN = "time hidden"


@dataclass(frozen=True)
class Record:
    """It is stored, so a field may be added only with a default."""

    dataset: str  # its name when the run began; the fingerprint is what identifies it
    fingerprint: str
    timezone: str
    protocol: str
    case_set: str
    size: int
    training_end: int
    filters: tuple[Filter, ...]
    notes: tuple[str, ...]
    problems: tuple[LineProblem, ...]
    method: str  # or IMPORTED
    version: str
    code: str  # a hash of the method's code and parameters, and of ours that scores it
    created: float
    frozen: bool = False
    hide_time: bool = False
    without: tuple[str, ...] = ()
    settings: Settings = DEFAULT_SETTINGS
    parameters: dict[str, Any] = field(default_factory=dict)
    split: str = "test"
    descriptions: str = ""  # a hash of what models had written of the dataset's places
    model: str | None = None
    provenance: dict[str, Any] | None = None  # a model's endpoint and prompts, or an imported file's hash
    source: str = ""  # the name of an imported file
    depth: int = RANKING_LENGTH  # the rank at which that file's answers were cut
    attempt: int = 0  # how many times the same run was asked for afresh before this one
    fresh: bool = False
    prices: Prices | None = None  # the latest that the user gave
    rules_run: str = ""  # with a model: the id of the same agent's run under rules

    @property
    def id(self) -> str:
        """The same request gets the same id, which is how a run resumes."""
        unimportant = ("dataset", "created", "source", "fresh", "version", "prices", "rules_run")
        decisive = {name: value for name, value in asdict(self).items() if name not in unimportant}
        digest = hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()
        stem = re.sub(r"[^\w-]+", "-", self.method.rpartition(":")[2], flags=re.ASCII)[:40].strip("-")
        return f"{stem or 'run'}-{digest[:10]}"

    @property
    def cases(self) -> tuple[str, str]:
        """The same for runs on the same cases of the same data."""
        return self.fingerprint, self.case_set

    @property
    def task(self) -> str:
        """Empty for a file of predictions, which does not say what its method was told."""
        return TIME_HIDDEN if self.hide_time else "" if self.method == IMPORTED else "time given"

    @property
    def description(self) -> str:
        """The method, and whatever sets this run of it apart."""
        changed = asdict(self.settings).items() - asdict(DEFAULT_SETTINGS).items()
        asked = self.provenance or {}
        variant = asked.get("variant")
        parts = (
            self.source or self.method,
            self.model,
            variant not in (None, "", "default") and f"prompts {variant}",
            asked.get("temperature") and f"temperature {asked['temperature']}",
            asked.get("seed") is not None and "seed" not in self.parameters and f"seed {asked['seed']}",
            self.without and f"without {', '.join(self.without)}",
            *(f"{name} {value}" for name, value in (*sorted(changed), *self.parameters.items())),
            self.split != "test" and self.split,
            self.frozen and "frozen",
            self.hide_time and TIME_HIDDEN,
            self.attempt and f"repeat {self.attempt}",
        )
        return " · ".join(part for part in parts if part)
