"""What can be changed at a step of a trace, and the run that goes on from there."""

from dataclasses import asdict, replace
from typing import Any

from mobility.core.wording import first_few, one_line
from mobility.explain.scene import Scene
from mobility.methods.agents.tool import Tool
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.tracing.events import FAST_PATH, Gated, Preferences, Ranked, ToolCalled
from mobility.tracing.forks import Action, Fork
from mobility.tracing.steps import Step
from mobility.tracing.trace import Trace

_LONGEST_CHANGE = 90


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
            return name if name in config.method.parts else ""
        case Gated():
            return FAST_PATH if FAST_PATH in config.method.parts else ""
    return ""


def tools_available(config: MethodConfig, steps: list[Step], position: int) -> list[Tool]:
    """The tools that the method could have called in place of this step."""
    event = steps[position].event
    if not isinstance(event, ToolCalled) and not (isinstance(event, Ranked) and event.role == "score"):
        return []
    # A tool that narrows the candidates runs once. One that only weighs them can be called again.
    calls = (step.event for step in steps[:position] if isinstance(step.event, ToolCalled))
    used = {call.tool for call in calls if call.role != "evidence"}
    return [tool for tool in config.method.tools if tool.name not in used]


def change_in_words(scene: Scene, step: Step, change: Action | Preferences | None) -> str:
    """What sets a fork apart from the step that it replaces, such as "filterByCategories (+Gym)"."""
    was = step.event
    if change is None:
        return f"{step.title} again"
    if isinstance(change, Preferences):
        name, arguments = "preferences", asdict(change)
        earlier = asdict(was) if isinstance(was, Preferences) else {}
        arguments = {key: arguments[key] for key in ("categories", "regions")}
    else:
        name, arguments = change.tool, change.arguments
        earlier = was.arguments if isinstance(was, ToolCalled) and was.tool == name else {}
        arguments = dict.fromkeys(earlier) | arguments
    differences = []
    for key, value in arguments.items():
        differences += _differences(scene, key, earlier.get(key), value)
    return f"{name} ({one_line(first_few(differences), _LONGEST_CHANGE)})" if differences else name


def _differences(scene: Scene, name: str, old: Any, new: Any) -> list[str]:
    if not any(isinstance(each, list | tuple) for each in (old, new)):
        return [] if old == new else [f"{name}={'default' if new is None else new}"]

    def words(item: Any) -> str:
        return scene.name(item) if item in scene.places and isinstance(item, int) else str(item)

    added = [f"+{words(item)}" for item in new or () if item not in (old or ())]
    return added + [f"−{words(item)}" for item in old or () if item not in (new or ())]
