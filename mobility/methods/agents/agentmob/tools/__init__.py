"""AgentMob's evidence tools."""

from dataclasses import replace

from mobility.methods.agents.agentmob.tools import context, geography, past_behavior, stay_move

TOOLS = (
    replace(context.mobility_context, report=context.report),
    replace(stay_move.stay_move, report=stay_move.report),
    replace(past_behavior.historical_behavior, report=past_behavior.report),
    replace(geography.geo_information, report=geography.report, support=geography.nearness),
)
