"""Forks: change one step, and run on from there. The original stays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import streamlit as st

from mobility.core.jobs import Job
from mobility.explain.forks import changing, skippable_part, skipping, tools_available
from mobility.figures.text import markdown
from mobility.methods.agents.tool import Parameter
from mobility.methods.predictor import RunContext
from mobility.methods.registry import METHODS
from mobility.tracing.events import Preferences, ToolCalled
from mobility.tracing.forks import Action
from mobility.tracing.steps import Step
from mobility.ui.explore import traces
from mobility.ui.explore.address import Address, write
from mobility.ui.explore.traces import LiveTrace
from mobility.ui.explore.view import View

SKIP = "Skip this step"
RECHOOSE = "Let the controller choose again"
EDIT = "Change the preferences"


@dataclass(frozen=True)
class Forked:
    name: str
    context: RunContext
    job: Job[None]


def forks_of(address: Address, original: LiveTrace) -> list[Forked]:
    about = (address.finder.dataset.fingerprint, address.target.query, original.context, address.run)
    return traces.remembered("forks").setdefault(about, [])


def chosen(address: Address, original: LiveTrace) -> LiveTrace:
    """The original or one of its forks, with a switch between them once there is any."""
    forks = forks_of(address, original)
    if not forks:
        return original
    names = ["Original", *(fork.name for fork in forks)]
    st.session_state.variant = min(st.session_state.get("variant", 0), len(forks))
    number = st.segmented_control(
        "Version",
        range(len(names)),
        format_func=lambda number: markdown(names[number]),
        key="variant",
        required=True,
        label_visibility="collapsed",
        on_change=write,
        args=({"step": None},),
    )
    return LiveTrace.of(forks[number - 1].context, forks[number - 1].job) if number else original


def fork_tab(view: View) -> None:
    method = METHODS.get(view.scene.method)
    if not method or not method.removable or not view.shown.trace.finished:
        st.caption("Run one of the agents to the end, then fork it here at any step.")
        return
    step = view.scene.steps[view.position]
    choices = _choices(view, step)
    slot = f"fork-{hash((view.address.target, view.scene.method))}-{view.position}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = markdown(f"At step {view.position + 1}, {step.title}")
        choice = st.selectbox(label, choices, key=f"{slot}-choice", width=300)
        deciders = {"Rules": None} | ({f"Model: {view.model.name}": view.model} if view.model else {})
        model = deciders[st.selectbox("Run on under", deciders, key="fork-decider", width=220)]
        button = st.container(width="content")
    context, trace = view.shown.context, view.shown.trace
    context = (
        skipping(context, trace, step)
        if choice == SKIP
        else changing(context, trace, step, choices[choice](slot))
    )
    context = replace(context, config=replace(context.config, model=model))
    change = (
        f"no {step.title}"
        if choice == SKIP
        else choice.removeprefix("Call ")
        if "Call " in choice
        else step.title
    )
    button.button("Fork", type="primary", on_click=_fork, args=(view, context, change))
    st.caption("Earlier steps are replayed from this trace, and no model is asked for them again.")


def _fork(view: View, context: RunContext, change: str) -> None:
    forks = forks_of(view.address, view.original)
    forks.append(Forked(f"Fork {len(forks) + 1}: {change}", context, traces.start(view.address, context)))
    st.session_state.update(variant=len(forks), playing=False)
    write({"step": None})


def _choices(view: View, step: Step) -> dict[str, Callable[[str], Action | Preferences | None]]:
    """What can be done at a step. Each draws the inputs that it needs, and returns the change."""
    choices: dict[str, Callable[[str], Action | Preferences | None]] = {}
    if skippable_part(view.shown.context.config, step):
        choices[SKIP] = lambda _: None
    if isinstance(step.event, Preferences):
        choices[EDIT] = partial(_preferences, view, step.event)
    for tool in tools_available(view.shown.context.config, view.scene.steps, view.position):
        choices[f"Call {tool.name}"] = partial(_action, view, step, tool.name, tool.parameters)
    return choices | {RECHOOSE: lambda _: None}


def _preferences(view: View, liked: Preferences, slot: str) -> Preferences:
    categories = _values(view, "categories", "category", liked.categories, slot)
    regions = _values(view, "regions", "region", liked.regions, slot)
    return Preferences(tuple(categories), tuple(regions), liked.times)


def _action(view: View, step: Step, tool: str, parameters: tuple[Parameter, ...], slot: str) -> Action:
    liked = view.scene.trace.first(Preferences)
    usual = {"categories": liked.categories, "regions": liked.regions} if liked else {}
    given = step.event.arguments if isinstance(step.event, ToolCalled) and step.event.tool == tool else usual
    return Action(
        tool,
        {
            each.name: _values(view, each.name, each.kind, given.get(each.name, ()), slot)
            for each in parameters
        },
    )


def _values(view: View, name: str, kind: str, given: Any, slot: str) -> list[Any]:
    case, scene = view.case, view.scene
    known_places = [place for place in scene.places if place < len(case.places)]
    options = {"category": sorted(case.places.category_names), "region": sorted(case.regions.names)}
    return st.multiselect(
        name.capitalize(),
        list(dict.fromkeys([*given, *options.get(kind, known_places)])),
        default=list(given),
        format_func=lambda value: scene.name(value) if kind == "place" else value,
        key=f"{slot}-{name}",
    )
