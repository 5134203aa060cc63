"""Requests and replies on screen. Whatever came from data or from a model is drawn as inert text."""

import json
from collections.abc import Iterable

import streamlit as st

from mobility.core.wording import counted
from mobility.figures.step_panel import REMEDIES
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.llm import TRUNCATED, Model
from mobility.llm.chats import transcript
from mobility.llm.prices import money
from mobility.methods.host import events_of
from mobility.methods.predictor import RunContext
from mobility.tracing.events import BadReply, Event, Failed, ModelCalled
from mobility.tracing.trace import Trace


def model_steps(notes: Iterable[Event]) -> None:
    """Draw a step's model calls, and the repairs and fallbacks between them."""
    for note in notes:
        if isinstance(note, BadReply):
            (st.error if note.how == "fell_back" else st.warning)(
                f"**{REMEDIES[note.how].capitalize()}.** {markdown(note.problem)}"
            )
        elif isinstance(note, ModelCalled):
            _call(note)


def preview(context: RunContext, model: Model, timeline: Timeline, query: Query) -> None:
    """Draw the requests that this case would make. Nothing is sent."""
    dry_run = context.with_config(model=model.with_run_state(dry_run="together"))
    with st.spinner("Writing the prompts"):
        trace = Trace(tuple(events_of(dry_run, timeline, [query])))
    model_steps(trace.all(BadReply))
    if not (calls := trace.all(ModelCalled)):
        failure = trace.first(Failed)
        st.info(markdown(failure.reason) if failure else "This case makes no request, so nothing is sent.")
        return
    later = " Later ones depend on the replies, so they show a stand-in's choices." if len(calls) > 1 else ""
    st.caption(f"Nothing has been sent. Request 1 would go to {markdown(model.address)} as shown.{later}")
    for number, call in enumerate(calls, 1):
        cost = "cached, so it would not be sent" if call.cached else f"about {call.prompt_tokens:,} tokens"
        if (prices := model.prices) and not call.cached:
            cost += f", costing {money(prices.cost(call.prompt_tokens, 0))}"
        with st.expander(f"Request {number} · {markdown(call.purpose)} · {cost}", expanded=number == 1):
            _prompt(call)


def _call(call: ModelCalled) -> None:
    counts = {"prompt": call.prompt_tokens, "reply": call.completion_tokens}
    tokens = (
        f"{side} tokens not reported" if n is None else counted(n, f"{side} token")
        for side, n in counts.items()
    )
    latency = f"from the cache (first took {call.seconds:.2f} s)" if call.cached else f"{call.seconds:.2f} s"
    timed = [latency] if call.seconds else []
    served = [markdown(f"answered by {call.served} {call.provider}".strip())] if call.served else []
    st.markdown(" · ".join((f"**{markdown(call.purpose)}**", *tokens, *timed, *served)))
    if call.truncated:
        st.warning(markdown(TRUNCATED))
    asked, answered = st.columns([3, 2])
    with asked:
        _prompt(call)
    with answered:
        if call.reasoning:
            _block("Reasoning", call.reasoning)
        _block("Raw reply", call.reply or "(empty)")


def _prompt(call: ModelCalled) -> None:
    body = json.loads(call.prompt)
    _block("Prompt", transcript(body))
    with st.expander("The request as JSON, with the tools' schemas", type="compact"):
        st.code(json.dumps(body, indent=1, ensure_ascii=False), None, wrap_lines=True, height=360)


def _block(title: str, text: str) -> None:
    with st.container(gap="xxsmall"):
        st.caption(title)
        st.code(text, None, wrap_lines=True, height=360 if len(text) > 1200 else "content")
