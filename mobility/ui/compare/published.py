"""What the papers published."""

import streamlit as st

from mobility.evaluation.analysis import published
from mobility.figures.result_charts import section
from mobility.figures.tables import as_html
from mobility.history import Timeline
from mobility.ui.compare.output import downloads, show


def published_tab(_: Timeline) -> None:
    st.info(
        "These figures were published by others. None was measured here, and none is on the cases of any run "
        "of yours, so read them as context and not as a ranking. To compare fairly, score a method's own "
        "predictions with New run."
    )
    withdrawn = "Tool4POI was withdrawn in December 2025. The leak audit shows what its graph held."
    private = "AgentMob's code and its choice of users are not available to us."
    show(
        "published",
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
            "published-check-ins": published.CHECK_INS,
            "published-areas": published.AREAS,
            "published-efficiency": published.EFFICIENCY,
        },
        about="Figures that others have published. None was measured here.",
    )
