"""Forks: change one step and run on from there, and then try the same change on many cases."""

import json
from collections.abc import Callable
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
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.llm.functions import InvalidReplyError, Value, is_given
from mobility.llm.messages import parsed
from mobility.methods.agents.tool import Parameter, Tool
from mobility.methods.config import is_secret
from mobility.methods.options import Typed
from mobility.tracing.events import Preferences, ToolCalled
from mobility.tracing.forks import Action
from mobility.tracing.steps import Step
from mobility.ui import address, methods
from mobility.ui.explore import traces
from mobility.ui.explore.selection import ChosenCase, show_trace
from mobility.ui.explore.traces import CaseView
from mobility.ui.model import cancelled_with
from mobility.ui.widgets import job_progress, jobs, show_error

SKIP = "Skip this step"
RECHOOSE = "Let the controller choose again"
EDIT = "Change the preferences"
REWORD, REPLY, PARAMETER = "Change the prompt", "Change the reply", "Set a parameter"
# Once the user has pressed Fork, it reads the inputs, and gives the fork with a few words on it.
ReadFork = Callable[[], tuple[Branch, str]]


def fork_tab(view: CaseView) -> None:
    if not view.shown.trace.finished:
        st.caption("Run the case to its end, then fork it here at any step.")
        return
    record = view.shown.record
    if record and record.everywhere:
        with st.container(border=True):
            _try_everywhere(view, record.everywhere)
    _fork_form(view, record.everywhere if record else Revision())


def _fork_form(view: CaseView, earlier: Revision) -> None:
    config = view.shown.context.config
    point = ForkPoint(config, view.shown.trace, view.position)
    choices, deciders = _choices(view, point), _deciders(view)
    slot = f"fork-{hash((view.selection.target, config.name, view.shown.id))}-{view.position}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = markdown(f"At step {view.position + 1}, {point.step.title}")
        choice = st.selectbox(label, choices, key=f"{slot}-choice", width=300)
        if choice in (REWORD, REPLY) and view.shown.trace.model:
            deciders.pop("Rules", None)
        decider = st.selectbox("Run on under", deciders, key=f"{slot}-{[*deciders]}", width=220)
        pressed = st.button("Fork", type="primary", disabled=not deciders)
    read = choices[choice](f"{slot}-{choice}")
    if not deciders:
        st.caption("This fork needs a model to go on. Choose one under Controller.")
        return
    if choice != PARAMETER:
        st.caption("Earlier steps are replayed from this trace, and no model is asked for them again.")
    if pressed:
        methods.runnable(config.name)
        (branch, what), model = read(), deciders[decider]
        branch = replace(branch, revision=Revision(reword=earlier.reword).then(branch.revision))
        if not model and config.method.can_fork:  # the rules read no prompt
            branch = replace(branch, revision=replace(branch.revision, reword={}))
        words = f"{what} at step {view.position + 1}" if branch.fork else what
        trace_id = traces.start_trace(
            view.selection,
            branch.context(view.shown.context, model),
            f"{words}, then {model.name}" if model else words,
            _parent(view),
            earlier.then(branch.everywhere),
        )
        show_trace(trace=trace_id)
        st.rerun()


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
    if view.shown.record:
        return view.title.partition(":")[0]
    run = view.selection.run
    return f"the decision in the run “{run.label}”" if run and view.selection.stored else "the original"


def _choices(view: CaseView, point: ForkPoint) -> dict[str, Callable[[str], ReadFork]]:
    """What can be done at a step. Each draws the inputs that it needs."""
    step, method = point.step, view.shown.context.config.method
    choices: dict[str, Callable[[str], ReadFork]] = {}
    if skipped := point.skipping():
        choices[SKIP] = lambda slot: lambda: (skipped, f"no {step.title}")
    if isinstance(step.event, Preferences):
        choices[EDIT] = partial(_chosen, view, point, partial(_preferences, view, step.event))
    for tool in point.tools():
        choices[f"Call {tool.name}"] = partial(_chosen, view, point, partial(_action, view, step, tool))
    if isinstance(step.event, ToolCalled) and not point.tools() and not method.can_fork:
        choices[f"Call {step.event.tool}"] = partial(_chosen, view, point, partial(_as_json, step.event))
    if point.calls:
        choices |= {REWORD: partial(_prompts, point), REPLY: partial(_reply, point)}
    if method.can_fork or point.calls:
        choices[RECHOOSE] = lambda slot: lambda: (point.again(), f"{step.title} again")
    return choices | {PARAMETER: partial(_parameter, view)}


def _chosen(
    view: CaseView, point: ForkPoint, draw: Callable[[str], Callable[[], Action | Preferences]], slot: str
) -> ReadFork:
    read = draw(slot)
    return lambda: (point.choosing(read()), change_in_words(view.scene, point.step, read()))


def _prompts(point: ForkPoint, slot: str) -> ReadFork:
    texts = point.prompts()
    columns = zip(st.columns(len(texts) or 1), texts.items(), strict=False)
    edited = {title: box.text_area(title, text, 160, key=f"{slot}-{title}") for box, (title, text) in columns}
    return lambda: (point.rewording(edited), "another prompt")


def _reply(point: ForkPoint, slot: str) -> ReadFork:
    text = st.text_area("The reply", point.calls[-1].reply, 120, key=f"{slot}-reply")
    return lambda: (point.replying(text), "another reply")


def _parameter(view: CaseView, slot: str) -> ReadFork:
    config = view.shown.context.config
    own = {name: config.parameters.get(name, each.default) for name, each in config.method.parameters.items()}
    values = {name: value for name, value in own.items() if not is_secret(name)} | asdict(config.settings)
    with st.container(horizontal=True):
        name = st.selectbox("Parameter", values, key=f"{slot}-name", width=300)
        now = values[name] if isinstance(values[name], str) else json.dumps(values[name], default=str)
        typed = st.text_input("Value", now, key=f"{slot}-{name}", width=220)

    def read() -> tuple[Branch, str]:
        changed = Revision(parameters={name: Typed(typed)}).of(config)
        defaults = {each.name: each.default for each in config.method.parameters.values()}
        value = (defaults | asdict(changed.settings) | changed.written_parameters())[name]
        return setting(name, value), f"{name}={typed}"

    return read


def _as_json(call: ToolCalled, slot: str) -> Callable[[], Action]:
    """The arguments of a tool whose parameters are unknown."""
    text = st.text_input(
        "Arguments, as JSON", json.dumps(call.arguments, ensure_ascii=False), key=f"{slot}-json"
    )

    def read() -> Action:
        if not isinstance(arguments := parsed(text), dict):
            raise MobilityError('Write the arguments as a JSON object, such as {"km": 2}.')
        return Action(call.tool, arguments)

    return read


def _try_everywhere(view: CaseView, revision: Revision) -> None:
    """One button that runs a fork's change on validation cases, with its cost before and its gain after."""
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
    usual = CASES_WITH_A_MODEL if model else CASES_UNDER_RULES
    with st.container(horizontal=True, vertical_alignment="bottom"):
        protocol = _protocol_box(selection)
        limit = st.number_input("Validation cases", 1, None, usual, 50, key=f"trial-cases-{usual}", width=170)
        if model:
            budget = st.number_input("Token budget", 1, None, None, 10_000, placeholder="No limit", width=170)
            config = replace(config, model=replace(model, budget=budget))
        task = {"protocol": protocol, "limit": limit, **context.conditions}
        trial = Trial.of(selection.finder.timeline, config, revision, task)
        about = tuple(trial.plan.request(each).id for each in (trial.before, trial.after))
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


def _protocol_box(selection: ChosenCase) -> str:
    """Whose validation cases to use. At first, the protocol of the run that the case was opened from."""
    offered = protocols_for(selection.finder.dataset)
    first = selection.run.record.protocol if selection.run else ""
    if first not in offered:
        first = select(selection.finder.timeline).protocol
    return str(st.selectbox("Protocol", offered, offered.index(first), key=f"trial-{first}", width=170))


def _cost(trial: Trial, about: tuple[str, ...]) -> str:
    if (key := f"trial-cost-{about}") not in st.session_state:
        with st.spinner("Estimating the cost"):
            cost = trial.cost()
        st.session_state[key] = cost.sentence() if cost else "No model is chosen, so none of ours is called."
    return str(st.session_state[key])


def _run(trial: Trial, job: Job[Comparison]) -> Comparison:
    before, after = (
        replace(each, model=cancelled_with(job, each.model)) for each in (trial.before, trial.after)
    )
    return Trial(trial.plan, before, after).run(job.report)


def _gain(paired: Comparison) -> None:
    wins, losses = paired.wins["all"]
    helped = wins > losses and paired.beyond_noise["all"]["acc@1"]
    (st.success if helped else st.info)(markdown(outcome_in_words(paired)))
    runs = {"dataset": paired.first.record.dataset, "runs": [paired.first.id, paired.second.id]}
    cases = {"view": "Cases", "run": paired.first.id, "other": paired.second.id}
    with st.container(horizontal=True):
        if st.button(f"The {wins:,} won", disabled=not wins):
            address.open_page("compare", **runs, **cases, how="wins")
        if st.button(f"The {losses:,} lost", disabled=not losses):
            address.open_page("compare", **runs, **cases, how="losses")
        if st.button("Both runs in Compare"):
            address.open_page("compare", **runs, view="Paired")


def _preferences(view: CaseView, liked: Preferences, slot: str) -> Callable[[], Preferences]:
    categories = _named(view, Parameter("categories", "category", required=False), liked.categories, slot)
    regions = _named(view, Parameter("regions", "region", required=False), liked.regions, slot)
    return lambda: Preferences(tuple(categories), tuple(regions), liked.times)


def _action(view: CaseView, step: Step, tool: Tool, slot: str) -> Callable[[], Action]:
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
