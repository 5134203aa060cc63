"""Choosing a model, and looking at what goes to it and comes back."""

from mobility.ui.model.exchange import model_steps, preview
from mobility.ui.model.picker import model_picker

__all__ = ["model_picker", "model_steps", "preview"]
