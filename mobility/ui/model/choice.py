"""A browser tab's choice of model. It lives in that tab's session state, and never in the URL or on disk."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from mobility.llm import Model
from mobility.llm.addresses import OPENAI
from mobility.llm.model import SERVERS_OWN
from mobility.llm.variants import DEFAULT, load_variant, variant_names
from mobility.ui import address
from mobility.ui.model.prices import PRICES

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
# The settings that the menu offers. A budget belongs to one run, and prices have a form of their own.
OPTIONS = (
    "mode",
    "context",
    "max_output",
    "timeout",
    "effort",
    "temperature",
    "seed",
    "extra_body",
    "fresh",
    "accept_mix",
)
_PRICES = [f"{name}_price" for name in PRICES]


@dataclass(frozen=True)
class ModelChoice:
    """One picker's view of the settings. Several pickers on a page can show the same ones."""

    key: str
    settings: dict[str, Any]

    @classmethod
    def of(cls, key: str, apart: bool) -> "ModelChoice":
        first = {"controller": RULES, "provider": ENVIRONMENT, "address": "", "name": "", "variant": DEFAULT}
        defaults = {name: Model.options()[name].default for name in (*OPTIONS, *_PRICES)}
        settings = st.session_state.setdefault("model-choice", first | defaults)
        if apart:
            settings = st.session_state.setdefault(f"model-choice-{key}", settings | {"controller": RULES})
        if settings["variant"] not in variant_names():
            settings["variant"] = DEFAULT
        return cls(key, settings)

    def bound(self, setting: str) -> dict[str, Any]:
        """The arguments that make a widget show and change a setting."""
        value = self.settings.get(setting, "")
        return address.bound(f"{self.key}-{setting}", value, lambda new: self.settings.update({setting: new}))

    @property
    def name(self) -> str:
        return self.settings["name"].strip()

    @property
    def endpoint(self) -> str | None:
        """None for the environment's."""
        provider = self.settings["provider"]
        return self.settings["address"].strip() if provider == OTHER else PROVIDERS.get(provider)

    @property
    def key_setting(self) -> str:
        """Each address has its own key, so a key never follows a change of endpoint."""
        return f"key-{hashlib.sha256(repr(self.endpoint).encode()).hexdigest()[:12]}"

    def model(self) -> Model:
        options = {option: self.settings[option] for option in OPTIONS}
        options["extra_body"] = (options["extra_body"] or "").strip() or None
        if options["temperature"] is None:
            options["temperature"] = SERVERS_OWN
        if None not in (self.settings["input_price"], self.settings["output_price"]):
            options |= {price: self.settings[price] for price in _PRICES}
        typed_key, variant = self.settings.get(self.key_setting, "").strip(), self.settings["variant"]
        if self.endpoint is not None:
            return Model(self.name, self.endpoint, typed_key, prompts=load_variant(variant), **options)
        model = Model.from_environment(self.name, prompts=variant, **options)
        return replace(model, key=typed_key or model.key)
