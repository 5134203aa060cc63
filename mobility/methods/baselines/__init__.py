"""Predictors without a tool loop."""
