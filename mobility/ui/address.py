"""The address holds the whole view, on every page, so a reload, Back or a link reopens it.

A page reads its choices from the address on every run, and keeps none in `st.session_state`:

    metric = address.select("Metric", "metric", {"acc@1": "Accuracy at 1", "mrr": "MRR"})
    runs = address.multiselect("Runs", "runs", {run.id: run.label for run in every}, default=newest)
    shown = address.toggle("Show truth", "truth", default=True)
    tab, box = address.tabs("view", {"overview": "Overview", "cases": "Cases"})
    st.button("Next", on_click=address.go, kwargs={"case": following.id, "step": None})
    st.text_input("Search", **address.bound("q", address.get("q", ""), lambda text: address.go(q=text)))

Choices are held by id, never by label or row. A select box writes its default into the address, so that the
view stays the same when the default changes. `clears` names the parameters that depend on a choice.

Call `go` as often as is convenient. The browser makes one history entry for the first change after a click or
a key, and every other change (a default filled in, a step of playback) replaces it: see `browser`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, ParamSpec
from urllib.parse import unquote

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mobility.core.errors import MobilityError
from mobility.figures.text import markdown

_PAGE, _LEFT = "address-page", "address-left"
TILES = "tiles"  # the one parameter that stays with the browser tab, whatever the view
Arguments = ParamSpec("Arguments")


def get(name: str, default: str = "") -> str:
    return st.query_params.get(name, default)


def get_all(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(get(name) for name in names)


def get_list(name: str) -> list[str] | None:
    """A parameter's items. None if the address lacks it, which is not the same as an empty list."""
    if name not in st.query_params:
        return None
    return list(dict.fromkeys(unquote(part) for part in get(name).split(",") if part))


def get_flag(name: str, default: bool = False) -> bool:
    return {"1": True, "0": False}.get(get(name), default)


def get_number(name: str) -> int | None:
    written = get(name)
    return int(written) if written.isdecimal() and len(written) < 10 else None


def get_step(steps: int) -> int | None:
    """The position, from 0, of the step that the address counts from 1."""
    asked = get_number("step")
    return None if asked is None else min(max(asked, 1), steps) - 1


def go_to_step(position: int) -> None:
    go(step=position + 1)


def go(**changes: object) -> None:
    """Change these parameters and keep the rest. None removes one."""
    replace(**{**st.query_params.to_dict(), **changes})


def replace(**parameters: object) -> None:
    """Make these the page's only parameters."""
    wanted = _written({TILES: st.query_params.get(TILES), **parameters})
    if wanted != st.query_params.to_dict():
        st.query_params.from_dict(wanted)
    st.session_state.setdefault(_LEFT, {})[st.session_state.get(_PAGE)] = wanted


def open_page(page: str, **parameters: object) -> None:
    """Go to "explore", "compare", "studies" or "data"."""
    st.switch_page(f"pages/{page}.py", query_params=_written(parameters))


def next_visit(page: str, **parameters: object) -> None:
    """Set the address at which the menu next opens another page, such as at something just saved there."""
    st.session_state.setdefault(_LEFT, {})[page] = _written(parameters)


def resume(page: str) -> None:
    """Restore the address that a page was left at, since the menu opens it with an empty one."""
    arrived = st.session_state.get(_PAGE) != page
    st.session_state[_PAGE] = page
    left = _last_written()
    same_data = left.get("dataset") in (None, st.session_state.get("last_dataset"))
    if arrived and same_data and set(st.query_params) <= {TILES}:
        replace(**{name: value for name, value in left.items() if name != TILES})
    else:
        go()  # remember this address


def timer(seconds: float) -> Callable[[Callable[Arguments, None]], Callable[Arguments, None]]:
    """A decorator: the function becomes a fragment, which runs again every so many seconds.

    Each tick brings the browser's address. Just after a click, it is still the old one, and a tick that
    reran the page at it would undo the click. So a tick starts from the address that the page last wrote.
    """

    def decorate(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
        @wraps(function)
        def tick(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
            replace(**_last_written())
            function(*arguments, **options)

        return st.fragment(tick, run_every=seconds)

    return decorate


def bound(key: str, value: object, changed: Callable[[Any], None]) -> dict[str, Any]:
    """Arguments for any widget, by which it shows `value` and hands the user's new one to `changed`."""

    def on_change() -> None:
        # Streamlit also reports a widget with no options as changed, when another one is.
        if st.session_state[key] != value:
            changed(st.session_state[key])

    st.session_state[key] = value
    return {"key": key, "on_change": reporting(on_change)}


def reporting(callback: Callable[..., object]) -> Callable[..., None]:
    """Wrap a callback, so that a `MobilityError` in it is shown as a toast."""

    def run(*arguments: Any) -> None:
        try:
            callback(*arguments)
        except MobilityError as error:
            st.toast(markdown(str(error)), duration="long")

    return run


def choice(
    title: str,
    key: str,
    labels: Mapping[Any, str],
    chosen: Any,
    changed: Callable[[Any], None],
    widget: Callable[..., Any] | None = None,
    **options: Any,
) -> None:
    """Draw a select box, or another `widget`, whose options are the ids in `labels`."""
    labels = _distinct(labels)
    # The browser holds a choice by its label, so a change of labels must make a new widget.
    arguments = bound(f"{key}-{hash(tuple(labels.items()))}", chosen, changed)
    widget = widget or st.selectbox
    widget(title, list(labels), format_func=lambda each: labels.get(each, each), **arguments, **options)


def select(
    title: str,
    name: str,
    labels: Mapping[str, str],
    default: str | None = None,
    *,
    clears: Iterable[str] = (),
    widget: Callable[..., Any] | None = None,
    **options: Any,
) -> str:
    """Draw a select box, or a `widget` such as `st.radio`, and return the chosen id."""
    chosen = _chosen(name, labels, default)
    go(**{name: chosen})
    choice(
        title, key=name, labels=labels, chosen=chosen, changed=_setter(name, clears), widget=widget, **options
    )
    return chosen


def multiselect(
    title: str,
    name: str,
    labels: Mapping[str, str],
    default: Iterable[str] = (),
    *,
    clears: Iterable[str] = (),
    **options: Any,
) -> list[str]:
    """Draw a multiselect, and return the chosen ids: those in the address, or else `default`."""
    asked = get_list(name)
    chosen = [each for each in (default if asked is None else asked) if each in labels]
    chosen = chosen[: options.get("max_selections")]
    if asked is None and chosen:
        go(**{name: chosen})
    choice(
        title,
        key=name,
        labels=labels,
        chosen=chosen,
        changed=_setter(name, clears),
        widget=st.multiselect,
        **options,
    )
    return chosen


def toggle(title: str, name: str, default: bool = False, **options: Any) -> bool:
    on = get_flag(name, default)
    shown = bound(f"{name}-toggle", on, lambda new: go(**{name: None if new == default else new}))
    st.toggle(title, **shown, **options)
    return on


def tabs(
    name: str, labels: Mapping[str, str], default: str | None = None, *, clears: Iterable[str] = ()
) -> tuple[str, DeltaGenerator]:
    """Draw tabs, and return the open one's id and container. Fill that one alone."""
    chosen = _chosen(name, labels, default)
    ids, write = {label: key for key, label in labels.items()}, _setter(name, clears)
    key = f"{name}-tabs-{next(iter(labels))}"
    boxes = st.tabs(list(ids), **bound(key, labels[chosen], lambda label: write(ids[label])))
    return chosen, boxes[list(labels).index(chosen)]


def _last_written() -> dict[str, str]:
    """The address that the open page last wrote."""
    return st.session_state.get(_LEFT, {}).get(st.session_state.get(_PAGE), {})


def _distinct(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Labels by id, with the end of the id after any that are alike."""
    uses = Counter(labels.values())
    return {key: f"{text} ({str(key)[-6:]})" if uses[text] > 1 else text for key, text in labels.items()}


def _chosen(name: str, labels: Mapping[str, str], default: str | None) -> str:
    """The id in the address, else `default`, else the first."""
    return str(next(each for each in (st.query_params.get(name), default, *labels) if each in labels))


def _setter(name: str, clears: Iterable[str]) -> Callable[[Any], None]:
    cleared = dict.fromkeys(clears)
    return lambda value: go(**{**cleared, name: value})


def _written(parameters: Mapping[str, object]) -> dict[str, str]:
    def text(value: object) -> str:
        if isinstance(value, list | tuple):
            return ",".join(str(each).replace("%", "%25").replace(",", "%2C") for each in value)
        return str(int(value) if isinstance(value, bool) else value)

    return {name: text(value) for name, value in parameters.items() if value is not None}
