"""Small components that every page uses."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mobility.core.errors import MobilityError, PluginError
from mobility.core.jobs import Job, JobBoard
from mobility.datasets.store import DEMO, dataset_names
from mobility.figures.caption import dataset_label
from mobility.figures.markup import Html, asset, stylesheet
from mobility.figures.text import markdown
from mobility.ui import address

POLL_SECONDS = 0.4
OnClick = Callable[[int], None] | None

_PANEL_SCRIPT = (
    asset("steps.js")
    + """
function showPickedRow(root) {
  const row = root.querySelector(".listing .picked"), list = row?.closest(".listing")
  if (row) list.scrollTop = row.offsetTop - list.clientHeight / 2
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".ml")
  root.style.cssText = data.style
  if (root.written !== data.html) {
    root.innerHTML = root.written = data.html
    showOpenStep(root)
    showPickedRow(root)
  }
  root.onclick = (event) => {
    const clicked = event.target.closest("[data-place], [data-step], [data-link]")
    if (clicked) setTriggerValue("click", { ...clicked.dataset })
  }
  root.onkeydown = (event) => event.key === "Enter" && event.target.dataset.link && root.onclick(event)
}
"""
)
_PANEL_STYLES = stylesheet()


@st.cache_resource(show_spinner=False)
def jobs() -> JobBoard:
    """The background jobs, which all browser tabs share. Nothing private to a tab belongs in one."""
    return JobBoard()


def panel(
    html: Html,
    key: str,
    on_step: OnClick = None,
    on_place: OnClick = None,
    height: int | str | None = None,
    on_link: Callable[[str], None] | None = None,
) -> None:
    """Show HTML from `mobility.figures`, and report clicks on its steps, places and links."""

    def clicked() -> None:
        target = st.session_state[key].get("click") or {}
        for name, handler in (("step", on_step), ("place", on_place)):
            if handler and name in target:
                handler(int(target[name]))
        if on_link and "link" in target:
            on_link(target["link"])

    # Registering is idempotent, and each Streamlit runtime needs its own registration.
    mount = st.components.v2.component(
        "mobility_panel", html='<div class="ml"></div>', css=_PANEL_STYLES, js=_PANEL_SCRIPT
    )
    length = f"{height}px" if isinstance(height, int) else height
    style = f"display:flex;flex-direction:column;overflow-y:auto;height:{length}" if height else ""
    mount(data={"html": html, "style": style}, key=key, on_click_change=clicked)


def theme() -> str:
    return st.context.theme.type or "light"


def show_error(message: object) -> None:
    """Show an error or its text. One that was raised in the user's own code comes with its traceback."""
    first, _, traceback = str(message).partition("\n")
    if isinstance(message, PluginError) or (traceback and re.search(r" raised \w+\.$", first)):
        st.error(markdown(first))
        st.code(traceback, language=None, wrap_lines=True)
    else:
        st.error(markdown(str(message)))


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show a user's mistake as one message, and carry on after the block."""
    try:
        yield
    except MobilityError as error:
        show_error(error)


def lazy_menu(label: str, key: str, **options: Any) -> DeltaGenerator | None:
    """A popover to fill, or None while it is closed."""
    menu = st.popover(label, key=key, on_change="rerun", **options)
    if menu.open:
        return menu
    menu.space(300)  # the browser opens it at once, and an empty one would pick a side with no room
    return None


def icon_button(name: str, icon: str, **options: Any) -> None:
    """A button that shows only its icon, and keeps its name for screen readers. A tooltip would be slow."""
    st.button(name, key=name, icon=f":material/{icon}:", **options)


def dataset_picker(width: Any = "stretch", keeps: Iterable[str] | None = None, default: str = DEMO) -> str:
    """Draw the choice of dataset, and return its name. Choosing one drops the parameters not in `keeps`.

    It starts at the dataset in the address, else the one that this tab last used on any page, else `default`.
    """
    names = dataset_names()
    wanted = address.get("dataset") or st.session_state.get("last_dataset", default)
    if wanted not in names and address.get("dataset"):
        message = f"There is no dataset named {wanted!r} here. Import it on the Data page."
        st.toast(markdown(message), duration="long")
        address.replace()
    st.session_state.last_dataset = name = wanted if wanted in names else DEMO

    def changed(new: str) -> None:
        kept = st.query_params if keeps is None else keeps
        address.replace(**{each: st.query_params.get(each) for each in kept} | {"dataset": new})

    address.go(dataset=name)
    labels = {each: dataset_label(each, each == DEMO) for each in names}
    address.choice("Dataset", "dataset", labels, name, changed, width=width)
    return name


@address.timer(POLL_SECONDS)
def job_progress(job: Job[Any]) -> None:
    """A running job's bar and its Cancel button. The page reruns when the job ends."""
    if not job.running:
        st.rerun()
    label, done, total = job.progress
    count = f" · {done:,} of {total:,}" if total else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(min(done / total, 1.0) if total else 0.0, markdown(f"{job.title}: {label}{count}"))
        st.button("Cancel", key=f"cancel-{job.id}", on_click=job.cancel, disabled=job.cancelled)
