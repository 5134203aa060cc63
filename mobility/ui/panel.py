"""Shows the HTML panels of `mobility.figures`, and reports clicks on their steps, places and links."""

from collections.abc import Callable

import streamlit as st

from mobility.figures.markup import Html, asset, stylesheet

OnClick = Callable[[int], None] | None

_SCRIPT = (
    asset("steps.js")
    + """
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".ml")
  root.style.cssText = data.style
  if (root.written !== data.html) {
    root.innerHTML = root.written = data.html
    showOpenStep(root)
  }
  root.onclick = (event) => {
    const clicked = event.target.closest("[data-place], [data-step], [data-link]")
    if (clicked) setTriggerValue("click", { ...clicked.dataset })
  }
  root.onkeydown = (event) => event.key === "Enter" && event.target.dataset.link && root.onclick(event)
}
"""
)
_STYLES = stylesheet()


def panel(
    html: Html,
    key: str,
    on_step: OnClick = None,
    on_place: OnClick = None,
    height: int | str | None = None,
    on_link: Callable[[str], None] | None = None,
) -> None:
    def clicked() -> None:
        target = st.session_state[key].get("click") or {}
        for name, handler in (("step", on_step), ("place", on_place)):
            if handler and name in target:
                handler(int(target[name]))
        if on_link and "link" in target:
            on_link(target["link"])

    # Registering is idempotent, and each Streamlit runtime needs its own registration.
    mount = st.components.v2.component(
        "mobility_panel", html='<div class="ml"></div>', css=_STYLES, js=_SCRIPT
    )
    length = f"{height}px" if isinstance(height, int) else height
    style = f"display:flex;flex-direction:column;overflow-y:auto;height:{length}" if height else ""
    mount(data={"html": html, "style": style}, key=key, on_click_change=clicked)
