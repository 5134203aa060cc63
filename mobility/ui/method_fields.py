"""The fields that set a method up, on Explore and on Compare."""

from collections.abc import Callable
from inspect import Parameter
from typing import Any

import streamlit as st

from mobility.core.geography import PLUS_CODE_LENGTHS
from mobility.figures.text import markdown
from mobility.history.settings import Settings
from mobility.methods.config import is_secret
from mobility.methods.interface import Method


def parameter_field(method: Method, parameter: Parameter, **options: Any) -> str:
    """It is typed as after `--set`. Empty is the default."""
    secret, default = is_secret(parameter.name), parameter.default
    if hasattr(method.code, "rank") and not isinstance(method.code, type):  # an object has its own values
        default = getattr(method.code, parameter.name, default)
    default = list(default) if isinstance(default, tuple) else default  # as it would be typed
    hint = "Needed" if default is Parameter.empty else "" if secret else str(default)
    kind: Any = "password" if secret else "default"
    return st.text_input(markdown(parameter.name), placeholder=hint, type=kind, **options).strip()


def settings_fields(options: Callable[[str], dict[str, Any]]) -> Settings:
    """`options` gives the arguments by which a setting's field has its value."""
    length = st.select_slider("Region size: Plus Code length", PLUS_CODE_LENGTHS, **options("region_length"))
    days = st.number_input("Fast path: earlier days", 1, **options("fast_days"))
    share = st.number_input("Fast path: share", 0.0001, 1.0, step=0.05, **options("fast_share"))
    return Settings(length, days, round(share, 4))
