"""The Controller popover. Its choices live in this tab's session state, and never in the URL."""

import hashlib
from dataclasses import replace
from typing import Any

import streamlit as st

from mobility.errors import MobilityError
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.llm.connection import check_connection
from mobility.llm.functions import one_line
from mobility.llm.model import (
    DEFAULT_CONTEXT,
    DEFAULT_TIMEOUT,
    MODES,
    OPENAI,
    SMALLEST_CONTEXT,
    environment_endpoint,
    public_address,
)
from mobility.llm.variants import DEFAULT, load_variant, variant_names
from mobility.methods import Method
from mobility.ui.model.prompt_editor import VARIANT, edit_prompts
from mobility.ui.widgets import errors_shown, show_error

RULES, MODEL = "Rules", "Model"
ENVIRONMENT, OTHER = "From the environment", "Another address"
PROVIDERS = {
    "OpenAI": OPENAI,
    "OpenRouter": "https://openrouter.ai/api/v1",
    "DeepSeek": "https://api.deepseek.com/v1",
    "Ollama on this machine": "http://127.0.0.1:11434/v1",
    "vLLM on this machine": "http://127.0.0.1:8000/v1",
    "llama.cpp on this machine": "http://127.0.0.1:8080/v1",
}
_MODE_NAMES = {"auto": "Automatic", "tools": "Native tool calls", "json": "JSON schema"}
_FORM_WIDTH = 400


def model_picker(method: Method, key: str) -> Model | None:
    """The chosen model. It is None for rules, and until the choice is complete."""
    name = st.session_state.get("model-name", "").strip()
    wanted = method.model == "required" or (
        method.model == "optional" and st.session_state.get("model-controller") == MODEL
    )
    model, problem = None, None
    if wanted and name:
        try:
            model = _chosen(name)
        except MobilityError as error:
            problem = error
    idle = {"never": "None needed", "optional": RULES, "required": "Choose a model"}[method.model]
    with st.container(gap="xxsmall"):
        st.markdown(":small[Controller]")
        label = markdown(one_line(name, 24)) if model else idle
        popover = st.popover(label, width="stretch", disabled=method.model == "never", key=key, wrap=False)
    if method.model != "never":
        with popover, st.container(width=_FORM_WIDTH):
            if method.model == "optional":
                choices, kept = (RULES, MODEL), _kept("controller")
                st.segmented_control("Who decides", choices, default=RULES, required=True, **kept)
            if wanted:
                _form(model, problem)
            else:
                st.caption("Fixed rules pick the tools and rank. They are not a model, and nothing is sent.")
    return model


def _kept(setting: str) -> dict[str, Any]:
    return {"key": f"model-{setting}", "persist_state": "session"}


def _setting(setting: str, default: Any = "") -> Any:
    return st.session_state.get(f"model-{setting}", default)


def _endpoint() -> str:
    """Empty for the environment's."""
    provider = _setting("provider", ENVIRONMENT)
    return (_setting("address").strip() or "none yet") if provider == OTHER else PROVIDERS.get(provider, "")


def _key_setting() -> str:
    """Each address has its own key box, so a key never follows a change of endpoint."""
    return f"key-{hashlib.sha256(_endpoint().encode()).hexdigest()[:12]}"


def _variant() -> str:
    chosen = st.session_state.get(VARIANT)
    return chosen if chosen in variant_names() else DEFAULT


def _chosen(name: str) -> Model:
    options = {
        "mode": _setting("mode", MODES[0]),
        "fresh": _setting("fresh", False),
        "context": _setting("context", DEFAULT_CONTEXT),
        "effort": _setting("effort", None),
        "timeout": _setting("timeout", DEFAULT_TIMEOUT),
    }
    typed_key = _setting(_key_setting()).strip()
    if _endpoint():
        return Model(name, _endpoint(), typed_key, prompts=load_variant(_variant()), **options)
    model = Model.from_environment(name, prompts=_variant(), **options)
    return replace(model, key=typed_key) if typed_key else model


def _form(model: Model | None, problem: MobilityError | None) -> None:
    provider = st.selectbox("Endpoint", (ENVIRONMENT, *PROVIDERS, OTHER), **_kept("provider"))
    if provider == OTHER:
        st.text_input("Address", placeholder="http://127.0.0.1:8000/v1", **_kept("address"))
    with st.container(horizontal=True):
        st.text_input("Model name", placeholder="gpt-4.1-mini", **_kept("name"))
        hint = "If the server needs one" if _endpoint() else "OPENAI_API_KEY"
        st.text_input("Key", type="password", placeholder=hint, autocomplete="off", **_kept(_key_setting()))
    if problem:
        show_error(problem)
    elif provider != OTHER or model:
        with errors_shown():
            where = markdown(public_address(_endpoint() or environment_endpoint()))
            st.caption(f"Place names, times and counts go to {where}. User ids and coordinates do not.")
    with st.container(horizontal=True):
        testing = st.button("Test connection", disabled=not model)
        if st.button("Edit prompts"):
            edit_prompts(_variant())
    if testing and model:
        with errors_shown(), st.spinner("Asking the model"):
            st.success(markdown(check_connection(model)))
    with st.expander("Options"):
        _options()


def _options() -> None:
    left, right = st.columns(2)
    st.session_state[VARIANT] = _variant()
    left.selectbox("Prompts", variant_names(), key=VARIANT, persist_state="session")
    right.selectbox("Mode", MODES, format_func=_MODE_NAMES.__getitem__, **_kept("mode"))
    left.number_input("Context, in tokens", SMALLEST_CONTEXT, None, DEFAULT_CONTEXT, 1024, **_kept("context"))
    right.number_input("Timeout, in seconds", 1, 3600, int(DEFAULT_TIMEOUT), 30, **_kept("timeout"))
    efforts = ("none", "low", "medium", "high")
    left.selectbox("Reasoning effort", efforts, None, placeholder="The model's own", **_kept("effort"))
    st.checkbox("Fresh replies: ask again, even where one is cached", **_kept("fresh"))
