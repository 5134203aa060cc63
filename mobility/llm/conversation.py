"""One exchange with a model, in which every reply is checked, and a bad one is asked for again once."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from mobility.core.errors import MobilityError
from mobility.core.wording import first_few, one_line
from mobility.llm.addresses import redactor
from mobility.llm.door import call_event, complete
from mobility.llm.errors import RefusalError, UnknownModelError
from mobility.llm.functions import Choices, Function, InvalidReplyError
from mobility.llm.messages import SMALL_CONTEXT, Call, Message, Offer, Reply, Request, overflowed, parsed
from mobility.llm.model import Model
from mobility.llm.repair import Choice, calls_in_text, parse_call, split_thinking, without_made_up_results
from mobility.llm.wire import how_to_write_a_call
from mobility.tracing.events import BadReply, Event, ModelCalled

PROMPT_SHARE = 0.8  # of the context; the rest is left for the reply
ROOM_TO_ASK_AGAIN = 250
MOST_CALLS_A_TURN = 8
LONGEST_ECHO = 600
OVERFLOWED = (
    f"The server seems to have cut the prompt, so a shorter one was sent to fit {SMALL_CONTEXT:,} tokens. "
    f"To save that request, set the context to {SMALL_CONTEXT}. To send everything, raise the server's "
    "context length (OLLAMA_CONTEXT_LENGTH for Ollama), then ask for fresh replies, with the option fresh."
)
_RAN_ON = (
    "The reply ran on to its limit of {:,} tokens. If the model is not repeating itself, raise that limit."
)
_LEFT_OUT = "(Left out, to fit the context.)"
Draft = Callable[[int], tuple[str, Sequence[Function]]]  # from a number of rows of history


@dataclass(frozen=True)
class Turn:
    """What the model chose when it was asked, and the events that record the exchange.

    With no choices, the model failed, and the notes end by saying that the rules take the step.
    """

    choices: tuple[Choice, ...]
    notes: tuple[Event, ...]
    failure: str = ""  # why the whole case is lost, if it is

    @property
    def reason(self) -> str:
        return " ".join(dict.fromkeys(choice.reason for choice in self.choices if choice.reason))


class Conversation:
    """An exchange under some `instructions`. The default is those that are named `purpose`."""

    def __init__(self, model: Model, purpose: str, instructions: str = "") -> None:
        self._model, self._purpose = model, purpose
        self._messages = [Message("system", instructions or model.prompts.texts[purpose])]
        self._awaited: list[tuple[str, str]] = []  # the name and id of each accepted call with no result yet
        self._results: list[str] = []
        self._context = model.context
        self._missed_call = self._wants_schema = False
        self._opening: tuple[Draft, int, int] | None = None

    def begin(self, draft: Draft, rows: int, spare: int = ROOM_TO_ASK_AGAIN) -> Sequence[Function]:
        """Open with `draft(rows)`, or with fewer rows if that leaves too few tokens to `spare`."""
        text, functions = draft(rows)
        opening = [self._messages[0], Message("user", text)]
        if rows > 1 and not _fits(self._context, opening, functions, spare):
            return self.begin(draft, rows * 3 // 4, spare)
        self._messages[:2], self._opening = opening, (draft, rows, spare)
        return functions

    @property
    def is_new(self) -> bool:
        """Whether it holds nothing but its opening."""
        return len(self._messages) <= 2

    @property
    def told(self) -> str:
        """All that the model has been told about the case, even what has since been left out to fit."""
        return "\n".join((*(message.text for message in self._messages[1:2]), *self._results))

    def tell(self, text: str) -> None:
        """Add a message from the user."""
        self._results.append(text)
        self._messages.append(Message("user", text))

    def report(self, tool: str, result: str) -> None:
        """Give a tool's result, whether the model called it or somebody else did."""
        awaited = next((each for each in self._awaited if each[0] == tool), None)
        if awaited:
            self._awaited.remove(awaited)
            self._results.append(result)
            self._messages.append(Message("tool", result, call_id=awaited[1]))
        else:
            self.tell(f"Result of {tool}: {result}")

    def ask(self, functions: Sequence[Function], last_word: str = "") -> Turn:
        """Ask the model to call some of these functions, and ask once more if its reply is of no use.

        `last_word` names a function that counts only when it is called alone.
        """
        for name, _ in tuple(self._awaited):
            self.report(name, "Not run.")
        notes: list[Event] = []
        for is_last_try in (False, True):
            if not self._make_room(functions):
                problem = f"the prompt does not fit a context of {self._context:,} tokens"
                break
            request = Request(
                tuple(self._messages),
                _offers(functions),
                missed_call=self._missed_call,
                wants_schema=self._wants_schema,
            )
            self._missed_call = False
            reply, cached = complete(self._model, request)
            call = self._record(request, reply, cached, functions)
            if reply.ran_to:
                return Turn((), (*notes, call), _RAN_ON.format(reply.ran_to))
            if self._met_a_small_window(request, reply):
                # The reply to the cut prompt is not used, so the case is not impaired.
                notes += [replace(call, truncated=False), BadReply("asked_again", OVERFLOWED)]
                shorter = self._ask_in_a_small_window(functions, last_word)
                return replace(shorter, notes=(*notes, *shorter.notes))
            notes.append(call)
            repairs: list[str] = []
            try:
                choices = self._accept(reply, functions, last_word, repairs)
            except InvalidReplyError as error:
                problem, self._wants_schema = str(error), True
                if not is_last_try:
                    notes.append(BadReply("asked_again", _sentence(problem)))
                continue
            if repairs:
                notes.append(BadReply("repaired", _sentence("; ".join(dict.fromkeys(repairs)))))
            return Turn(choices, tuple(notes))
        return Turn((), (*notes, BadReply("fell_back", _sentence(problem))))

    def _ask_in_a_small_window(self, functions: Sequence[Function], last_word: str) -> Turn:
        self._context = SMALL_CONTEXT
        if self._opening:  # a shorter opening may show, and so offer, fewer places
            functions = self.begin(*self._opening) or functions
        return self.ask(functions, last_word)

    def ask_for_text(self, handles: Iterable[int]) -> Turn:
        """Ask with no functions. The one choice has the reply as its argument `text`."""
        request = Request(tuple(self._messages), ())
        reply, cached = complete(self._model, request)
        call = replace(self._record(request, reply, cached, ()), handles=tuple(handles))
        if reply.ran_to:
            return Turn((), (call,), _RAN_ON.format(reply.ran_to))
        if text := split_thinking(reply.message.text)[1]:
            return Turn((Choice("", {"text": text}),), (call,))
        return Turn((), (call, BadReply("fell_back", "The reply was empty.")))

    def _met_a_small_window(self, request: Request, reply: Reply) -> bool:
        cut = self._context > SMALL_CONTEXT and overflowed(request, reply)
        return cut and not request.fits(PROMPT_SHARE * SMALL_CONTEXT)

    def _accept(
        self, reply: Reply, functions: Sequence[Function], last_word: str, repairs: list[str]
    ) -> tuple[Choice, ...]:
        """Add the reply to the conversation, with an error for each call that is refused."""
        text = split_thinking(reply.message.text)[1]
        if not text and not reply.message.calls and isinstance(parsed(reply.reasoning), dict):
            repairs.append("the answer was in the reasoning")
            text = reply.reasoning
        text = without_made_up_results(text, repairs)
        native = reply.message.calls[:MOST_CALLS_A_TURN]
        sendable = tuple(_sendable(call, f"c{len(self._messages):04}{n:04}") for n, call in enumerate(native))
        if len({call.id for call in sendable}) < len(sendable):
            sendable = tuple(replace(call, id=f"{call.id}{n}") for n, call in enumerate(sendable))
        shown = one_line(text, LONGEST_ECHO) or ("" if native else "(no reply)")
        self._messages.append(replace(reply.message, text=shown, calls=sendable))
        if native:
            results = _checked(native, functions, last_word, repairs, reply.cut_off)
            for call, result in zip(sendable, results, strict=True):
                if isinstance(result, Choice):
                    self._awaited.append((result.name, call.id))
                else:
                    self._messages.append(Message("tool", f"Error: {result}.", call_id=call.id))
            return tuple(replace(c, reason=c.reason or shown) for c in _accepted(results, repairs))

        expected_native = reply.dialect.actions == "tools"
        try:
            calls = calls_in_text(text, functions, repairs, reply.cut_off)[:MOST_CALLS_A_TURN]
            if expected_native:
                repairs.append("the call was written as text")
            return _accepted(_checked(calls, functions, last_word, repairs, reply.cut_off), repairs)
        except InvalidReplyError as error:
            # The server may have dropped the tools, so they are spelt out.
            spelt_out = f" Call a function. If you cannot: {how_to_write_a_call(_offers(functions))}"
            self._messages.append(Message("user", f"Error: {error}.{spelt_out if expected_native else ''}"))
            self._missed_call = expected_native
            raise

    def _record(
        self, request: Request, reply: Reply, cached: bool, functions: Sequence[Function]
    ) -> ModelCalled:
        return replace(
            call_event(self._model, request, reply, cached, self._purpose),
            reasoning=reply.reasoning or split_thinking(reply.message.text)[0],
            handles=max((tuple(each.handles) for each in functions), key=len, default=()),
        )

    def _make_room(self, functions: Sequence[Function]) -> bool:
        """Blank the oldest reasoning, then the oldest turns, until the prompt fits.

        The instructions and the case stay, and the last result loses only rows of its table.
        """
        for position, message in enumerate(self._messages):
            if message.reasoning and not _fits(self._context, self._messages, functions):
                self._messages[position] = message.without_reasoning()
        for position in range(2, len(self._messages) - 1):
            if _fits(self._context, self._messages, functions):
                return True
            if len(self._messages[position].text) > len(_LEFT_OUT):
                self._messages[position] = replace(self._messages[position], text=_LEFT_OUT)
        last = self._messages[-1]
        lines = last.text.split("\n")
        while last.role == "tool" and lines[1:] and not _fits(self._context, self._messages, functions):
            del lines[-1]
            self._messages[-1] = replace(last, text="\n".join((*lines, _LEFT_OUT)))
        return _fits(self._context, self._messages, functions)


def check_connection(model: Model) -> str:
    """Make one small request with no data in it. Says what works, or raises the cause."""
    conversation = Conversation(replace(model, fresh=True), "llm-direct")
    conversation.tell("This is a test. Call `answer` with P1.")
    ranking = Choices("ranking", {"P1": 1, "P2": 2}, ("P1", "P2"))
    try:
        turn = conversation.ask([Function("answer", "Give the places.", (ranking,))])
    except UnknownModelError as error:
        names = _model_names(model)
        raise UnknownModelError(f"{error} It lists {first_few(names, 8)}." if names else str(error)) from None
    if not turn.choices:
        raise MobilityError(f"{model.name} replied, but not with a valid action. Try another model or mode.")
    calls = [note for note in turn.notes if isinstance(note, ModelCalled)]
    usual = "a JSON schema" if model.mode == "json" else "native tool calls"
    return (
        f"{model.name} answered in {sum(c.seconds for c in calls):.1f} s, with {calls[-1].adapted or usual}."
    )


def _model_names(model: Model) -> list[str]:
    """The models that the endpoint lists, if it lists any."""
    from mobility.llm.transport import fetch

    try:
        listed = parsed(fetch(model, "models", None, min(model.timeout, 10)).text)
        return sorted(redactor(model.endpoint, model.key)(str(each["id"])) for each in listed["data"])
    except (RefusalError, KeyError, TypeError):
        return []


def _offers(functions: Sequence[Function]) -> tuple[Offer, ...]:
    return tuple(function.offer() for function in functions)


def _fits(context: int, messages: Sequence[Message], functions: Sequence[Function], spare: int = 0) -> bool:
    return Request(tuple(messages), _offers(functions)).fits(PROMPT_SHARE * context - spare)


def _checked(
    calls: Sequence[Call], functions: Sequence[Function], last_word: str, repairs: list[str], cut_off: bool
) -> list[Choice | str]:
    """For each call, what it means or what is wrong with it."""
    results: list[Choice | str] = []
    for call in calls:
        try:
            choice = parse_call(call, functions, repairs, cut_off)
        except InvalidReplyError as error:
            results.append(str(error))
            continue
        repeated = any(isinstance(other, Choice) and other.name == choice.name for other in results)
        results.append(f"{choice.name} was called twice in one turn" if repeated else choice)
    if sum(isinstance(result, Choice) for result in results) > 1:
        early = f"{last_word} came before the results of the other calls"
        return [early if isinstance(v, Choice) and v.name == last_word else v for v in results]
    return results


def _accepted(results: Sequence[Choice | str], repairs: list[str]) -> tuple[Choice, ...]:
    """The good calls. The others' problems count as repairs, unless there is no good call."""
    problems = [result for result in results if isinstance(result, str)]
    if len(problems) == len(results):
        raise InvalidReplyError(problems[0] if problems else "the reply held no call")
    repairs += problems
    return tuple(result for result in results if isinstance(result, Choice))


def _sendable(call: Call, spare_id: str) -> Call:
    """A well-formed copy of a call, since servers refuse a history that holds a malformed one."""
    try:
        whole = len(call.arguments) <= 2 * LONGEST_ECHO and isinstance(json.loads(call.arguments), dict)
    except (ValueError, RecursionError):
        whole = False
    name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "unnamed"
    return replace(call, name=name, arguments=call.arguments if whole else "{}", id=call.id or spare_id)


def _sentence(problem: str) -> str:
    return f"{problem[0].upper() + problem[1:] if problem.startswith('the ') else problem}."
