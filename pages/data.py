"""Data: the datasets in the workspace, and two ways to add one."""

import streamlit as st

from mobility.ui.data.progress import TABS, show_imports

with st.container():
    show_imports()
st.session_state.setdefault("data_tab", TABS["draft" in st.query_params])
datasets, wizard, downloads = st.tabs(TABS, key="data_tab", on_change="rerun")
# Each tab imports only what it needs, so the list of datasets does not wait for the readers.
if datasets.open:
    from mobility.ui.data.overview import show_datasets

    with datasets:
        show_datasets()
elif wizard.open:
    from mobility.ui.data.wizard import show_wizard

    with wizard:
        show_wizard()
else:
    from mobility.ui.data.downloads import show_downloads

    with downloads:
        show_downloads()
