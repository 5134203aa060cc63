"""What every forked program starts with. The dashboard's pages are left for a running server to import."""

import gc
from importlib import import_module

from mobility.datasets.demo import demo_city
from mobility.methods.identity import source_fingerprint

MODULES = [
    *("mobility.api", "mobility.cli", "mobility.datasets.importing", "mobility.figures.exports"),
    *("mobility.llm.transport", "filelock"),
    *("matplotlib.figure", "openai.resources.chat", "plotly.graph_objects", "pydeck", "rich.progress"),
    *("scipy.sparse", "scipy.special", "streamlit.web.cli", "streamlit.web.server", "uvicorn"),
]
for name in MODULES:
    import_module(name)
demo_city()
source_fingerprint("mobility.api")  # parses our source, which every run's id rests on
gc.freeze()  # or each child's first collection would walk, and so copy, all of this
