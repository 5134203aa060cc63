"""Whether maps may fetch street tiles. The choice is in the URL, and follows its tab from page to page."""

import streamlit as st

from mobility.datasets.model import DatasetInfo


def tiles_for(info: DatasetInfo) -> bool:
    return info.has_street_map and not st.session_state.get("tiles_off", False)


def follow_url() -> None:
    """Called before any page is drawn."""
    if "tiles" in st.query_params:
        st.session_state.tiles_off = st.query_params["tiles"] == "off"
    elif st.session_state.get("tiles_off"):
        st.query_params["tiles"] = "off"


def street_map_toggle(info: DatasetInfo) -> None:
    def switched() -> None:
        st.query_params["tiles"] = "on" if st.session_state.street_map else "off"

    if info.has_street_map:
        st.session_state.street_map = tiles_for(info)
        hint = "Tiles come from CARTO. With this off, the page makes no outside request."
        st.toggle("Street map", key="street_map", help=hint, on_change=switched)
