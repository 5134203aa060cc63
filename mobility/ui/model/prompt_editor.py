"""The dialog in which prompts are edited and saved under a name."""

import streamlit as st

from mobility.llm.variants import DEFAULT, LONGEST_PROMPT, load_variant, save_variant
from mobility.ui.model.choice import Choice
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


@st.dialog("Edit prompts", width="large", on_dismiss="rerun")
def edit_prompts(choice: Choice) -> None:
    variant = choice.settings["variant"]
    st.caption("These are the instructions. The case and the tools' results are added after them.")
    with errors_shown():
        current, texts = load_variant(variant).texts, {}
        for tab, (purpose, title) in zip(st.tabs([*PURPOSES.values()]), PURPOSES.items(), strict=True):
            texts[purpose] = tab.text_area(
                title,
                current[purpose],
                height=220,
                max_chars=LONGEST_PROMPT,
                key=f"prompt-{variant}-{purpose}",
                label_visibility="collapsed",
            )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Variant name", "" if variant == DEFAULT else variant, placeholder="terse")
            saving = st.button("Save and use", type="primary")
        if saving:
            name = name.strip().lower()
            choice.settings["variant"] = save_variant(name, texts, replace=name == variant).name
            st.rerun()
