"""AgentMob's evidence tools."""

from mobility.methods.agents.agentmob.tools import context, geography, past_behavior, stay_move

TOOLS = (
    context.mobility_context,
    stay_move.stay_move,
    past_behavior.historical_behavior,
    geography.geo_information,
)
