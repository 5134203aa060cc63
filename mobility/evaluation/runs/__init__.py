"""Runs: making them, storing them and opening them."""
