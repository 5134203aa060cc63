"""AgentMob's evidence tools."""

from dataclasses import replace

from mobility.methods.agents.agentmob.tools import context, geography, past_behavior, stay_move

PROFILER = "profiler"  # the Location Profiler: the part of `geo_information` that says what a place is like
GEO_INFORMATION = replace(geography.geo_information, report=geography.report, support=geography.nearness)
WITHOUT_PROFILER = replace(
    geography.distances_alone, report=geography.distances_report, support=geography.nearness
)
TOOLS = (
    replace(context.mobility_context, report=context.report),
    replace(stay_move.stay_move, report=stay_move.report),
    replace(past_behavior.historical_behavior, report=past_behavior.report),
    GEO_INFORMATION,
)
