"""AgentMob's evidence tools."""
