"""Talking to a language model. Every call goes through `door.complete`."""

from mobility.llm.budget import BudgetSpentError
from mobility.llm.errors import EndpointError
from mobility.llm.estimates import CostEstimate
from mobility.llm.estimates import estimate as estimate
from mobility.llm.messages import TRUNCATED as TRUNCATED
from mobility.llm.model import Model

__all__ = ["BudgetSpentError", "CostEstimate", "EndpointError", "Model"]
