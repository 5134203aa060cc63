"""Forks: change one step and run on from there, and then try the same change on many cases."""

import json
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal, get_args, get_origin

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.evaluation.protocols import protocols_for, select
from mobility.evaluation.runs.comparison import Comparison
from mobility.evaluation.trials import (
    CASES_UNDER_RULES,
    CASES_WITH_A_MODEL,
    Revision,
    Trial,
    outcome_in_words,
)
from mobility.explain.forks import Branch, ForkPoint, change_in_words, setting
from mobility.explain.saved_traces import TraceRecord
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.llm.functions import Argument, InvalidReplyError, is_given
from mobility.llm.messages import parsed
from mobility.methods.agents.tool import Parameter, Tool
from mobility.methods.config import MethodConfig, is_secret
from mobility.methods.interface import Method
from mobility.methods.options import Typed
from mobility.methods.registry import IMPORTED
from mobility.tracing.events import Preferences, ToolCalled
from mobility.tracing.forks import Action
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.selection import ChosenCase, show_trace
from mobility.ui.explore.traces import CaseView
from mobility.ui.model_picker import cancelled_with
from mobility.ui.widgets import job_progress, jobs, show_error

SKIP = "Skip this step"
RECHOOSE = "Let the controller choose again"
EDIT = "Change the preferences"
REWORD = "Change the prompt"
REPLY = "Change the reply"
PARAMETER = "Set a parameter"
CALL = "Call "  # before a tool's name


def fork_tab(view: CaseView) -> None:
    if view.selection.method.name == IMPORTED:
        st.caption("These answers come from a file, so they have no steps to fork.")
        return
    if not view.shown.trace.finished:
        st.caption("Run the case to its end, then fork it here at any step.")
        return
    if view.shown.record and view.shown.record.everywhere:
        with st.container(border=True):
            _try_everywhere(view, view.shown.record.everywhere)
    _fork_form(view)


def _fork_form(view: CaseView) -> None:
    config = view.shown.context.config
    point = ForkPoint(config, view.shown.trace, view.position)
    deciders = _deciders(view)
    key = f"fork-{hash((view.selection.target, config.name, view.shown.id))}-{view.position}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = markdown(f"At step {view.position + 1}, {point.step.title}")
        choice = st.selectbox(label, _choices(point, config.method), key=f"{key}-choice", width=300)
        if choice in (REWORD, REPLY) and view.shown.trace.model:
            deciders.pop("Rules", None)
        decider = st.selectbox("Who decides from here", deciders, key=f"{key}-{[*deciders]}", width=220)
        pressed = st.button("Fork", type="primary", disabled=not deciders)
    inputs = st.container()
    if not deciders:
        st.caption("This fork needs a model to go on. Choose one under Controller.")
    elif choice != PARAMETER:
        st.caption("Earlier steps are replayed from this trace, and no model is asked for them again.")
    try:
        with inputs:
            branch, change = _entered_change(view, point, choice, f"{key}-{choice}")
    except MobilityError:
        if pressed:
            raise
        return  # the user has yet to finish the inputs
    if pressed and deciders:
        _start_fork(view, branch, change, deciders[decider])
        st.rerun()


def _start_fork(view: CaseView, branch: Branch, change: str, model: Model | None) -> None:
    """Run a branch on from the trace on screen, and show it. A fork of a fork keeps the earlier changes."""
    config, record = view.shown.context.config, view.shown.record
    methods.runnable(config.name)
    earlier = record.everywhere if record else Revision()
    revision = Revision(reword=earlier.reword).then(branch.revision)
    if not model and config.method.can_fork:  # the rules read no prompt
        revision = replace(revision, reword={})
    if branch.fork:
        change += f" at step {view.position + 1}"
    if model:
        change += f", then {model.name}"
    context = replace(branch, revision=revision).context(view.shown.context, model)
    made = replace(TraceRecord.of(context, change, _parent(view)), everywhere=earlier.then(branch.everywhere))
    show_trace(trace=traces.start_trace(view.selection, context, made))


def _deciders(view: CaseView) -> dict[str, Model | None]:
    """Who can take over. The first is whoever decided in the trace, if they are at hand."""
    method, had_a_model = view.shown.context.config.method, view.shown.trace.model
    model: dict[str, Model | None] = {f"Model: {view.model.name}": view.model} if view.model else {}
    if method.model == "never":
        return {"The method": None}
    if not method.can_fork:  # only its replies can be replayed, so whoever began must go on
        return model if had_a_model else {"Rules": None}
    return model | {"Rules": None} if had_a_model else {"Rules": None} | model


def _parent(view: CaseView) -> str:
    """What a fork of the trace on screen is said to be from."""
    if view.shown.record:
        return view.short_title
    run = view.selection.run
    return f"the decision in the run “{run.label}”" if run and view.selection.stored else "the original"


def _choices(point: ForkPoint, method: Method) -> list[str]:
    """What can be done at a step."""
    event = point.step.event
    choices = [SKIP] if point.skipping() else []
    if isinstance(event, Preferences):
        choices.append(EDIT)
    choices += [CALL + tool.name for tool in point.tools()]
    if isinstance(event, ToolCalled) and not point.tools() and not method.can_fork:
        choices.append(CALL + event.tool)
    if point.calls:
        choices += [REWORD, REPLY]
    if method.can_fork or point.calls:
        choices.append(RECHOOSE)
    return [*choices, PARAMETER]


def _entered_change(view: CaseView, point: ForkPoint, choice: str, key: str) -> tuple[Branch, str]:
    """Draw the inputs that a choice needs, and return the fork that they describe, with a few words on it."""
    step = point.step
    if choice == SKIP and (skipped := point.skipping()):
        return skipped, f"no {step.title}"
    if choice == RECHOOSE:
        return point.again(), f"{step.title} again"
    if choice == REWORD:
        return point.rewording(_edited_prompts(point.prompts(), key)), "another prompt"
    if choice == REPLY:
        reply = st.text_area("The reply", point.calls[-1].reply, height=120, key=f"{key}-reply")
        return point.replying(reply), "another reply"
    if choice == PARAMETER:
        return _parameter(view.shown.context.config, key)
    change: Action | Preferences
    if isinstance(step.event, Preferences):
        change = _preferences(view, step.event, key)
    else:
        change = _tool_call(view, point, choice.removeprefix(CALL), key)
    return point.choosing(change), change_in_words(view.scene, step, change)


def _edited_prompts(texts: dict[str, str], key: str) -> dict[str, str]:
    edited = {}
    for column, (title, text) in zip(st.columns(len(texts) or 1), texts.items(), strict=False):
        edited[title] = column.text_area(title, text, height=160, key=f"{key}-{title}")
    return edited


def _parameter(config: MethodConfig, key: str) -> tuple[Branch, str]:
    """A new value for one of the method's parameters, or for a setting."""
    values = _parameter_values(config)
    with st.container(horizontal=True):
        name = st.selectbox("Parameter", values, key=f"{key}-name", width=300)
        now = values[name] if isinstance(values[name], str) else json.dumps(values[name], default=str)
        typed = st.text_input("Value", now, key=f"{key}-{name}", width=220)
    changed = Revision(parameters={name: Typed(typed)}).of(config)
    value = (_parameter_values(changed) | changed.written_parameters())[name]
    return setting(name, value), f"{name}={typed}"


def _parameter_values(config: MethodConfig) -> dict[str, Any]:
    own = {name: config.parameters.get(name, each.default) for name, each in config.method.parameters.items()}
    return {name: value for name, value in own.items() if not is_secret(name)} | asdict(config.settings)


def _preferences(view: CaseView, liked: Preferences, key: str) -> Preferences:
    categories = _named(view, Parameter("categories", "category", required=False), liked.categories, key)
    regions = _named(view, Parameter("regions", "region", required=False), liked.regions, key)
    return Preferences(tuple(categories), tuple(regions), liked.times)


def _tool_call(view: CaseView, point: ForkPoint, name: str, key: str) -> Action:
    """A call of a tool. Its inputs start from the step's own arguments, or else the user's preferences."""
    event, liked = point.step.event, view.scene.trace.first(Preferences)
    given = event.arguments if isinstance(event, ToolCalled) and event.tool == name else {}
    tool = next((each for each in point.tools() if each.name == name), None)
    if tool is None:  # the method does not declare its parameters
        text = st.text_input("Arguments, as JSON", json.dumps(given, ensure_ascii=False), key=f"{key}-json")
        if not isinstance(arguments := parsed(text), dict):
            raise MobilityError('Write the arguments as a JSON object, such as {"km": 2}.')
        return Action(name, arguments)
    usual = {"category": liked.categories, "region": liked.regions} if liked else {}
    entered = {}
    for each in tool.parameters:
        if each.kind == "value":
            entered[each.name] = _value(each, given.get(each.name, each.default), key)
        else:
            entered[each.name] = _named(view, each, given.get(each.name, usual.get(each.kind, ())), key)
    return Action(name, _checked(tool, entered))


def _checked(tool: Tool, entered: dict[str, Any]) -> dict[str, Any]:
    """The arguments that were filled in, read just as a model's would be."""
    arguments = {}
    for each in tool.parameters:
        if is_given(value := entered[each.name]):
            try:
                read = Argument(each.name, each.annotation).read(value, []) if each.kind == "value" else value
            except InvalidReplyError as error:
                raise MobilityError(f"{error}.") from None
            arguments[each.name] = read
        elif each.required:
            raise MobilityError(f"{tool.name} needs a value for {each.name}.")
    return arguments


def _value(parameter: Parameter, given: Any, key: str) -> Any:
    """The input for a number, a truth value, text, one of some choices, or a list of those."""
    label, options = markdown(parameter.name), dict[str, Any](key=f"{key}-{parameter.name}", width=540)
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


def _named(view: CaseView, parameter: Parameter, given: Any, key: str) -> list[Any]:
    """The input for places, regions or categories."""
    case, scene, kind = view.case, view.scene, parameter.kind
    known = {"category": sorted(case.places.category_names), "region": sorted(case.regions.names)}
    offered = known.get(kind, [place for place in scene.places if place < len(case.places)])
    return st.multiselect(
        markdown(parameter.name.capitalize()),
        list(dict.fromkeys([*given, *offered])),
        default=list(given)[: None if parameter.many else 1],
        format_func=lambda value: f"{scene.name(value)} (#{value + 1})" if kind == "place" else value,
        max_selections=None if parameter.many else 1,
        key=f"{key}-{parameter.name}",
    )


def _try_everywhere(view: CaseView, revision: Revision) -> None:
    """Offer to run a fork's change on validation cases. Show its cost before, and its gain after."""
    context, record, selection = view.shown.context, view.shown.record, view.selection
    advice = f"**One case proves nothing.** Try this everywhere: {markdown(str(revision))}."
    if address.get_flag("truth", default=True):
        is_right = view.shown.trace.ranking[:1] == (selection.target.truth,)
        advice = f"This fork {'is right' if is_right else 'misses'}. {advice}"
    st.markdown(advice)
    had_a_model = bool(record and record.model) and selection.method.model != "never"
    if had_a_model and not view.model:
        st.caption("Choose the model under Controller first.")
        return
    model = view.model if had_a_model else None
    config = replace(selection.config, method=methods.runnable(selection.config.name), model=model)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        task = _trial_task(selection, model) | context.conditions
        if model:
            budget = st.number_input(
                "Token budget", min_value=1, value=None, step=10_000, placeholder="No limit", width=170
            )
            config = replace(config, model=replace(model, budget=budget))
        trial = Trial.of(selection.finder.timeline, config, revision, task)
        about = tuple(trial.plan.new_record(each).id for each in (trial.before, trial.after))
        job = jobs().latest("trial", about)
        pressed = st.button("Try it everywhere", type="primary", disabled=bool(job and job.running))
        if not job and not pressed:
            st.caption(markdown(_cost(trial, about)))
    if pressed:
        jobs().start("trial", "Trying the change", partial(_run, trial), about)
        st.rerun()
    if job and job.running:
        job_progress(job)
    elif job and job.error:
        show_error(job.error)
    elif job and job.result:
        _gain(job.result)


def _trial_task(selection: ChosenCase, model: Model | None) -> dict[str, Any]:
    """Draw the choice of validation cases. It is in the address, so that a reload finds the trial again."""
    offered = protocols_for(selection.finder.dataset)
    protocol = address.get("protocol") or (selection.run.record.protocol if selection.run else "")
    if protocol not in offered:
        protocol = select(selection.finder.timeline).protocol
    shown = address.bound("trial-protocol", protocol, lambda new: address.go(protocol=new))
    st.selectbox("Protocol", offered, width=170, **shown)

    # A number that was typed for the rules, which cost nothing, must not carry over to a model.
    name, usual = ("model_limit", CASES_WITH_A_MODEL) if model else ("limit", CASES_UNDER_RULES)
    limit = address.get_number(name) or usual
    shown = address.bound(f"trial-{name}", limit, lambda new: address.go(**{name: new}))
    st.number_input("Validation cases", min_value=1, step=50, width=170, **shown)
    return {"protocol": protocol, "limit": limit}


def _cost(trial: Trial, about: tuple[str, ...]) -> str:
    """The estimated cost, in a sentence. It is slow to work out, so the browser tab keeps it."""
    if (key := f"trial-cost-{about}") not in st.session_state:
        with st.spinner("Estimating the cost"):
            cost = trial.cost()
        st.session_state[key] = cost.sentence() if cost else "No model is chosen."
    return str(st.session_state[key])


def _run(trial: Trial, job: Job[Comparison]) -> Comparison:
    before, after = (
        replace(each, model=cancelled_with(job, each.model)) for each in (trial.before, trial.after)
    )
    return Trial(trial.plan, before, after).run(job.report)


def _gain(paired: Comparison) -> None:
    """Say what the change did, with links to its cases in Compare."""
    wins, losses = paired.wins["all"]
    helped = wins > losses and paired.beyond_noise["all"]["acc@1"]
    (st.success if helped else st.info)(markdown(outcome_in_words(paired)))
    runs = {"dataset": paired.first.record.dataset, "runs": [paired.first.id, paired.second.id]}
    cases = {"view": "Cases", "run": paired.first.id, "other": paired.second.id}
    with st.container(horizontal=True):
        if st.button(f"Cases won ({wins:,})", disabled=not wins):
            address.open_page("compare", **runs, **cases, how="wins")
        if st.button(f"Cases lost ({losses:,})", disabled=not losses):
            address.open_page("compare", **runs, **cases, how="losses")
        if st.button("Both runs in Compare"):
            address.open_page("compare", **runs, view="Paired")
