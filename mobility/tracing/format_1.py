"""What events in format 1 leave unsaid. That format knew a tool, an argument or a stage by its name alone."""

TOOL_ROLES = {
    "findPotential": "retrieve",
    "sortByDistance": "sort",
    "getPOIinfo": "inspect",
    "finish": "finish",
    **dict.fromkeys(("mobility_context", "stay_move", "historical_behavior", "geo_information"), "evidence"),
}
ARGUMENT_KINDS = {"places": "place", "regions": "region", "categories": "category"}
STAGES = {
    "retrieval": ("cut", "Cut to 20"),
    "rerank": ("decision", "Rerank"),
    "statistics": ("score", "Composite score"),
    "controller": ("decision", "Controller"),
    "calibration": ("adjustment", "Calibration"),
    "direct": ("answer", "Ranking"),
}
