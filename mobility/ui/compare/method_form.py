"""A method's own parameters, as fields. What is typed stays in its browser tab, since it may be a key."""

from collections.abc import Mapping, Sequence

import streamlit as st

from mobility.figures.text import markdown
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.config import MethodConfig
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure
from mobility.ui import methods
from mobility.ui.method_fields import parameter_field

Typing = Mapping[str, Mapping[str, Typed]]  # by method, then by parameter


def typed_parameters(chosen: Sequence[Method], key: str) -> Typing:
    """The fields of the user's methods are open, and ours are folded away."""
    typed = {}
    for method in chosen:
        if not (parameters := method.parameters):
            continue
        title = markdown(f"Parameters of {method.name}")
        with st.expander(title, method.origin == "user", type="compact"), st.container(horizontal=True):
            texts = {
                name: parameter_field(each, key=f"{key}-{method.name}-{name}", width=170)
                for name, each in parameters.items()
            }
        typed[method.name] = {name: Typed(text) for name, text in texts.items() if text}
    return typed


def configured(
    name: str, typed: Typing, model: Model | None, settings: Settings = DEFAULT_SETTINGS
) -> MethodConfig:
    """Of a method on offer, as it was last loaded. One that never calls a model is given none."""
    method = methods.runnable(name)
    model = None if method.model == "never" else model
    return configure(method, settings=settings, model=model, parameters=typed.get(name))
