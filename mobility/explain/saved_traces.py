"""A case's forks and models' answers. They cannot be made again for nothing, so they are saved for links."""

import hashlib
import json
import re
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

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

    everywhere: Revision = field(
        default_factory=Revision
    )  # a fork's changes, as far as any case can have them

    @classmethod
    def of(cls, context: RunContext, change: str = "", parent: str = "") -> "TraceRecord":
        config, model = context.config, context.config.model
        variant = f", prompts {model.prompts.name}" if model and model.prompts.name != DEFAULT else ""
        made = (tuple(sorted(config.without)), config.settings, config.written_parameters())
        return cls(
            config.name,
            *made,
            protocol_conditions(context),
            model.name + variant if model else "",
            change,
            parent,
        )

    def context(self, method: Method) -> RunContext:
        """The conditions that the trace was made under, less the model."""
        config = MethodConfig(method, frozenset(self.without), self.settings, None, self.parameters)
        return RunContext(config, **self.conditions)


def protocol_conditions(context: RunContext) -> dict[str, Any]:
    """What a protocol puts on a method, such as where training ends."""
    return {
        each.name: getattr(context, each.name)
        for each in fields(context)
        if each.name not in ("config", "fork")
    }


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
        if (
            not re.fullmatch(r"[0-9a-f]{1,32}", trace_id)
            or not (path := self.folder / f"{trace_id}.jsonl").exists()
        ):
            raise MobilityError(
                "The fork or model's run in this link is not in this workspace. It never finished, or it was "
                "made on another machine, from which it can be brought as a case study."
            )
        return _read(path)


@lru_cache(maxsize=64)  # a file is written once
def _read(path: Path) -> tuple[TraceRecord, Trace]:
    try:
        first, events = path.read_bytes().splitlines()
        head = json.loads(first)
        workspace.require_version("This trace", head.pop("version"), FORMAT)
        revision = head.pop("everywhere", {"without": ()})
        head["everywhere"] = Revision(**revision | {"without": tuple(revision["without"])})
        head |= {"without": tuple(head["without"]), "settings": Settings(**head["settings"])}
        return TraceRecord(**head), Trace.from_json(events)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MobilityError(f"{path} is damaged. Delete it, and run the case again.") from error
