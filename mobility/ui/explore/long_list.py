"""Streamlit opens a select box at its first option. This opens a long one at the option that is chosen."""

import streamlit as st

_SCRIPT = """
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


def open_at(key: str, position: int, length: int) -> None:
    """`key` is the select box's."""
    mount = st.components.v2.component("mobility_long_list", js=_SCRIPT)
    mount(data={"key": key, "at": position, "of": length}, key=f"long-list-{key}")
