"""AgentMob with one more tool, and a prompt that explains it.

mobility predict demo --user u16 --at 2025-05-10T11:44 --method examples/agentmob_crowd.py:agent
mobility evaluate demo --method examples/agentmob_crowd.py:agent --without crowd
"""

import numpy as np

import mobility


@mobility.tool
def crowd(case: mobility.Case, candidates: np.ndarray, hours: float = 24) -> mobility.Finding:
    """How many visits other people have made to each candidate in the last few hours."""
    latest = case.history.latest(5000)
    others = ~np.isin(latest.user, case.recent.user) & (latest.time > case.query.time - hours * 3600)
    visits = np.bincount(latest.place[others], minlength=len(case.places))[candidates]
    text = [f"Other people's visits in the last {hours:g} hours:"]
    for at in np.argsort(-visits, kind="stable")[:3]:
        text += [" ", candidates[at], f" ({visits[at]})"]  # a number stands for a place
    return mobility.Finding(tuple(text), support=0.05 * visits / max(visits.max(), 1))


PROMPT = """You predict where a person is at the target time. First call the tools you need, in one turn.
`crowd` shows where other people have just been, which matters most when this person has no clear habit.
Then call `answer` with the five likeliest places and a one-sentence reason."""

agent = mobility.AgentMob(tools=[*mobility.AgentMob.tools, crowd], prompts={"agentmob": PROMPT})
