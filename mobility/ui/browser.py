"""Scripts in the page, for the few things that Streamlit has no setting for."""

from collections.abc import Callable, Mapping

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mobility.ui import address

_HISTORY_SCRIPT = b"""<script>
(() => {
  let acted = false
  for (const kind of ["pointerdown", "keydown", "input", "drop"])
    addEventListener(kind, () => { acted = true }, true)
  addEventListener("popstate", () => { acted = false }, true)
  const push = history.pushState.bind(history)
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry)
    acted = false
  }
})()
</script>"""
_WOULD_ALTER_THE_BODY = (b"accept-encoding", b"if-none-match", b"if-modified-since", b"range")
_PAGE_SCRIPT = """
export default function () {
  // A field hands over its text when it loses the focus, and Esc would close its menu before that.
  const pressed = ({ key, target }) => {
    if (key === "Escape" && target.matches("textarea, input:not([role])")) target.blur()
  }
  const clicked = ({ target }) => {
    target.closest(".st-key-below-the-window [role=tablist]")?.scrollIntoView({ behavior: "smooth" })
  }
  addEventListener("keydown", pressed, true)
  addEventListener("click", clicked, true)
  return () => {
    removeEventListener("keydown", pressed, true)
    removeEventListener("click", clicked, true)
  }
}
"""
_LONG_LIST_SCRIPT = """
export default function ({ data }) {
  const scroll = (tries) => {
    const list = document.querySelector("[data-testid=stSelectboxVirtualDropdown] [role=listbox]")
    const long = list && list.scrollHeight > list.clientHeight
    if (long) list.scrollTop = (list.scrollHeight * (data.at + 0.5)) / data.of - list.clientHeight / 2
    else if (tries) requestAnimationFrame(() => scroll(tries - 1))
  }
  const opened = (event) => event.target.closest(`.st-key-${data.key}`) && scroll(20)
  document.addEventListener("click", opened, true)
  return () => document.removeEventListener("click", opened, true)
}
"""
# Streamlit merges events that come while a page is being drawn, so each carries every press not yet answered.
_KEYS_SCRIPT = """
export default function ({ data, setTriggerValue }) {
  const keys = (window.mobilityKeys ??= { presses: [], last: 0 })
  keys.presses = keys.presses.filter(([number]) => number > data.answered)
  if (keys.presses.length) setTriggerValue("presses", [...keys.presses])
  if (keys.pressed) removeEventListener("keydown", keys.pressed, true)
  const pressed = (keys.pressed = (event) => {
    const action = data.actions[event.key.toLowerCase()]
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return
    event.preventDefault()
    event.stopPropagation()
    if (event.repeat) return
    if (event.key === " ") document.activeElement.blur()
    keys.last = Math.max(keys.last + 1, Date.now())
    keys.presses.push([keys.last, action])
    setTriggerValue("presses", [...keys.presses])
  })
  addEventListener("keydown", pressed, true)
  return () => removeEventListener("keydown", pressed, true)
}
"""
_KEY, _ANSWERED = "script-keys", "talk-presses-answered"


def watch_page() -> None:
    """Keep what is being typed when Esc is pressed, and scroll to a tab that opens below the window."""
    st.components.v2.component("mobility_page", js=_PAGE_SCRIPT)(key="script-page")


def open_list_at(key: str, position: int, length: int) -> None:
    """Have the select box with this `key` open at its chosen option, and not at its first."""
    mount = st.components.v2.component("mobility_long_list", js=_LONG_LIST_SCRIPT)
    mount(data={"key": key, "at": position, "of": length}, key=f"script-list-{key}")


def listen_for_keys(actions: Mapping[str, str], act: Callable[[str], None]) -> None:
    """Call `act` with a key's action, whatever has focus. Keys have the browser's names, in lower case."""

    def pressed() -> None:
        answered, reached = st.session_state.get(_ANSWERED, (0, {}))
        for number, action in st.session_state[_KEY].get("presses") or ():
            if number <= answered:  # the browser had yet to hear of it, so it sent an earlier address
                address.replace(**reached)
            else:
                act(action)
                st.session_state[_ANSWERED] = number, st.query_params.to_dict()

    mount = st.components.v2.component("mobility_keys", js=_KEYS_SCRIPT)
    data = {"actions": dict(actions), "answered": st.session_state.get(_ANSWERED, (0, {}))[0]}
    mount(data=data, key=_KEY, on_presses_change=pressed)


class HistoryMiddleware:
    """ASGI middleware by which one click makes one entry in the browser's history.

    Streamlit pushes an entry for every change of the address, so Back would land on half-made views. The
    script must be in place before the first change, which rules out a component: it goes in the page itself.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or "text/html" not in Headers(scope=scope).get("accept", ""):
            await self.app(scope, receive, send)
            return
        is_page = False

        async def with_script(message: Message) -> None:
            nonlocal is_page
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                is_page = (
                    "text/html" in headers.get("content-type", "") and "content-disposition" not in headers
                )
                if is_page:
                    del headers["content-length"]
            elif is_page and "body" in message:
                message["body"] = message["body"].replace(b"</head>", _HISTORY_SCRIPT + b"</head>", 1)
            await send(message)

        plain = [header for header in scope["headers"] if header[0] not in _WOULD_ALTER_THE_BODY]
        await self.app({**scope, "headers": plain}, receive, with_script)
