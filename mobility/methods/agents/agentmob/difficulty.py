"""What makes a case hard, in AgentMob's terms. The paper names the three kinds and gives no thresholds."""

import numpy as np

from mobility.history.case import Case
from mobility.history.habits import regularity
from mobility.methods.agents.agentmob.statistics import weigh
from mobility.methods.agents.agentmob.tools import TOOLS
from mobility.methods.agents.agentmob.tools.context import mobility_context
from mobility.methods.agents.agentmob.tools.past_behavior import historical_behavior

WEAK_DAYS = 2
WEAK_SHARE = 0.5
CLOSE_RATIO = 0.8


def difficulty_of(case: Case) -> tuple[bool, bool, bool]:
    """Weak regularity, close scores and conflicting evidence. A fast case is none of these."""
    habit = regularity(case)
    if habit.is_strong(case.settings):
        return False, False, False
    weighing = weigh(case, TOOLS)
    second, best = np.sort(np.append(weighing.composite, 0))[-2:]
    supports = (weighing.findings[tool.name].support for tool in (mobility_context, historical_behavior))
    favoured = {int(support.argmax()) for support in supports if support is not None and support.any()}
    weak = habit.days < WEAK_DAYS or habit.share < WEAK_SHARE
    return weak, bool(second >= CLOSE_RATIO * best), len(favoured) > 1
