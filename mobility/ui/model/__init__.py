"""Choosing a model, and looking at what goes to it and comes back."""

from mobility.ui.model.cancelling import cancelled_with
from mobility.ui.model.exchange import model_steps, preview
from mobility.ui.model.picker import model_picker

__all__ = ["cancelled_with", "model_picker", "model_steps", "preview"]
