"""What all browser tabs share: loaded datasets and background jobs. Nothing private to a tab belongs here."""

import streamlit as st

from mobility.cases.finder import Finder
from mobility.datasets.store import dataset_stamp, load_dataset
from mobility.history import Timeline
from mobility.jobs import JobBoard


@st.cache_resource(max_entries=4, show_spinner="Loading the dataset")
def _finder(name: str, stamp: str) -> Finder:
    return Finder(Timeline(load_dataset(name)))


def finder(name: str) -> Finder:
    return _finder(name, dataset_stamp(name))


def timeline(name: str) -> Timeline:
    return finder(name).timeline


@st.cache_resource(show_spinner=False)
def jobs() -> JobBoard:
    return JobBoard()
