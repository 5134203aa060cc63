"""Open in Explore: a saved case on the dataset here that holds it."""

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.scene import Scene
from mobility.explain.studies.source import Source, source_of
from mobility.figures.text import markdown
from mobility.ui import address


def explore_saved(scene: Scene) -> None:
    try:
        source = source_of(scene)
    except MobilityError as error:
        st.toast(markdown(str(error)), duration="long")
    else:
        explore(scene, source)


def explore(scene: Scene, source: Source, **more: object) -> None:
    address.open_page(
        "explore",
        dataset=source.dataset,
        method=scene.method,
        without=scene.without or None,
        user=source.user,
        time=scene.dataset.clock.iso(scene.time),
        place=None if scene.truth is None else scene.places[scene.truth].id,
        **more,
    )
