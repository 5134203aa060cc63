"""The fields that set a method up, on Explore and on Compare."""

from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from mobility.core.geography import PLUS_CODE_LENGTHS
from mobility.figures.text import markdown
from mobility.history.settings import Settings
from mobility.methods.config import is_secret
from mobility.methods.interface import MethodParameter


def option_field(option: FieldInfo, value: Any, **options: Any) -> Any:
    """The widget for a declared option: a box to tick, a choice, or a number."""
    label, options["help"] = option.title or "", option.description
    if option.annotation is bool:
        return st.checkbox(label, value, **options)
    if get_origin(option.annotation) is Literal:
        choices = get_args(option.annotation)
        return st.selectbox(label, choices, choices.index(value), **options)
    least, most = (
        next((getattr(rule, bound) for rule in option.metadata if hasattr(rule, bound)), None)
        for bound in ("ge", "le")
    )
    return st.number_input(label, least, most, value, **options)


def parameter_field(parameter: MethodParameter, **options: Any) -> str:
    """A method's own parameter, typed as after `--set`. Empty is the default."""
    secret, default = is_secret(parameter.name), parameter.default
    default = list(default) if isinstance(default, tuple) else default  # as it would be typed
    hint = "Needed" if parameter.required else "" if secret or default is None else str(default)
    kind: Any = "password" if secret else "default"
    return st.text_input(markdown(parameter.name), placeholder=hint, type=kind, **options).strip()


def settings_fields(options: Callable[[str], dict[str, Any]]) -> Settings:
    """`options` gives the arguments by which a setting's field has its value."""
    length = st.select_slider("Region size: Plus Code length", PLUS_CODE_LENGTHS, **options("region_length"))
    days = st.number_input("Fast path: earlier days", 1, **options("fast_days"))
    share = st.number_input("Fast path: share", 0.0001, 1.0, step=0.05, **options("fast_share"))
    return Settings(length, days, round(share, 4))
