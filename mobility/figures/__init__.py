"""Maps, charts and exports: data in, figure out. Nothing here knows Streamlit."""
