"""AgentMob."""
