"""The Controller popover."""

from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.wording import one_line
from mobility.figures.text import markdown
from mobility.llm import Model
from mobility.llm.addresses import environment_endpoint, public_address
from mobility.llm.conversation import check_connection
from mobility.llm.variants import variant_names
from mobility.methods.interface import Method
from mobility.ui.model.choice import ENVIRONMENT, MODEL, OTHER, PROVIDERS, RULES, ModelChoice
from mobility.ui.model.prices import price_fields
from mobility.ui.model.prompt_editor import edit_prompts
from mobility.ui.widgets import errors_shown, show_error

_MODE_NAMES = {"auto": "Automatic", "tools": "Native tool calls", "json": "JSON schema"}
_IDLE_LABELS = {"never": "None needed", "optional": RULES, "required": "Choose a model"}
_EFFORTS = ("none", "low", "medium", "high")
_FORM_WIDTH = 400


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
    with st.container(gap="xxsmall"):
        st.markdown(":small[Controller]")
        if editing:  # an open popover would cover the dialog, and a button in its place closes it
            st.button(label, width="stretch", key=f"{key}-closed", wrap=False)
            edit_prompts(choice, method)
            return model
        popover = st.popover(label, width="stretch", disabled=use == "never", wrap=False)
    with popover, st.container(width=_FORM_WIDTH):
        if optional:
            st.segmented_control("Who decides", (RULES, MODEL), required=True, **choice.bound("controller"))
        if wanted:
            _form(choice, model, problem)
        else:
            st.caption("Fixed rules pick the tools and rank. They are not a model, and nothing is sent.")
    return model


def _form(choice: ModelChoice, model: Model | None, problem: MobilityError | None) -> None:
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
            st.caption(f"Place names, times and counts go to {where}. User ids and coordinates do not.")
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
