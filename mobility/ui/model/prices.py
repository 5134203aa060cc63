"""The fields for a model's prices."""

from collections.abc import Callable
from typing import Any

import streamlit as st

PRICES = {"input": "Input", "output": "Output", "cached": "Cached input"}


def price_fields(note: str, options: Callable[[str], dict[str, Any]]) -> None:
    """`options` gives the arguments by which a price's field has its value."""
    st.caption(f"For a million tokens, in any one currency. {note}")
    for column, (name, label) in zip(st.columns(len(PRICES)), PRICES.items(), strict=True):
        empty = "As input" if name == "cached" else "Unknown"
        column.number_input(label, 0.0, None, None, format="%g", placeholder=empty, **options(name))
