"""Talking to a language model. The `openai` SDK is imported only when a request is sent."""

from mobility.llm.budget import BudgetSpentError
from mobility.llm.cost import CostEstimate
from mobility.llm.cost import estimate as estimate
from mobility.llm.faults import EndpointError
from mobility.llm.model import Model
from mobility.llm.tokens import TRUNCATED as TRUNCATED

__all__ = ["BudgetSpentError", "CostEstimate", "EndpointError", "Model"]
