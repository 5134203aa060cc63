"""The dialog in which prompts are edited and saved under a name."""

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.figures.text import markdown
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
from mobility.ui.model.choice import ModelChoice
from mobility.ui.widgets import errors_shown


def edit_prompts(choice: ModelChoice, method: Method) -> None:
    with errors_shown():
        _editor(choice, load_variant(choice.settings["variant"]), method)


def purposes_of(method: Method) -> list[str]:
    """The prompts that a method declares, else the built-in ones named after it, else all of them."""
    named_after_it = [name for name in built_in() if name.startswith(method.name)]
    return [*method.purposes] or named_after_it or [*built_in()]


@st.dialog("Edit prompts", width="large", on_dismiss="rerun")
def _editor(choice: ModelChoice, opened: Prompts, method: Method) -> None:
    variant, own = opened.name, dict(method.prompts)
    st.caption("These are the instructions. The case and the tools' results are added after them.")
    with errors_shown():
        current, texts = built_in() | own | dict(opened.edits), dict[str, str]()
        everything = st.toggle("Show the other methods' prompts too")
        purposes = list(dict.fromkeys((*purposes_of(method), *(current if everything else ()))))
        for tab, purpose in zip(st.tabs([*map(markdown, purposes)]), purposes, strict=True):
            texts[purpose] = tab.text_area(
                purpose,
                current[purpose],
                height=220,
                max_chars=LONGEST_PROMPT,
                key=f"prompt-{variant}-{hash(current[purpose])}-{purpose}",
                label_visibility="collapsed",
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
            st.rerun()
