"""The case and the method that Explore's address names."""

from dataclasses import dataclass, replace
from functools import cached_property

import streamlit as st

from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import config_of
from mobility.explain.finder import Finder, Target
from mobility.explain.saved_traces import TraceStore
from mobility.figures.text import markdown
from mobility.methods.config import SETTINGS, MethodConfig, is_secret
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure
from mobility.methods.predictor import RunContext
from mobility.tracing.trace import Trace
from mobility.ui import address, methods
from mobility.ui.links import PARAMETER, method_parameters

DEFAULT_METHOD = "tool4poi"


@dataclass(frozen=True)
class ChosenCase:
    """What the controls have chosen: a case, a method, and perhaps a stored run."""

    finder: Finder
    target: Target
    config: MethodConfig  # with no model, since the address never holds one
    hide_time: bool
    run: Run | None = None
    stored: Trace | None = None  # that run's own decision on the case, if it has one

    @property
    def method(self) -> Method:
        return self.config.method

    @cached_property
    def context(self) -> RunContext:
        """The method, under the run's conditions if one is open."""
        if self.run:
            return Plan.like(self.run, self.finder.timeline).context(self.config)
        return RunContext(self.config, self.finder.training_end, hide_time=self.hide_time)

    @property
    def saved(self) -> TraceStore:
        return TraceStore.of(self.finder.dataset.fingerprint, self.target.query)


def show_trace(**changes: object) -> None:
    """Show another trace: the original, at the step that it opens on, unless `changes` say otherwise."""
    address.go(**{"step": None, "trace": None, **changes})


def go_to(finder: Finder, target: Target) -> None:
    """Open another case. Side by side keeps a method, but not a fork, which belongs to the old case."""
    other = address.get("other") if address.get("other") in methods.offered() else None
    show_trace(pick=None, other=other, **_case_parameters(finder, target))


def change_method(name: str) -> None:
    show_trace(method=name, without=None, run=None, **dict.fromkeys(_parameters_in_address()))


def for_method(context: RunContext, name: str) -> RunContext:
    """The same conditions and settings, for another method with its default parameters."""
    return replace(context, config=MethodConfig(methods.named(name), settings=context.config.settings))


def secrets_of(method: Method) -> dict[str, str]:
    """A method's parameters such as `api_key`, which stay in this tab and out of the address."""
    return st.session_state.setdefault(f"secrets-{method.name}", {})


def read(finder: Finder) -> ChosenCase:
    """The case that the address names. Raises `MobilityError` if it names something that isn't there."""
    user, time = st.query_params.get("user"), address.get("time")
    if user is None:
        target = finder.opening
    else:
        target = finder.target(user, time, address.get("place")) if time else finder.latest(user)
    address.go(method=address.get("method") or DEFAULT_METHOD, **_case_parameters(finder, target))
    if not address.get("run"):
        return ChosenCase(finder, target, _config(), address.get_flag("hide_time"))

    run = open_run(address.get("run"))
    config = config_of(run.record, methods.named(run.record.method))
    place = None if target.truth is None else finder.dataset.place_ids[target.truth]
    stored = run.case(finder.timeline, target.query.user, target.query.time, place)
    options = method_parameters(config.name, config.without, config.settings, config.written_parameters())
    address.go(**options, hide_time=run.record.hide_time or None)
    return ChosenCase(
        finder, target, config, run.record.hide_time, run, stored=stored.trace if stored else None
    )


def _config() -> MethodConfig:
    method, without = methods.named(address.get("method")), frozenset(address.get_list("without") or ())
    typed = {name: Typed(address.get(name)) for name in SETTINGS if address.get(name)}
    settings = configure(methods.named(DEFAULT_METHOD), parameters=typed).settings
    if not method.is_loaded:
        return MethodConfig(method, without, settings)
    config = configure(method, settings=settings, without=without, parameters=_own_parameters(method))
    config.check_parts()
    return config


def _own_parameters(method: Method) -> dict[str, Typed]:
    """A method's parameters, from the address and from this tab's secrets."""
    own = {name: Typed(text) for name, text in secrets_of(method).items() if name in method.parameters}
    for written in _parameters_in_address():
        name = written.removeprefix(PARAMETER)
        if (name in method.parameters or "." in name) and not is_secret(name):
            own[name] = Typed(address.get(written))
        else:
            st.toast(markdown(f"{method.name} takes no {name!r} from a link, so that was dropped."))
            address.go(**{written: None})
    return own


def _parameters_in_address() -> list[str]:
    return [name for name in st.query_params if name.startswith(PARAMETER)]


def _case_parameters(finder: Finder, target: Target) -> dict[str, object]:
    """A case as parameters of the address. It names the truth only to tell apart visits at one time."""
    query = target.query
    ambiguous = target.truth is not None and len(set(finder.truths(query))) > 1
    place = finder.dataset.place_ids[target.truth] if ambiguous else None
    return {"user": query.user, "time": finder.clock.iso(query.time), "place": place}
