"""Data: the datasets in the workspace, and two ways to add one."""

import streamlit as st

from mobility.ui import address
from mobility.ui.data.downloads import show_downloads, show_imports

with st.container():
    show_imports()
tabs = {"datasets": "Datasets", "import": "Import", "download": "Download"}
tab, box = address.tabs("tab", tabs, "import" if address.get("draft") else None)
# Each tab imports only what it needs, so the list of datasets does not wait for the readers.
if tab == "datasets":
    from mobility.ui.data.overview import show_datasets

    with box:
        show_datasets()
elif tab == "import":
    from mobility.ui.data.wizard import show_wizard

    with box:
        show_wizard()
else:
    with box:
        show_downloads()
