"""Changes to a method's steps: at one step of one trace, or in every case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mobility.tracing.events import Event, Preferences

SKIP = "skip"  # `STEP.skip=true` leaves out a step that the method does not declare as one of its parts


@dataclass(frozen=True)
class Action:
    """A tool call. Places, regions and categories are given as lists, and a place by its number."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class NewReply:
    """What the model is taken to have said, written as a trace shows a reply."""

    text: str


Change = Action | Preferences | NewReply | None  # None leaves the step to whoever decides now


@dataclass(frozen=True)
class Fork:
    """A case run again up to one step, with a change at that step."""

    replayed: tuple[Event, ...]  # the original's events before the change
    change: Change = None


@dataclass(frozen=True)
class Amendments:
    """Steps that are left out, and arguments that are set, wherever a tool or stage of that name comes."""

    skipped: frozenset[str] = frozenset()
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, without: frozenset[str], parameters: Mapping[str, Any]) -> "Amendments":
        """Read the parameters that are named `STEP.ARGUMENT`."""
        skipped = set(without)
        arguments: dict[str, dict[str, Any]] = {}
        for name, value in parameters.items():
            step, _, argument = name.rpartition(".")
            if step and argument != SKIP:
                arguments.setdefault(step, {})[argument] = value
            elif step and value:
                skipped.add(step)
        return cls(frozenset(skipped), arguments)

    def applied(self, step: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments, amended. A list such as ["+Gym", "-Bar"] adds to its own, and removes."""
        amended = dict(arguments)
        for name, value in self.arguments.get(step, {}).items():
            items = value if isinstance(value, list | tuple) else [value]
            is_relative = items and all(isinstance(each, str) and each[:1] in ("+", "-") for each in items)
            given = amended.get(name, [])
            if is_relative and isinstance(given, list | tuple):
                kept = [each for each in given if f"-{each}" not in items]
                value = kept + [each[1:] for each in items if each[0] == "+" and each[1:] not in kept]
            elif isinstance(given, list | tuple) and name in amended:
                value = list(items)
            amended[name] = value
        return amended
