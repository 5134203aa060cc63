"""Asking a model about a case, in steps that show in Explore: for text, a value or a ranking."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from mobility.core.arrays import Ints, Ranking
from mobility.core.errors import MobilityError, ModelError
from mobility.core.wording import one_line
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import filled
from mobility.llm import Model
from mobility.llm.conversation import ROOM_TO_ASK_AGAIN, Conversation, Turn
from mobility.llm.functions import Function
from mobility.methods.agents.case_text import DIARY_VISITS, CaseText
from mobility.methods.agents.forms import ANSWER, Form, answer_function, tool_function
from mobility.methods.agents.tool import Tool
from mobility.methods.work import work_of
from mobility.tracing.events import Decider, Event, Events, Evidence, Noted, Ranked, Shortlisted, ToolCalled
from mobility.tracing.forks import Action

T = TypeVar("T")
Prompt = str | Callable[[int], str]  # a function of the rows of history, if it should shrink to fit
ROWS = 40
ANSWER_LENGTH = 10
TURN_LIMIT = 10
LEADERS_SHOWN = 10
LONGEST_NOTE = 2000
_ABOUT = "You study where one person goes, in order to predict the place that they visit next."
_RANK = f"{_ABOUT} Reply by calling `answer` with the likeliest places first, and a one-sentence reason."
_USE_TOOLS = f"{_ABOUT} Call the tools that you need. Then call `answer` with the likeliest places first."
_REMEMBER = f"{_ABOUT} Describe their routine in three sentences, for later use."


class Asker:
    """Asks a model about one case. Each question is a step, which can be watched, forked and left out.

    Every question has a `name`, which is also the name of its instructions among the method's `prompts`. Its
    `prompt` is text, or a function that writes it from a number of `rows`, which is lowered until it fits the
    model's context. A question gets its default answer if there is no model, or no valid reply.

    Args:
        case, model: Those that the method was handed.
        words: Writes places and visits for prompts. By default, one whose handles last for the whole case.
        record: Takes each event, in place of the case's trace.
    """

    def __init__(
        self,
        case: Case,
        model: Model | None,
        *,
        words: CaseText | None = None,
        record: Callable[[Event], None] | None = None,
    ) -> None:
        self.case, self.model, self.words = case, model, words or CaseText(case)
        self._work = work_of(case)
        self._record = record or self._work.record

    def text(self, name: str, prompt: Prompt, *, rows: int = ROWS, instructions: str = "") -> str:
        """Ask for free text. The default is "".

        Args:
            name, prompt, rows: See `Asker`.
            instructions: In place of those among the method's `prompts`.
        """
        if not (conversation := self._conversation(name, instructions, _ABOUT)):
            return ""
        self._begin(conversation, prompt, rows)
        turn = self._noted(conversation.ask_for_text(self.words.handles))
        said = turn.choices[0].arguments["text"] if turn.choices else ""
        self._note(name, turn, self.words.read(one_line(said, LONGEST_NOTE)))
        return str(said)

    def value(
        self,
        name: str,
        prompt: Prompt,
        kind: type[T],
        *,
        rows: int = ROWS,
        instructions: str = "",
        offer: Iterable[str] = (),
        most: int = RANKING_LENGTH,
    ) -> T | None:
        """Ask for a value of some `kind`. The default is None.

        Args:
            kind: Whatever a tool's parameter can be, such as `bool` or `list[Category]`. Or a dataclass,
                NamedTuple or pydantic model with such fields, whose docstring the model is told.
            offer: Categories or regions to list for the model, beside the user's usual ones.
            most: The most items in a list.
            name, prompt, rows, instructions: As for `text`.
        """
        if not (conversation := self._conversation(name, instructions, _ABOUT)):
            return None
        form, offered = Form.of(kind), list(offer)

        def functions(text: str) -> list[Function]:
            return [form.function(self.words, text, offered, most)]

        turn = self._noted(conversation.ask(self._begin(conversation, prompt, rows, functions)))
        given = turn.choices[0].arguments if turn.choices else {}
        self._note(name, turn, form.sentence(given, self.words))
        return form.filled(given, turn.reason, most) if turn.choices else None

    def ranking(
        self,
        name: str,
        prompt: Prompt,
        *,
        rows: int = ROWS,
        instructions: str = "",
        among: Sequence[int] | None = None,
        least: int = 0,
        most: int = ANSWER_LENGTH,
        tools: Sequence[Tool] = (),
        only_stage: bool = False,
    ) -> Ranking:
        """Ask for a ranking of the places that the prompt mentions. It is a stage, and is scored on its own.

        The default is the case's latest ranking, or else the user's most visited places.

        Args:
            among: Only these places may be chosen. With `tools`, they are the first candidates.
            least, most: How many places to ask for.
            tools: Functions under `@tool`, which the model may call before it answers.
            only_stage: The method has no other stage, so this one is called Ranking.
            name, prompt, rows, instructions: As for `text`.
        """
        if tools:
            chat = self.chat(
                name, prompt, rows=rows, instructions=instructions, candidates=among, least=least, most=most
            )
            while calls := chat.next_calls(tools):
                for call in calls:
                    chat.run(call)
            return chat.ranking(only_stage)
        if not (conversation := self._conversation(name, instructions, _RANK)):
            return self._default_ranking()

        def functions(text: str) -> list[Function]:
            mentioned = self.words.mentioned(text)
            offered = mentioned if among is None else [place for place in among if place in mentioned]
            if not offered:
                raise MobilityError(
                    f"The prompt of {name!r} mentions no place to rank. Write each with `words.place`."
                )
            return [answer_function(self.words, offered, least, most)]

        turn = conversation.ask(self._begin(conversation, prompt, rows, functions))
        return self._ranked(name, turn, only_stage)

    def memory(self, name: str, kind: type[T] = str, *, instructions: str = "") -> T | None:  # type: ignore[assignment]
        """Have the model write about the user from their earlier visits, once for many of their cases.

        It reads their first 1, 2, 4, 8... visits, so it is asked anew only when their history has doubled.

        Args:
            name, kind, instructions: As for `value`. By default the memory is free text.
        """
        if self.model and name not in self.model.prompts.texts:
            instructions = instructions or _REMEMBER
        options: dict[str, Any] = {"rows": DIARY_VISITS, "instructions": instructions}
        if kind is str:
            return self.text(name, self.words.diary, **options)  # type: ignore[return-value]
        return self.value(name, self.words.diary, kind, **options)

    def call(self, tool: Tool, candidates: Iterable[int] | None = None, **arguments: Any) -> Ints:
        """Call a `tool` yourself, as a step. Returns the candidates that it leaves, in order.

        Args:
            candidates: By default, every place.
            arguments: The tool's own.
        """
        given = self._candidates(candidates)
        if tool.name in self._work.amendments.skipped:
            return given
        call = self._call(tool, given, arguments, by="rules", reason="")
        return given if call.candidates is None else np.array(call.candidates)

    def chat(
        self,
        name: str,
        prompt: Prompt,
        *,
        rows: int = ROWS,
        instructions: str = "",
        candidates: Iterable[int] | None = None,
        least: int = 0,
        most: int = ANSWER_LENGTH,
        spare: int = ROOM_TO_ASK_AGAIN,
    ) -> "Chat":
        """Begin a conversation in which the model calls tools, for a loop of your own.

        Args:
            candidates: What the first tool is handed. By default, every place.
            least, most: How many places its answer should have.
            spare: The tokens to leave free for the tools and their results.
            name, prompt, rows, instructions: As for `text`.
        """
        if conversation := self._conversation(name, instructions, _USE_TOOLS):
            self._begin(conversation, prompt, rows, spare=spare)
        return Chat(self, name, conversation, self._candidates(candidates), (least, most))

    def _conversation(self, name: str, instructions: str, usual: str) -> Conversation | None:
        """A new conversation for a question. None if there is no model, or the question is left out."""
        if not self.model or name in self._work.amendments.skipped:
            return None
        prompts = self.model.prompts
        chosen = dict(prompts.edits).get(name) or inspect.cleandoc(instructions) or prompts.texts.get(name)
        return Conversation(self.model, name, chosen or usual)

    def _begin(
        self,
        conversation: Conversation,
        prompt: Prompt,
        rows: int,
        functions: Callable[[str], Sequence[Function]] = lambda text: (),
        spare: int = ROOM_TO_ASK_AGAIN,
    ) -> Sequence[Function]:
        """Open a conversation with as many `rows` as fit. Returns the `functions` for that prompt."""
        known = len(self.words.handles)

        def draft(count: int) -> tuple[str, Sequence[Function]]:
            if conversation.is_new:  # a shorter draft takes back the handles of a longer one
                self.words.forget_after(known)
            text = prompt(count) if callable(prompt) else prompt
            return text, functions(text)

        return conversation.begin(draft, rows if callable(prompt) else 1, spare)

    def _noted(self, turn: Turn) -> Turn:
        """Record a turn's calls and repairs. Raises `ModelError` if the turn has lost the case."""
        # After an error nobody passes on what `record` took, so the calls go straight to the trace.
        record = self._work.record if turn.failure else self._record
        for note in turn.notes:
            record(note)
        if turn.failure:
            raise ModelError(turn.failure)
        return turn

    def _note(self, name: str, turn: Turn, text: tuple[str | int, ...]) -> None:
        if turn.choices:
            self._record(Noted(name, Evidence(text), by="model", reason=turn.reason))
        else:
            self._record(Noted(name, Evidence(("The model gave no valid answer.",))))

    def _ranked(self, stage: str, turn: Turn, only_stage: bool) -> Ranking:
        """Record the ranking in a turn as a stage, or the default one if the turn has none."""
        if self._noted(turn).choices:
            ranking = tuple(turn.choices[0].arguments["ranking"][:RANKING_LENGTH])
            step = Ranked(stage, ranking, by="model", reason=turn.reason, role="decision")
        else:
            instead = "the earlier ranking stands" if self._work.ranking else "these are the most visited"
            reason = f"The model gave no valid answer, so {instead}."
            step = Ranked(stage, self._default_ranking(), reason=reason, role="decision")
        self._record(Ranked.direct(step.ranking, by=step.by, reason=step.reason) if only_stage else step)
        self._work.ranking = step.ranking
        return step.ranking

    def _default_ranking(self) -> Ranking:
        return self._work.ranking or filled(np.zeros(0, np.int64), self.case)

    def _candidates(self, given: Iterable[int] | None) -> Ints:
        return self.case.history.all_places if given is None else np.array(list(given), np.int64)

    def _call(
        self, tool: Tool, candidates: Ints, arguments: dict[str, Any], *, by: Decider, reason: str
    ) -> ToolCalled:
        """Call a tool and record the step. In a fork, the user's arguments may replace these."""
        work, given = self._work, tuple(candidates.tolist())
        is_whole_city = not work.candidates and len(given) >= len(self.case.history.all_places)
        if given != work.candidates and not is_whole_city:
            # Without this step, the tool would be blamed for what it was never handed.
            self._record(Shortlisted(given, Evidence((f"The method hands these to {tool.name}.",))))
        if users := work.users_call():
            arguments, by, reason = users.arguments, "user", ""
        call = tool.step(self.case, candidates, arguments, by=by, reason=reason, sorts_by_support=True)
        self._record(call)
        work.candidates = call.candidates or given
        return call


class Chat:
    """A conversation in which a model calls tools and then ranks. `Asker.chat` begins one.

    Attributes:
        candidates: Those that the tools have left, in order.
        reason: What the model said with its latest calls.
        failed: Its latest turn brought no valid reply.
    """

    def __init__(
        self,
        asker: Asker,
        name: str,
        conversation: Conversation | None,
        candidates: Ints,
        lengths: tuple[int, int],
    ) -> None:
        self._asker, self._name, self._conversation = asker, name, conversation
        self.candidates, self.reason, self.failed = candidates, "", False
        self._tools: dict[str, Tool] = {}
        self.words = asker.words
        self.reported: list[ToolCalled] = []  # the calls whose results the model has been told
        self._turns, self._lengths = 0, lengths
        self._answer: Turn | None = None

    def next_calls(
        self,
        tools: Iterable[Tool],
        *,
        may_answer: bool = True,
        offer: Iterable[str] = (),
        reasons: bool = True,
    ) -> tuple[Action, ...]:
        """The calls that the model wants next. There are none once it has answered, failed or had ten turns.

        Args:
            tools: Those that it may call now.
            may_answer: It may give its ranking in place of a call.
            offer: Categories or regions to list for the model, beside the user's usual ones.
            reasons: Ask it why it makes each call.
        """
        asker, offered = self._asker, list(offer)
        self._turns += 1
        if not self._conversation or self._turns > TURN_LIMIT:
            return ()
        self._tools = {each.name: each for each in tools if each.name not in asker._work.amendments.skipped}
        functions = [
            tool_function(self.words, each, self.reported, offered, reasons) for each in self._tools.values()
        ]
        if may_answer and self._shown():
            functions.append(self._answer_function())
        if not functions:
            return ()
        turn = self._conversation.ask(functions, last_word=ANSWER)
        self.reason, self.failed = turn.reason, not turn.choices
        if turn.choices and turn.choices[0].name == ANSWER:
            self._answer = turn  # its calls are recorded with the ranking, which is the step that it decided
            return ()
        return tuple(Action(choice.name, choice.arguments) for choice in asker._noted(turn).choices)

    def run(self, call: Action) -> None:
        """Make a `call` that the model wants, as a step, and tell it the result."""
        tool = self._tools[call.tool]
        made = self._asker._call(tool, self.candidates, call.arguments, by="model", reason=self.reason)
        result = self.words.sentence(made.evidence.text)
        if made.candidates is not None:
            self.candidates = np.array(made.candidates)
            leaders = "; ".join(map(self.words.located, made.candidates[:LEADERS_SHOWN]))
            result += f"\n{len(made.candidates):,} candidates remain. The first: {leaders}"
        self.report(made, result)

    def report(self, call: ToolCalled, result: str) -> None:
        """Tell the model the `result` of a `call` that was made some other way."""
        self.reported.append(call)
        if self._conversation:
            self._conversation.report(call.tool, result)

    def tell(self, text: str) -> None:
        """Add some `text` to the conversation."""
        if self._conversation:
            self._conversation.tell(text)

    def ranking(self, only_stage: bool = False) -> Ranking:
        """The model's answer, which it is asked for now if it has not given one.

        Args:
            only_stage: As for `Asker.ranking`.
        """
        if not self._conversation or not self._shown():
            return self._asker._default_ranking()
        if not (turn := self._answer):
            self.tell(f"No more evidence can be gathered. Call `{ANSWER}` now.")
            turn = self._conversation.ask([self._answer_function()])
        self._answer = None
        return self._asker._ranked(self._name, turn, only_stage)

    def _answer_function(self) -> Function:
        return answer_function(self.words, self._shown(), *self._lengths)

    def _shown(self) -> list[int]:
        return self.words.mentioned(self._conversation.told if self._conversation else "")


def ask_for_ranking(
    model: Model,
    purpose: str,
    case: Case,
    write: Callable[[CaseText, int], str],
    rows: int,
    most: int = ANSWER_LENGTH,
) -> Events:
    """The events of `Asker.ranking`, to be returned or yielded. The last of them has the `ranking`.

    Args:
        model, case: Those that the method was handed.
        purpose: The name of the stage, and of its instructions among the method's `prompts`.
        write: Writes the prompt from a `CaseText` and a number of rows of history.
        rows: The most rows. It is lowered until the prompt fits the model's context.
        most: How many places to ask for.
    """
    events: list[Event] = []
    ask = Asker(case, model, record=events.append)
    ranking = ask.ranking(purpose, lambda count: write(ask.words, count), rows=rows, most=most)
    yield from events or [Ranked(purpose, ranking, evidence=Evidence(("This stage is left out.",)))]
