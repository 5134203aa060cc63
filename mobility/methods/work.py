"""What the parts of a method share while it answers one case."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mobility.core.arrays import Ranking
from mobility.history.case import Case
from mobility.tracing.events import Event, ToolCalled
from mobility.tracing.forks import Action, Amendments, Fork


@dataclass
class Work:
    """One case's work so far.

    Attributes:
        record: Puts an event in the case's trace.
        amendments: What the user has changed, in every case, about the method's steps.
        fork: The change to make in this case alone, if the method does not make it itself.
        handles, region_handles: What a model has been told to call each place and region.
        ranking: The latest that a model gave.
        candidates: Those that the latest tool left.
    """

    record: Callable[[Event], None] = lambda event: None
    amendments: Amendments = field(default_factory=Amendments)
    fork: Fork | None = None
    handles: dict[int, str] = field(default_factory=dict)
    region_handles: dict[str, str] = field(default_factory=dict)
    ranking: Ranking = ()
    candidates: Ranking = ()
    tool_calls: int = 0

    def users_call(self) -> Action | None:
        """Count one more call of a tool. Returns the call that a fork puts in its place, if any."""
        number, self.tool_calls = self.tool_calls, self.tool_calls + 1
        if not self.fork:
            return None
        earlier = [event for event in self.fork.replayed if isinstance(event, ToolCalled)]
        if number < len(earlier) and earlier[number].by == "user":  # the change of an earlier fork
            return Action(earlier[number].tool, earlier[number].arguments)
        return self.fork.change if number == len(earlier) and isinstance(self.fork.change, Action) else None


def work_of(case: Case) -> Work:
    """A case's `Work`, which the host gave it. A case that was made by hand gets one with no trace."""
    if not isinstance(case.work, Work):
        case.work = Work()
    return case.work
