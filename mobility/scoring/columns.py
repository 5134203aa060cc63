"""Features are named columns. A name starts with the kinds of evidence that it draws on: "moves+habit:..."."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Columns = dict[str, NDArray[Any]]

# A feature is explained under the first kind in its name.
KINDS = {
    "habit": "Habit at this hour",
    "recency": "Frequency and recency",
    "moves": "Transitions",
    "distance": "Distance",
    "taste": "Kind of place",
    "crowd": "Popularity",
    "peers": "Similar people",
}
# What AgentMob's tools know, and so what an ablation of each must take from the scorer.
KINDS_OF_TOOL = {
    "mobility_context": {"recency"},
    "geo_information": {"distance", "taste"},
    "stay_move": {"moves"},
    "historical_behavior": {"habit"},
}


def kinds_of(name: str) -> list[str]:
    return name.partition(":")[0].split("+")
