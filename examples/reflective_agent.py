"""An agent with its own loop, a profile, a critic and a table of holidays, made of the public parts.

mobility evaluate demo --method examples/reflective_agent.py:Reflective --model NAME
"""

from pathlib import Path

import numpy as np

from mobility import Asker, Finding, TimedTable, tool

# These holidays are made up, for the demo city. A case sees only those that had been announced.
HOLIDAYS = TimedTable(Path(__file__).with_name("holidays.csv"), known="announced")


@tool
def usual_now(case, candidates, hours: float = 1.5):
    """Put first the places that the person visits most within so many hours of this time of day."""
    gap = np.abs(case.own.hour - case.now.hour)
    visits = np.bincount(case.own.place[np.minimum(gap, 24 - gap) <= hours], minlength=len(case.places))
    counts = visits[candidates]
    leader = candidates[counts.argmax()]
    return Finding(("At about this hour, ", leader, f" leads with {counts.max()} visits."), support=counts)


@tool
def within(case, candidates, km: float = 20.0):
    """Keep the candidates within so many kilometres of the last place."""
    near = case.places.distance_km(case.last_place, candidates) <= km
    return Finding(f"Within {km:g} km: {near.sum()} of {len(near)}.", candidates[near])


def _holiday(case):  # without the underscore, a function of `case` is offered as a method
    known = HOLIDAYS.before(case)
    names = known["name"][known["date"] == case.history.clock.iso(case.query.time)[:10]]
    return f"Today is a holiday: {names.iloc[0]}." if len(names) else "Today is no holiday."


class Reflective:
    tools = (usual_now, within)
    prompts = {  # noqa: RUF012
        "profile": "Describe this person's routine in three sentences.",
        "draft": "Predict where this person goes next. Use the tools, and then answer with five places.",
        "critic": "Check this draft against the profile. Change its order only for a clear reason.",
    }

    def __init__(self, visits=12):
        self.visits = visits

    def rank(self, case, model):
        ask = Asker(case, model)
        words = ask.words
        profile = ask.memory("profile")  # written once, and reused for this person's later cases
        background = f"Profile: {profile}\n{_holiday(case)} {words.situation()}"

        opening = f"{background}\nLatest visits:\n{words.visits(case.recent, self.visits)}"
        chat = ask.chat("draft", opening, candidates=np.unique(case.own.place), most=5)
        while calls := chat.next_calls(self.tools):
            for call in calls:
                chat.run(call)
        draft = chat.ranking()

        listed = "\n".join(words.located(place) for place in draft)
        return ask.ranking("critic", f"{background}\nDraft, best first:\n{listed}", among=draft, most=5)
