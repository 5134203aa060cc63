"""Whether a model's reasons rest on what it had been sent. No model is asked."""

from mobility.tracing.grounding.claims import CheckedReason, Claim, checked_reasons

__all__ = ["CheckedReason", "Claim", "checked_reasons"]
