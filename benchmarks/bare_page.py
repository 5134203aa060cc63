"""The yardstick for the dashboard: a Streamlit page with a button and a 1,000-point pydeck map."""

import numpy as np
import pandas as pd
import pydeck as pdk
import streamlit as st

st.set_page_config(layout="wide")
step = st.session_state["step"] = st.session_state.get("step", 0) + st.button("Next")
rng = np.random.default_rng(step)
columns = {"lon": rng.normal(-74, 0.05, 1000), "lat": rng.normal(40.7, 0.05, 1000)}
points = pd.DataFrame(columns | {f"value{n}": rng.random(1000) for n in range(6)})
layer = pdk.Layer("ScatterplotLayer", points, get_position=["lon", "lat"], get_radius=100, pickable=True)
camera = pdk.ViewState(longitude=-74, latitude=40.7, zoom=10)
st.pydeck_chart(pdk.Deck([layer], initial_view_state=camera, map_provider=None), height=560, key="map")
st.text(f"Step {step}")
