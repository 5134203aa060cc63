"""Forks: change one step, and run on from there. The original stays."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, get_args, get_origin

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.forks import change_in_words, changing, skippable_part, skipping, tools_available
from mobility.figures.text import markdown
from mobility.llm.functions import InvalidReplyError, Value, is_given
from mobility.methods.agents.tool import Parameter, Tool
from mobility.tracing.events import Preferences, ToolCalled
from mobility.tracing.forks import Action
from mobility.tracing.steps import Step
from mobility.ui import methods
from mobility.ui.explore import traces
from mobility.ui.explore.selection import show_trace
from mobility.ui.explore.traces import CaseView

SKIP = "Skip this step"
RECHOOSE = "Let the controller choose again"
EDIT = "Change the preferences"
ReadChange = Callable[[], Action | Preferences | None]  # reads the inputs, once the user has pressed Fork


def fork_tab(view: CaseView) -> None:
    context, trace = view.shown.context, view.shown.trace
    method = context.config.method
    if not method.can_fork or not trace.finished:
        st.caption("Run an agent to the end, then fork it here at any step. Other methods cannot be forked.")
        return
    step = view.scene.steps[view.position]
    choices = _choices(view, step)
    slot = f"fork-{hash((view.selection.target, method.name, view.shown.id))}-{view.position}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = markdown(f"At step {view.position + 1}, {step.title}")
        choice = st.selectbox(label, choices, key=f"{slot}-choice", width=300)
        deciders = {"Rules": None} | ({f"Model: {view.model.name}": view.model} if view.model else {})
        model = deciders[st.selectbox("Continue with", deciders, key="fork-decider", width=220)]
        pressed = st.button("Fork", type="primary")
    change = choices[choice](f"{slot}-{choice}")
    st.caption("Earlier steps are replayed from this trace, and no model is asked for them again.")
    if pressed:
        methods.runnable(method.name)
        made = change()
        context = skipping(context, trace, step) if choice == SKIP else changing(context, trace, step, made)
        what = f"no {step.title}" if choice == SKIP else change_in_words(view.scene, step, made)
        words = f"{what} at step {view.position + 1}" + (f", then {model.name}" if model else "")
        trace_id = traces.start_trace(view.selection, context.with_config(model=model), words, _parent(view))
        show_trace(trace=trace_id)
        st.rerun()


def _parent(view: CaseView) -> str:
    if view.shown.record:
        return view.title.partition(":")[0]
    run = view.selection.run
    return f"the decision in the run “{run.label}”" if run and view.selection.stored else "the original"


def _choices(view: CaseView, step: Step) -> dict[str, Callable[[str], ReadChange]]:
    """What can be done at a step. Each draws the inputs that it needs."""
    choices: dict[str, Callable[[str], ReadChange]] = {}
    if skippable_part(view.shown.context.config, step):
        choices[SKIP] = _no_inputs
    if isinstance(step.event, Preferences):
        choices[EDIT] = partial(_preferences, view, step.event)
    for tool in tools_available(view.shown.context.config, view.scene.steps, view.position):
        choices[f"Call {tool.name}"] = partial(_action, view, step, tool)
    return choices | {RECHOOSE: _no_inputs}


def _no_inputs(_: str) -> ReadChange:
    return lambda: None


def _preferences(view: CaseView, liked: Preferences, slot: str) -> ReadChange:
    categories = _named(view, Parameter("categories", "category", required=False), liked.categories, slot)
    regions = _named(view, Parameter("regions", "region", required=False), liked.regions, slot)
    return lambda: Preferences(tuple(categories), tuple(regions), liked.times)


def _action(view: CaseView, step: Step, tool: Tool, slot: str) -> ReadChange:
    liked = view.scene.trace.first(Preferences)
    usual = {"category": liked.categories, "region": liked.regions} if liked else {}
    given = (
        step.event.arguments if isinstance(step.event, ToolCalled) and step.event.tool == tool.name else {}
    )
    entered = {
        each.name: _value(each, given.get(each.name, each.default), slot)
        if each.kind == "value"
        else _named(view, each, given.get(each.name, usual.get(each.kind, ())), slot)
        for each in tool.parameters
    }
    return lambda: Action(tool.name, _checked(tool, entered))


def _checked(tool: Tool, entered: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for each in tool.parameters:
        if is_given(value := entered[each.name]):
            try:
                read = Value(each.name, each.annotation).read(value, []) if each.kind == "value" else value
            except InvalidReplyError as error:
                raise MobilityError(f"{error}.") from None
            arguments[each.name] = read
        elif each.required:
            raise MobilityError(f"{tool.name} needs a value for {each.name}.")
    return arguments


def _value(parameter: Parameter, given: Any, slot: str) -> Any:
    """A number, a truth value, text, one of some choices, or a list of those."""
    label, options = markdown(parameter.name), dict[str, Any](key=f"{slot}-{parameter.name}", width=540)
    item = get_args(parameter.annotation)[0] if parameter.many else parameter.annotation
    allowed = get_args(item) if get_origin(item) is Literal else ()
    if parameter.many and allowed:
        return st.multiselect(label, allowed, [each for each in given or () if each in allowed], **options)
    if parameter.many:
        written = ", ".join(map(str, given or ()))
        written = st.text_input(label, written, placeholder="Separated by commas", **options) or ""
        return [each.strip() for each in written.split(",") if each.strip()]
    if allowed:
        return st.selectbox(label, allowed, allowed.index(given) if given in allowed else None, **options)
    if item is bool:
        return st.checkbox(label, bool(given), **options)
    if item is str:
        return st.text_input(label, given or "", **options)
    return st.number_input(
        label,
        value=None if given is None else item(given),
        step=item(1),
        format="%g" if item is float else None,
        **options,
    )


def _named(view: CaseView, parameter: Parameter, given: Any, slot: str) -> list[Any]:
    """Places, regions or categories."""
    case, scene, kind = view.case, view.scene, parameter.kind
    known = {"category": sorted(case.places.category_names), "region": sorted(case.regions.names)}
    offered = known.get(kind, [place for place in scene.places if place < len(case.places)])
    return st.multiselect(
        markdown(parameter.name.capitalize()),
        list(dict.fromkeys([*given, *offered])),
        default=list(given)[: None if parameter.many else 1],
        format_func=lambda value: f"{scene.name(value)} (#{value + 1})" if kind == "place" else value,
        max_selections=None if parameter.many else 1,
        key=f"{slot}-{parameter.name}",
    )
