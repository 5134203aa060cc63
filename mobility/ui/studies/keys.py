"""A talk's keys, heard wherever the focus is: on the map, on a button, or nowhere."""

from collections.abc import Callable, Mapping

import streamlit as st

from mobility.ui import address

# Streamlit merges events that come while a page is being drawn, so each carries every press not yet answered.
_SCRIPT = """
export default function ({ data, setTriggerValue }) {
  const held = (window.mobilityKeys ??= { presses: [], last: 0 })
  held.presses = held.presses.filter(([number]) => number > data.answered)
  if (held.presses.length) setTriggerValue("presses", [...held.presses])
  if (held.pressed) removeEventListener("keydown", held.pressed, true)
  const pressed = (held.pressed = (event) => {
    const action = data.actions[event.key.toLowerCase()]
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return
    event.preventDefault()
    event.stopPropagation()
    if (event.repeat) return
    if (event.key === " ") document.activeElement.blur()
    held.last = Math.max(held.last + 1, Date.now())
    held.presses.push([held.last, action])
    setTriggerValue("presses", [...held.presses])
  })
  addEventListener("keydown", pressed, true)
  return () => removeEventListener("keydown", pressed, true)
}
"""
_KEY, _ANSWERED = "talk-listener", "talk-presses-answered"


def listen(actions: Mapping[str, str], act: Callable[[str], None]) -> None:
    """`actions` names one for each key, in lower case as the browser calls it."""

    def pressed() -> None:
        answered, reached = st.session_state.get(_ANSWERED, (0, {}))
        for number, action in st.session_state[_KEY].get("presses") or ():
            if number <= answered:  # the browser had yet to hear of it, so it sent an earlier address
                address.replace(**reached)
            else:
                act(action)
                st.session_state[_ANSWERED] = number, st.query_params.to_dict()

    mount = st.components.v2.component("mobility_keys", js=_SCRIPT)
    data = {"actions": dict(actions), "answered": st.session_state.get(_ANSWERED, (0, {}))[0]}
    mount(data=data, key=_KEY, on_presses_change=pressed)
