"""Baselines that put the history in a prompt, and use no tools."""
