"""JSON from a server or a model, read into values that can be walked, stored and sent back."""

import json
import math
from collections.abc import Callable
from typing import Any

DEEPEST = 50
LONGEST_REPAIRED = 8000


def loads(text: str) -> Any:
    """Raises ValueError or RecursionError."""
    return with_texts(json.loads(text), _without_surrogates)


def repaired_json(text: str) -> Any:
    import json_repair

    try:
        return with_texts(json_repair.loads(text[:LONGEST_REPAIRED]), _without_surrogates)
    except (ValueError, RecursionError):
        return None


def parsed(text: str) -> Any:
    """None if it is not JSON."""
    try:
        return loads(text)
    except (ValueError, RecursionError):
        return None


def with_texts(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """JSON with each of its texts changed, and no number that JSON lacks."""
    if depth > DEEPEST:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return {change(name): with_texts(each, change, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change, depth + 1) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return change(value) if isinstance(value, str) else value


def _without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
