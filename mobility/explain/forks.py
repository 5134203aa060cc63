"""Running one case, afresh or as a fork of an earlier trace."""

from dataclasses import dataclass, replace

from mobility.core.progress import Progress, silent
from mobility.history import History, Timeline
from mobility.history.case import Query
from mobility.methods.agents.all_tools import EVIDENCE_TOOLS, RETRIEVAL_TOOLS, Tool
from mobility.methods.agents.control import Action
from mobility.methods.agents.replay import Fork
from mobility.methods.registry import MethodConfig, Predictor
from mobility.tracing.events import Events, Gated, Preferences, Ranked, ToolCalled
from mobility.tracing.steps import Step
from mobility.tracing.trace import Trace


@dataclass(frozen=True)
class RunContext:
    """A config, with the conditions that a protocol or a fork puts on it."""

    config: MethodConfig
    training_end: int
    frozen: bool = False
    fork: Fork | None = None

    def run(self, timeline: Timeline, queries: list[Query], progress: Progress = silent) -> Events:
        predictor = Predictor(self.config, timeline.before(self.training_end), progress, self.fork)
        for query in queries:
            yield from predictor(query, self.history(timeline, query))

    def history(self, timeline: Timeline, query: Query) -> History:
        return timeline.before(query.time, self.training_end if self.frozen else None)

    def changing(self, trace: Trace, step: Step, change: Action | Preferences | None) -> "RunContext":
        """Replay `trace` up to `step`, and make `change` there. With None, the controller chooses afresh."""
        return replace(self, fork=Fork(trace.events[: step.start], change))

    def skipping(self, trace: Trace, step: Step) -> "RunContext":
        config = replace(self.config, without=self.config.without | {skippable_part(step)})
        return replace(self.changing(trace, step, None), config=config)


def skippable_part(step: Step) -> str:
    """The name under which an ablation leaves this step out, or "" if it cannot be left out."""
    match step.event:
        case ToolCalled(tool=name) | Ranked(stage="rerank" | "calibration" as name):
            return name
        case Gated():
            return "fast-path"
    return ""


def tools_available(config: MethodConfig, steps: list[Step], position: int) -> list[Tool]:
    """The tools that the loop could have called in place of this step."""
    event = steps[position].event
    if isinstance(event, ToolCalled) and any(event.tool == tool.name for tool in RETRIEVAL_TOOLS):
        used = {step.title for step in steps[:position]}  # Tool4POI calls each at most once
        return [tool for tool in RETRIEVAL_TOOLS if tool.name not in used | config.without]
    if isinstance(event, ToolCalled) or (isinstance(event, Ranked) and event.stage == "statistics"):
        return [tool for tool in EVIDENCE_TOOLS if tool.name not in config.without]
    return []
