"""Talking to a language model. The `openai` SDK is imported only when a request is sent."""

from mobility.llm.budget import BudgetSpentError
from mobility.llm.cost import CostEstimate, estimate
from mobility.llm.faults import EndpointError
from mobility.llm.model import Model
from mobility.llm.tokens import TRUNCATED

__all__ = ["TRUNCATED", "BudgetSpentError", "CostEstimate", "EndpointError", "Model", "estimate"]
