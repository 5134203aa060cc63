"""The scorer: retrieval, features and a ranker that fits itself on a dataset's training split."""

from mobility.methods.scorer.features.columns import KINDS, KINDS_OF_TOOL
from mobility.methods.scorer.scorer import Scorer

__all__ = ["KINDS", "KINDS_OF_TOOL", "Scorer"]
