"""mobility evaluate demo --method examples/recent_habit.py:recent_habit --set half_life=14"""

import numpy as np

import mobility


def recent_habit(case: mobility.Case, half_life: float = 30) -> np.ndarray:
    """The user's places, by their recent visits near this time of day."""
    days_ago = (case.query.time - case.own.time) / 86_400
    nearness = np.exp(4 * np.cos((case.own.hour - case.now.hour) * np.pi / 12))
    scores = np.bincount(case.own.place, nearness * 0.5 ** (days_ago / half_life))
    return np.argsort(-scores)[: np.count_nonzero(scores)]
