"""The agents' tools. A new tool is a function under `@tool`, listed here."""

from mobility.methods.agents.agentmob.tools.context import mobility_context
from mobility.methods.agents.agentmob.tools.geography import geo_information
from mobility.methods.agents.agentmob.tools.past_behavior import historical_behavior
from mobility.methods.agents.agentmob.tools.stay_move import stay_move
from mobility.methods.agents.tool import Category, Finding, Parameter, Place, Region, Tool, tool
from mobility.methods.agents.tool4poi.tools import (
    filter_by_categories,
    filter_by_regions,
    find_potential,
    finish,
    get_poi_info,
    sort_by_distance,
)

RETRIEVAL_TOOLS = (
    find_potential,
    filter_by_categories,
    filter_by_regions,
    sort_by_distance,
    get_poi_info,
    finish,
)
EVIDENCE_TOOLS = (mobility_context, stay_move, historical_behavior, geo_information)

__all__ = [
    "EVIDENCE_TOOLS",
    "RETRIEVAL_TOOLS",
    "Category",
    "Finding",
    "Parameter",
    "Place",
    "Region",
    "Tool",
    "tool",
]
