"""A small request that shows whether an address, a key and a name work together."""

from dataclasses import replace

from mobility.core.errors import MobilityError
from mobility.core.wording import first_few
from mobility.llm.attempts import server_of
from mobility.llm.conversation import Conversation
from mobility.llm.faults import UnknownModelError
from mobility.llm.functions import Choices, Function
from mobility.llm.model import Model
from mobility.tracing.events import ModelCalled

_ACTIONS = {"tools": "native tool calls", "json_schema": "a JSON schema"}


def check_connection(model: Model) -> str:
    """Says what works, or raises the cause. It sends no data."""
    from mobility.llm.transport import model_names

    conversation = Conversation(replace(model, fresh=True), "llm-direct")
    conversation.tell("This is a test. Call `answer` with P1.")
    ranking = Choices("ranking", {"P1": 1, "P2": 2}, ("P1", "P2"))
    try:
        turn = conversation.ask([Function("answer", "Give the places.", (ranking,))])
    except UnknownModelError as error:
        names = model_names(model)
        raise UnknownModelError(f"{error} It lists {first_few(names, 8)}." if names else str(error)) from None
    if not turn.choices:
        raise MobilityError(f"{model.name} replied, but not with a valid action. Try the JSON schema mode.")
    seconds = sum(note.seconds for note in turn.notes if isinstance(note, ModelCalled))
    dialect = server_of(model).dialect
    api = ", through the Responses API" if dialect.api == "responses" else ""
    actions = _ACTIONS.get(dialect.actions, "plain JSON")
    dropped = "".join(f" It takes no {name}." for name in model.sampling if not dialect.sends(name))
    return f"{model.name} answered in {seconds:.1f} s, with {actions}{api}.{dropped}"
