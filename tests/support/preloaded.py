"""What every forked program starts with. The dashboard's pages are left for a running server to import."""

import gc
from importlib import import_module

from mobility.datasets.demo import demo_city

MODULES = [
    *("mobility.api", "mobility.cli", "mobility.datasets.importing", "mobility.figures.exports"),
    *("matplotlib.figure", "openai.resources.chat", "plotly.graph_objects", "pydeck", "rich.progress"),
    *("scipy.sparse", "scipy.special", "streamlit.web.cli", "streamlit.web.server", "uvicorn"),
]
for name in MODULES:
    import_module(name)
demo_city()
gc.freeze()  # or each child's first collection would walk, and so copy, all of this
