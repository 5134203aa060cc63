"""Storing a case's forks and models' runs, so that a link can open one without asking the model again."""

import hashlib
import json
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.evaluation.trials import Revision
from mobility.history.case import Query
from mobility.history.settings import Settings
from mobility.llm.variants import DEFAULT
from mobility.methods.config import MethodConfig
from mobility.methods.interface import Method
from mobility.methods.predictor import RunContext
from mobility.tracing.trace import Trace

FORMAT = 2  # format 1 has no `everywhere`, and no event `Noted`


@dataclass(frozen=True)
class TraceRecord:
    """How a trace was made. It is stored, so a field may be added only with a default."""

    method: str
    without: tuple[str, ...]
    settings: Settings
    parameters: dict[str, Any] = field(hash=False)
    conditions: dict[str, Any] = field(hash=False)  # see `protocol_conditions`
    model: str = ""  # its name, and the variant of its prompts
    change: str = ""  # what a fork changed
    parent: str = ""  # and what it is a fork of, in words
    created: float = field(default_factory=time.time, compare=False)
    study: str = ""  # the title of the case study that it was opened from
    everywhere: Revision = field(default_factory=Revision)  # a fork's changes that any case can have

    @classmethod
    def of(cls, context: RunContext, change: str = "", parent: str = "") -> "TraceRecord":
        config, model = context.config, context.config.model
        variant = f", prompts {model.prompts.name}" if model and model.prompts.name != DEFAULT else ""
        return cls(
            method=config.name,
            without=tuple(sorted(config.without)),
            settings=config.settings,
            parameters=config.written_parameters(),
            conditions=protocol_conditions(context),
            model=model.name + variant if model else "",
            change=change,
            parent=parent,
        )

    def context(self, method: Method) -> RunContext:
        """The conditions that the trace was made under, without the model."""
        config = MethodConfig(method, frozenset(self.without), self.settings, None, self.parameters)
        return RunContext(config, **self.conditions)


def protocol_conditions(context: RunContext) -> dict[str, Any]:
    """The fields of a context that a protocol sets, such as where training ends."""
    names = (each.name for each in fields(context) if each.name not in ("config", "fork"))
    return {name: getattr(context, name) for name in names}


@dataclass(frozen=True)
class TraceStore:
    """One case's saved traces. Each is a file with two lines: its `TraceRecord`, and its events."""

    folder: Path

    @classmethod
    def of(cls, fingerprint: str, query: Query) -> "TraceStore":
        case = hashlib.sha256(json.dumps([fingerprint, query.user, int(query.time)]).encode()).hexdigest()
        return cls(workspace.home() / "traces" / case[:24])

    def add(self, trace_id: str, record: TraceRecord, trace: Trace) -> None:
        workspace.folder("traces", self.folder.name)
        head = json.dumps({"version": FORMAT, **asdict(record)}).encode()
        workspace.write_whole(self.folder / f"{trace_id}.jsonl", head + b"\n" + trace.to_json() + b"\n")

    def listed(self) -> dict[str, TraceRecord]:
        """Each trace's record, by id. One that cannot be read is left out, and `open` says why."""
        found = {}
        for path in self.folder.glob("*.jsonl"):
            with suppress(MobilityError):
                found[path.stem] = _read(path)[0]
        return found

    def open(self, trace_id: str) -> tuple[TraceRecord, Trace]:
        path = self.folder / f"{trace_id}.jsonl"
        if not re.fullmatch(r"[0-9a-f]{1,32}", trace_id) or not path.exists():
            raise MobilityError(
                "The fork or model's run in this link is not in this workspace. Either it never finished, or "
                "it was made on another machine. Export it there as JSON, and import it in Case studies."
            )
        return _read(path)


@lru_cache(maxsize=64)  # a file is written once
def _read(path: Path) -> tuple[TraceRecord, Trace]:
    try:
        first, events = path.read_bytes().splitlines()
        head = json.loads(first)
        workspace.require_version("This trace", head.pop("version"), FORMAT)
        return TypeAdapter(TraceRecord).validate_python(head), Trace.from_json(events)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MobilityError(f"{path} is damaged. Delete it, and run the case again.") from error
