"""The Controller popover, in which a model is chosen and its prompts are edited.

A browser tab's choice lives in that tab's session state, and never in the URL or on disk.
"""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.core.wording import one_line
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.llm.addresses import OPENAI, environment_endpoint, public_address
from mobility.llm.conversation import check_connection
from mobility.llm.model import SERVERS_OWN
from mobility.llm.variants import (
    DEFAULT,
    LONGEST_PROMPT,
    Prompts,
    built_in,
    load_variant,
    save_variant,
    variant_names,
)
from mobility.methods.interface import Method
from mobility.ui import address
from mobility.ui.widgets import errors_shown, show_error

PRICES = {"input": "Input", "output": "Output", "cached": "Cached input"}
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
_MODE_NAMES = {"auto": "Automatic", "tools": "Native tool calls", "json": "JSON schema"}
_IDLE_LABELS = {"never": "None needed", "optional": RULES, "required": "Choose a model"}
_EFFORTS = ("none", "low", "medium", "high")
_FORM_WIDTH = 400


def price_fields(note: str, options: Callable[[str], dict[str, Any]]) -> None:
    """`options` gives the arguments by which a price's field has its value."""
    st.caption(f"For a million tokens, in any one currency. {note}")
    for column, (name, label) in zip(st.columns(len(PRICES)), PRICES.items(), strict=True):
        empty = "As input" if name == "cached" else "Unknown"
        column.number_input(label, 0.0, None, None, format="%g", placeholder=empty, **options(name))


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
        value, name = self.settings.get(setting, ""), f"{self.key}-{setting}"
        # A closed popover never hears of a change that is made elsewhere, and would send its old value back.
        # So after such a change the widget gets a new key.
        shown = st.session_state.setdefault(f"{name}-shown", {"value": value, "key": name})
        if shown["value"] != value:
            shown.update(value=value, key=f"{name}-{uuid.uuid4().hex}")

        def changed(new: Any) -> None:
            self.settings[setting] = shown["value"] = new

        return address.bound(shown["key"], value, changed)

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


def model_picker(method: Method, key: str, *, apart: bool = False, required: bool = False) -> Model | None:
    """The chosen model: None for rules, and until the choice is complete.

    Every picker in a tab shows the same choice, unless it is kept `apart` to be compared with it.
    """
    choice = ModelChoice.of(key, apart)
    use = "required" if required else method.model
    optional = use == "optional"
    wanted = use == "required" or (optional and choice.settings["controller"] == MODEL)
    model, problem = None, None
    if wanted and choice.name and choice.endpoint != "":
        try:
            model = choice.model()
        except MobilityError as error:
            problem = error
    label = markdown(one_line(model.name, 24)) if model else _IDLE_LABELS[use]
    editing = st.session_state.pop(f"{key}-editing", False)
    if editing:  # an open popover would cover the dialog. Under a new key it is drawn anew, and so closed
        st.session_state[f"{key}-menu"] = uuid.uuid4().hex
    with st.container(gap="xxsmall"):
        st.markdown(":small[Controller]")
        menu = st.session_state.get(f"{key}-menu")
        popover = st.popover(label, key=menu, width="stretch", disabled=use == "never", wrap=False)
    if editing:
        edit_prompts(choice, method)
    with popover, st.container(width=_FORM_WIDTH):
        if optional:
            st.segmented_control("Who decides", (RULES, MODEL), required=True, **choice.bound("controller"))
        if wanted:
            _form(choice, method, model, problem)
        else:
            st.caption("Fixed rules pick the tools and rank. They are not a model, and nothing is sent.")
    return model


def _form(choice: ModelChoice, method: Method, model: Model | None, problem: MobilityError | None) -> None:
    if st.selectbox("Endpoint", (ENVIRONMENT, *PROVIDERS, OTHER), **choice.bound("provider")) == OTHER:
        st.text_input("Address", placeholder="http://127.0.0.1:8000/v1", **choice.bound("address"))
    with st.container(horizontal=True):
        st.text_input("Model name", placeholder="Such as gpt-4.1-mini", **choice.bound("name"))
        st.text_input(
            "Key",
            type="password",
            placeholder="OPENAI_API_KEY" if choice.endpoint is None else "If it needs one",
            autocomplete="off",
            disabled=choice.endpoint == "",
            **choice.bound(choice.key_setting),
        )
    if problem:
        show_error(problem)
    elif choice.endpoint != "":
        with errors_shown():
            where = markdown(public_address(choice.endpoint or environment_endpoint()))
            if method.origin == "user":
                st.caption(f"Whatever your method writes in its prompts goes to {where}.")
            else:
                st.caption(
                    f"Our methods send place names, times and counts to {where}, and no id or position."
                )
    with st.container(horizontal=True):
        testing = st.button("Test connection", disabled=not model, key=f"{choice.key}-test")
        st.button(
            "Edit prompts",
            key=f"{choice.key}-edit",
            on_click=st.session_state.update,
            args=({f"{choice.key}-editing": True},),
        )
    if testing and model:
        with errors_shown(), st.spinner("Asking the model"):
            st.success(markdown(check_connection(model)))
    with st.expander("Options", type="compact"):
        _options(choice)
    with st.expander("Prices", type="compact"):
        price_fields("With input and output, costs are shown.", lambda name: choice.bound(f"{name}_price"))


def _options(choice: ModelChoice) -> None:
    def field(name: str, unit: str = "") -> dict[str, Any]:
        """A widget's label, help and value, from the setting's own declaration."""
        option = Model.options()[name]
        return {"label": f"{option.title}{unit}", "help": option.description, **choice.bound(name)}

    left, right = st.columns(2)
    left.selectbox("Prompts", variant_names(), **choice.bound("variant"))
    right.selectbox(options=[*_MODE_NAMES], format_func=_MODE_NAMES.__getitem__, **field("mode"))
    left.number_input(step=1024, **field("context", ", in tokens"))
    right.number_input(step=1024, **field("max_output", ", in tokens"))
    left.number_input(step=30.0, format="%g", **field("timeout", ", in seconds"))
    right.selectbox(options=_EFFORTS, index=None, placeholder="The model's own", **field("effort"))
    left.number_input(
        value=None, step=0.1, format="%g", placeholder="The server's own", **field("temperature")
    )
    right.number_input(value=None, step=1, placeholder="None", **field("seed"))
    st.text_input(value=None, placeholder='{"top_p": 0.95}', **field("extra_body"))
    st.checkbox(**field("fresh", ": ask again, even where one is cached"))
    st.checkbox(**field("accept_mix", " of models in one run"))


def edit_prompts(choice: ModelChoice, method: Method) -> None:
    with errors_shown():
        _editor(choice, load_variant(choice.settings["variant"]), method)


def purposes_of(method: Method) -> list[str]:
    """The prompts that a method declares, else the built-in ones named after it, else all of them."""
    named_after_it = [name for name in built_in() if name.startswith(method.name)]
    return [*method.purposes] or named_after_it or [*built_in()]


@st.dialog("Edit prompts", width="large")
def _editor(choice: ModelChoice, opened: Prompts, method: Method) -> None:
    variant, own = opened.name, dict(method.prompts)
    drafts = st.session_state.setdefault("prompt-drafts", {})  # Streamlit forgets a closed dialog's fields
    st.caption("These are the instructions. The case and the tools' results are added after them.")
    with errors_shown():
        current, texts = built_in() | own | dict(opened.edits), dict[str, str]()
        everything = st.toggle("Show the other methods' prompts too")
        purposes = list(dict.fromkeys((*purposes_of(method), *(current if everything else ()))))
        for tab, purpose in zip(st.tabs([*map(markdown, purposes)]), purposes, strict=True):
            key = f"prompt-{variant}-{hash(current[purpose])}-{purpose}"
            kept = address.bound(key, drafts.get(key, current[purpose]), partial(drafts.__setitem__, key))
            texts[purpose] = tab.text_area(
                purpose, height=220, max_chars=LONGEST_PROMPT, label_visibility="collapsed", **kept
            )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Variant name", "" if variant == DEFAULT else variant, placeholder="terse")
            saving = st.button("Save and use", type="primary")
        if variant != DEFAULT:
            st.caption(markdown(f"Saving under the same name replaces the variant “{variant}”."))
        if saving:
            name = name.strip().lower()
            if name == variant and name in variant_names() and load_variant(name) != opened:
                raise MobilityError(
                    f"The variant “{name}” was changed elsewhere after you opened it. "
                    "Save yours under another name."
                )
            # A variant may hold edits for a plug-in other than this one, and they stay.
            own = {purpose: "" for purpose, _ in opened.edits if purpose not in built_in()} | own
            texts = dict(opened.edits) | texts
            choice.settings["variant"] = save_variant(name, texts, own, replace=name == variant).name
            drafts.clear()
            st.rerun()


def cancelled_with(job: Job[Any], model: Model | None) -> Model | None:
    """A copy whose requests in flight, and pauses between them, end as soon as the job is cancelled."""
    return model and model.with_run_state(cancel=job.cancellation)
