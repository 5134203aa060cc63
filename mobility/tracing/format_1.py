"""Upgrading events of format 1, which gave tools, arguments and stages no roles but only names."""

from typing import Any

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


def upgraded(event: Any) -> Any:
    """A stored event, as JSON, with the roles that format 1 left out. A later one is returned as it is."""
    match event:
        case {"role": _}:
            return event
        case {"type": "tool_called", "tool": str(tool), "arguments": dict(arguments)}:
            kinds = {name: kind for name, kind in ARGUMENT_KINDS.items() if name in arguments}
            return {**event, "role": TOOL_ROLES.get(tool, "filter"), "kinds": kinds}
        case {"type": "ranked", "stage": str(stage)} if stage in STAGES:
            role, title = STAGES[stage]
            return {**event, "role": role, "title": title}
    return event
