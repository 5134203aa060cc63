"""The scorer: retrieval, features and a ranker that fits itself on a dataset's training split."""

from mobility.scoring.columns import KINDS, KINDS_OF_TOOL
from mobility.scoring.scorer import Scorer

__all__ = ["KINDS", "KINDS_OF_TOOL", "Scorer"]
