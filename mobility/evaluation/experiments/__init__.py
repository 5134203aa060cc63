"""Experiments: datasets by methods by models by repeats, from one file."""
