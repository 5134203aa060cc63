"""What can be changed at a step of a trace, and the run that goes on from there."""

from dataclasses import replace

from mobility.methods.agents.tool import Tool
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.tracing.events import FAST_PATH, Gated, Preferences, Ranked, ToolCalled
from mobility.tracing.forks import Action, Fork
from mobility.tracing.steps import Step
from mobility.tracing.trace import Trace


def changing(
    context: RunContext, trace: Trace, step: Step, change: Action | Preferences | None
) -> RunContext:
    """Replay `trace` up to `step`, and make `change` there. With None, the controller chooses afresh."""
    return replace(context, fork=Fork(trace.events[: step.start], change))


def skipping(context: RunContext, trace: Trace, step: Step) -> RunContext:
    without = context.config.without | {skippable_part(context.config, step)}
    return changing(context, trace, step, None).with_config(without=without)


def skippable_part(config: MethodConfig, step: Step) -> str:
    """The name under which an ablation leaves this step out, or "" if it cannot be left out."""
    match step.event:
        case ToolCalled(tool=name) | Ranked(stage=name, role="decision" | "adjustment"):
            return name if name in config.method.removable else ""
        case Gated():
            return FAST_PATH if FAST_PATH in config.method.removable else ""
    return ""


def tools_available(config: MethodConfig, steps: list[Step], position: int) -> list[Tool]:
    """The tools that the method could have called in place of this step."""
    ask = getattr(config.build(), "tools_in_place_of", None)
    return ask(steps[position].event, [step.event for step in steps[:position]]) if ask else []
