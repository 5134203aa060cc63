"""The idea of reflective_agent.py, in LangGraph. Its calls, tools and results are steps with no extra code.

pip install langgraph langchain-openai
mobility evaluate demo --method examples/reflective_langgraph.py:reflective --model NAME
"""

import re
from pathlib import Path

import numpy as np
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from mobility import Ranked, TimedTable

HOLIDAYS = TimedTable(Path(__file__).with_name("holidays.csv"), known="announced")
PROFILE = "Describe this person's routine in three sentences."
DRAFT = "Predict where this person goes next. Use the tools, and then answer with five places, such as P3 P8."
CRITIC = (
    "Check this draft against the profile. Change its order only for a clear reason. Answer with the places."
)


def listed(case, places):
    return "; ".join(f"P{place} {case.places.category_name(place)}" for place in places)


def places_in(message):
    return [int(number) for number in re.findall(r"P(\d+)", message.content)]


def reflective(case, model):
    @tool
    def usual_now(hours: float = 1.5) -> str:
        """The places that the person visits most within so many hours of this time of day."""
        gap = np.abs(case.own.hour - case.now.hour)
        places, visits = np.unique(case.own.place[np.minimum(gap, 24 - gap) <= hours], return_counts=True)
        return listed(case, places[np.argsort(-visits, kind="stable")][:5]) or "None."

    @tool
    def holidays() -> str:
        """Whether today is a holiday."""
        known = HOLIDAYS.before(case)
        today = known["name"][known["date"] == case.history.clock.iso(case.query.time)[:10]]
        return f"Today is a holiday: {today.iloc[0]}." if len(today) else "Today is no holiday."

    llm, tools = ChatOpenAI(model=model.name, base_url=model.endpoint, temperature=0), [usual_now, holidays]
    graph = StateGraph(MessagesState)
    graph.add_node("agent", lambda state: {"messages": [llm.bind_tools(tools).invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "agent")
    graph.add_conditional_edges("agent", tools_condition)
    graph.add_edge("tools", "agent")

    # The same first visits give the same prompt, so a person's profile is paid for once.
    first = zip(case.own.hour[:32], map(case.places.category_name, case.own.place[:32]), strict=True)
    profile = llm.invoke([("system", PROFILE), ("user", "; ".join(f"{h:.0f}h {kind}" for h, kind in first))])
    background = f"Profile: {profile.content}\nIt is now {case.now.hour:.0f}h."

    question = f"{background}\nLatest visits: {listed(case, case.recent.place[-12:])}"
    messages = graph.compile().invoke({"messages": [("system", DRAFT), ("user", question)]})["messages"]
    draft = places_in(messages[-1])
    yield Ranked("draft", draft, by="model")

    checked = llm.invoke([("system", CRITIC), ("user", f"{background}\nDraft: {listed(case, draft)}")])
    yield Ranked("critic", places_in(checked) or draft, by="model")
