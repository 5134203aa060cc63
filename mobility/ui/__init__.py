"""Streamlit components and page state."""
