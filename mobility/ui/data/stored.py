"""Renaming, deleting and replacing a dataset. It is held by id, since its name can pass to other data."""

from collections.abc import Callable

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.confirming import Removal
from mobility.ui.widgets import errors_shown

_REMAINS = (
    "Its runs, forks, case studies, models' replies, fits and downloads remain in the workspace, "
    "and they hold its people's movements. Your own files remain too. "
    "A run's cases open again once the same data is imported."
)


def dataset_id(name: str) -> str:
    """It survives a rename, and not a replacement. A dataset too damaged to have one goes by its name."""
    try:
        return store.dataset_stamp(name)
    except MobilityError:
        return f"damaged {name}"


def deletion(stored_id: str) -> Removal | None:
    def delete(name: str) -> None:
        store.delete_dataset(name)
        address.go(dataset=store.DEMO)

    name = _name_of(stored_id)
    return loss_of(name, _REMAINS, delete) if name else None


def loss_of(name: str, consequence: str, act: Callable[[str], None]) -> Removal | None:
    if name not in store.dataset_names():
        return None
    try:
        summary = store.dataset_summary(name)
        holds = f"It has {summary.counts_label}, from {summary.period_label}."
    except MobilityError:
        holds = "It cannot be opened."
    return Removal(f"the dataset “{name}”", f"{holds} {consequence}", dataset_id(name), lambda: act(name))


@st.dialog("Rename the dataset")
def rename(stored_id: str) -> None:
    name = _name_of(stored_id)
    if not name:
        st.info("It has been deleted or replaced elsewhere meanwhile. Nothing was changed here.")
        return
    with st.form("rename", border=False):
        new_name = st.text_input("New name", name, key=f"rename-{stored_id}").strip()
        st.caption(
            markdown(f"Its runs and case studies follow it. Links and scripts that name {name} do not.")
        )
        submitted = st.form_submit_button("Rename it", type="primary")
    if submitted:
        with errors_shown():
            store.rename_dataset(name, new_name)
            address.go(dataset=new_name)
            st.rerun()


def _name_of(stored_id: str) -> str | None:
    """A folder that was copied by hand has the id of its original, so the one on show comes first."""
    names = sorted(store.dataset_names(), key=lambda name: name != address.get("dataset"))
    return next((name for name in names if dataset_id(name) == stored_id), None)
