"""The case, the method and the step that Explore's address names, and playing the steps back."""

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import streamlit as st

from mobility.explain.finder import Finder, Target
from mobility.explain.saved_traces import TraceStore
from mobility.explain.scene import Scene
from mobility.figures.text import markdown
from mobility.methods.config import SETTINGS, MethodConfig, is_secret
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure
from mobility.methods.predictor import RunContext
from mobility.tracing.trace import Trace
from mobility.ui import address, methods
from mobility.ui.links import PARAMETER, config_parameters
from mobility.ui.widgets import icon_button

if TYPE_CHECKING:
    from mobility.evaluation.runs.run import Run

DEFAULT_METHOD = "tool4poi"
SECONDS_A_STEP = 1.5
_PLAYED = ("dataset", "method", "user", "time", "trace", "step")


@dataclass(frozen=True)
class ChosenCase:
    finder: Finder
    target: Target
    config: MethodConfig  # with no model, since the address never holds one
    hide_time: bool
    run: "Run | None" = None
    stored: Trace | None = None  # that run's own decision on the case, if it has one

    @property
    def method(self) -> Method:
        return self.config.method

    @property
    def context(self) -> RunContext:
        return RunContext(self.config, self.finder.training_end, hide_time=self.hide_time)

    @property
    def saved(self) -> TraceStore:
        return TraceStore.of(self.finder.dataset.fingerprint, self.target.query)


def show_trace(**changes: object) -> None:
    """Show another trace: the original, at the step that it opens on, unless `changes` say otherwise."""
    address.go(**{"step": None, "trace": None, **changes})


def go_to(finder: Finder, target: Target) -> None:
    """Open another case. A fork that it was set beside belongs to the case that is left."""
    other = address.get("other")
    show_trace(
        pick=None, other=other if other in methods.offered() else None, **_case_parameters(finder, target)
    )


def change_method(name: str) -> None:
    own = dict.fromkeys(each for each in st.query_params if each.startswith(PARAMETER))
    show_trace(method=name, without=None, run=None, **own)


def secrets_of(method: Method) -> dict[str, str]:
    """Parameters such as `api_key` stay in this tab, and out of the address."""
    return st.session_state.setdefault(f"secrets-{method.name}", {})


def read(finder: Finder) -> ChosenCase:
    """A link that names something which isn't there raises `MobilityError`."""
    user, time = st.query_params.get("user"), address.get("time")
    if user is None:
        target = finder.opening
    else:
        target = finder.target(user, time, address.get("place")) if time else finder.latest(user)
    address.go(method=address.get("method") or DEFAULT_METHOD, **_case_parameters(finder, target))
    if not address.get("run"):
        return ChosenCase(finder, target, _config(), address.get_flag("hide_time"))

    from mobility.evaluation.runs.catalogue import open_run
    from mobility.evaluation.runs.suites import config_of

    run = open_run(address.get("run"))
    config = config_of(run.record, methods.named(run.record.method))
    place = None if target.truth is None else finder.dataset.place_ids[target.truth]
    stored = run.case(finder.timeline, target.query.user, target.query.time, place)
    address.go(**config_parameters(config), hide_time=run.record.hide_time or None)
    return ChosenCase(finder, target, config, run.record.hide_time, run, stored.trace if stored else None)


def _config() -> MethodConfig:
    method, without = methods.named(address.get("method")), frozenset(address.get_list("without") or ())
    typed = {name: Typed(address.get(name)) for name in SETTINGS if address.get(name)}
    settings = configure(methods.named(DEFAULT_METHOD), parameters=typed).settings
    if not method.is_loaded:
        return MethodConfig(method, without, settings)
    known, own = method.parameters, {name: Typed(text) for name, text in secrets_of(method).items()}
    for written in [each for each in st.query_params if each.startswith(PARAMETER)]:
        name = written.removeprefix(PARAMETER)
        if (name in known or "." in name) and not is_secret(name):
            own[name] = Typed(address.get(written))
        else:
            st.toast(markdown(f"{method.name} takes no {name!r} from a link, so that was dropped."))
            address.go(**{written: None})
    config = configure(
        method,
        settings=settings,
        parameters={name: own[name] for name in own if name in known or "." in name},
    )
    config = replace(config, without=without)
    config.check_parts()
    return config


def _case_parameters(finder: Finder, target: Target) -> dict[str, object]:
    query = target.query
    ambiguous = target.truth is not None and len(set(finder.truths(query))) > 1
    place = finder.dataset.place_ids[target.truth] if ambiguous else None
    return {"user": query.user, "time": finder.clock.iso(query.time), "place": place}


def current_step(scene: Scene, show_truth: bool) -> int:
    """The current step, counted from 0. A live run is followed, and a miss opens at the step at fault."""
    last = len(scene.steps) - 1
    if (asked := address.get_step(len(scene.steps))) is not None:
        return asked
    if not scene.trace.finished:
        return last
    at_fault = scene.verdict.step if show_truth and scene.verdict else None
    move_to(at := last if at_fault is None else at_fault)
    return at


def move_to(step: int) -> None:
    st.session_state.playing = None
    address.go_to_step(step)


def play_from(step: int) -> None:
    move_to(step)
    st.session_state.update(playing=_place(), next_step_at=time.monotonic() + SECONDS_A_STEP)


def is_playing(at: int, steps: int) -> bool:
    """Whether the steps are being played back. Going anywhere else, even by Back, ends that."""
    if st.session_state.get("playing") != _place():
        st.session_state.playing = None
    return bool(st.session_state.playing) and at < steps - 1


def player_buttons(at: int, steps: int) -> None:
    last = steps - 1

    def mover(name: str, icon: str, to: int) -> None:
        stuck = to == at or not 0 <= to <= last
        icon_button(name, icon, on_click=move_to, args=(to,), disabled=stuck)

    mover("First step", "first_page", 0)
    mover("Previous step", "chevron_left", at - 1)
    if is_playing(at, steps):
        st.button("Pause", icon=":material/pause:", width=92, on_click=move_to, args=(at,))
    else:
        start = (0 if at == last else at,)
        st.button(
            "Play", icon=":material/play_arrow:", width=92, disabled=steps < 2, on_click=play_from, args=start
        )
    mover("Next step", "chevron_right", at + 1)
    mover("Last step", "last_page", last)
    st.text(f"Step {at + 1} of {steps}" if steps else "No steps yet", width=90)


@st.fragment(run_every=0.15)
def advance(at: int) -> None:
    if st.session_state.playing == _place() and time.monotonic() >= st.session_state.next_step_at:
        play_from(at + 1)
        st.rerun()


def _place() -> tuple[str, ...]:
    return tuple(map(address.get, _PLAYED))
