"""The dialog in which prompts are edited and saved under a name."""

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.figures.text import markdown
from mobility.llm.variants import DEFAULT, LONGEST_PROMPT, Prompts, load_variant, save_variant, variant_names
from mobility.ui.model.choice import ModelChoice
from mobility.ui.widgets import errors_shown

PURPOSES = {
    "preferences": "Tool4POI: preferences",
    "retrieval": "Tool4POI: retrieval",
    "rerank": "Tool4POI: reranking",
    "agentmob": "AgentMob",
    "llm-direct": "llm-direct",
    "llm-mob": "LLM-Mob",
    "agentmove-world": "AgentMove: proposals",
    "agentmove": "AgentMove: answer",
    "description": "Place descriptions",
}


def edit_prompts(choice: ModelChoice) -> None:
    with errors_shown():
        _editor(choice, load_variant(choice.settings["variant"]))


@st.dialog("Edit prompts", width="large", on_dismiss="rerun")
def _editor(choice: ModelChoice, opened: Prompts) -> None:
    variant = opened.name
    st.caption("These are the instructions. The case and the tools' results are added after them.")
    with errors_shown():
        current, texts = opened.texts, {}
        for tab, (purpose, title) in zip(st.tabs([*PURPOSES.values()]), PURPOSES.items(), strict=True):
            texts[purpose] = tab.text_area(
                title,
                current[purpose],
                height=220,
                max_chars=LONGEST_PROMPT,
                key=f"prompt-{variant}-{opened.digest}-{purpose}",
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
            choice.settings["variant"] = save_variant(name, texts, replace=name == variant).name
            st.rerun()
