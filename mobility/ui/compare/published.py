"""What the papers published."""

import streamlit as st

from mobility.evaluation.analysis import published
from mobility.figures.result_charts import section
from mobility.figures.tables import as_html
from mobility.history import Timeline
from mobility.ui.compare.output import downloads, show


def published_tab(_: Timeline) -> None:
    st.info(
        "These figures were published by others, and none was measured here. Only the first table's cases "
        "can be made here: a run on them shows those rows in its Overview. Read the others as context."
    )
    getnext = "Fetch getnext-nyc, and evaluate with the same protocol, history and target time."
    withdrawn = "Tool4POI was withdrawn in December 2025. The leak audit shows what its graph held."
    private = "AgentMob's code and its choice of users are not available to us."
    show(
        "published",
        section("New York, as GETNext split it", getnext, as_html(published.GETNEXT_SPLIT)),
        section("Check-ins", withdrawn, as_html(published.CHECK_INS)),
        section("Cells and polygons", private, as_html(published.AREAS)),
        section(
            "Efficiency",
            "Its seconds are wall time divided among parallel workers.",
            as_html(published.EFFICIENCY),
        ),
    )
    downloads(
        {
            "published-getnext": published.GETNEXT_SPLIT,
            "published-check-ins": published.CHECK_INS,
            "published-areas": published.AREAS,
            "published-efficiency": published.EFFICIENCY,
        },
        about="Figures that others have published. None was measured here.",
    )
