"""A trace up to some step, and one change to make there."""

from dataclasses import dataclass, field
from typing import Any

from mobility.tracing.events import Event, Preferences


@dataclass(frozen=True)
class Action:
    """A tool call. Places, regions and categories are given as lists, and a place by its number."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Fork:
    replayed: tuple[Event, ...]  # the original's events before the step that changes
    change: Action | Preferences | None = None  # None leaves that step to the controller that takes over
