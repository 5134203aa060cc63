"""The ways to fork a trace at one of its steps, and how to make the same change in every case."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.wording import first_few, one_line
from mobility.evaluation.trials import Revision
from mobility.explain.scene import Scene
from mobility.llm import Model
from mobility.llm.chats import message_of, messages_of, text_of
from mobility.llm.messages import Reply, parsed
from mobility.methods.agents.tool import Tool
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.tracing.events import FAST_PATH, Gated, ModelCalled, Noted, Preferences, Ranked, ToolCalled
from mobility.tracing.forks import SKIP, Action, Change, Fork, NewReply
from mobility.tracing.steps import Step, steps_of
from mobility.tracing.trace import Trace

_LONGEST_CHANGE = 90
_SENTENCE_END = re.compile(r"(?<=[.?!:\n])")


@dataclass(frozen=True)
class Branch:
    """A fork that is ready to run.

    Attributes:
        fork: The earlier steps to replay, and the change at this one. None to run from the start.
        revision: What is changed about the method itself, from this step on.
        everywhere: The same change for every case. It is empty if it makes sense only in this one.
    """

    fork: Fork | None
    revision: Revision = Revision()  # noqa: RUF009 - it is frozen
    everywhere: Revision = Revision()  # noqa: RUF009

    def context(self, original: RunContext, model: Model | None) -> RunContext:
        return replace(
            original, config=self.revision.of(replace(original.config, model=model)), fork=self.fork
        )


class ForkPoint:
    """One step of a finished trace, and each way to fork it."""

    def __init__(self, config: MethodConfig, trace: Trace, position: int) -> None:
        self._method, self._trace, self._steps = config.method, trace, steps_of(trace)
        self.step, self._earlier = self._steps[position], self._steps[:position]
        self._asked = self._step_with_reply(self.step)
        self.calls = [note for note in self._asked.notes if isinstance(note, ModelCalled)]
        self._uses_own_client = any(call.own_client for call in self.calls)

    def again(self) -> Branch:
        """Take this step again, under whichever rules or model the fork is run with."""
        return Branch(self._from(self.step))

    def skipping(self) -> Branch | None:
        """Leave this step out, if that can be done."""
        match event := self.step.event:
            case ToolCalled(tool=name) | Noted(name=name):
                by_name = isinstance(event, ToolCalled) or not self._uses_own_client
            case Ranked(stage=name) if event.role not in ("cut", "answer"):
                # A stage of the user's own code can only be ignored, which works for the last of several.
                rankings = [step for step in self._steps if isinstance(step.event, Ranked)]
                is_ours = any(not call.own_client for call in self.calls)
                by_name = is_ours or (len(rankings) > 1 and rankings[-1] is self.step)
            case Gated():
                name, by_name = FAST_PATH, False
            case _:
                return None
        if name in self._method.parts:
            revision = Revision(without=(name,))
        elif by_name and not self._method.can_fork:
            revision = Revision(parameters={f"{name}.{SKIP}": True})
        else:
            return None
        # A question's earlier turns, in which the model called tools, are left out with it.
        first = next(step for step in self._steps if step.title == self.step.title or name in _purposes(step))
        return Branch(self._from(self.step if self._method.can_fork else first), revision, revision)

    def tools(self) -> list[Tool]:
        """The tools that could be called here, as far as the method declares them."""
        event = self.step.event
        if not self._method.can_fork:
            called = event.tool if isinstance(event, ToolCalled) else None
            return [tool for tool in self._method.tools if tool.name == called]
        if not isinstance(event, ToolCalled) and not (isinstance(event, Ranked) and event.role == "score"):
            return []
        # A tool that narrows the candidates runs once. One that only weighs them can be called again.
        calls = (step.event for step in self._earlier if isinstance(step.event, ToolCalled))
        used = {call.tool for call in calls if call.role != "evidence"}
        return [tool for tool in self._method.tools if tool.name not in used]

    def choosing(self, change: Action | Preferences) -> Branch:
        """Make this call, or take these preferences, in place of the step's own."""
        everywhere = Revision(parameters=self._for_every_case(change))
        if self._method.can_fork:
            return Branch(self._from(self.step, change), everywhere=everywhere)
        if isinstance(change, Action) and self._uses_own_client:
            return Branch(self._from(self._asked, self._reply_with(change)), everywhere=everywhere)
        with_its_reply = self._trace.events[: self.step.start + len(self.step.notes)]
        return Branch(Fork(with_its_reply, change), everywhere=everywhere)

    def replying(self, text: str) -> Branch:
        """Take this as the model's reply."""
        return Branch(self._from(self._asked, NewReply(text)))

    def prompts(self) -> dict[str, str]:
        """The texts of this step's request that can be reworded, by what to call each."""
        messages = messages_of(json.loads(self.calls[0].prompt))
        texts = {}
        for title, roles in (("Instructions", ("system", "developer")), ("Prompt", ("user",))):
            if found := [text_of(each.get("content")) for each in messages if each.get("role") in roles]:
                texts[title] = found[0]
        return texts

    def rewording(self, edited: dict[str, str]) -> Branch:
        """Ask with these texts in place of `prompts`. Later prompts change in the same way."""
        changes: dict[str, str] = {}
        for title, old in self.prompts().items():
            changes |= replacements(old, edited[title])
        if not changes:
            raise MobilityError("The prompt is as it was. Change it first.")
        return Branch(self._from(self._asked), Revision(reword=changes), Revision(reword=changes))

    def _step_with_reply(self, step: Step) -> Step:
        """The step that holds the reply behind a tool call. A reply with several calls is in the first."""
        if not isinstance(step.event, ToolCalled) or step.by == "rules":
            return step
        return next((each for each in self._steps[self._steps.index(step) :: -1] if each.notes), step)

    def _from(self, step: Step, change: Change = None) -> Fork:
        """A fork that replays everything before a step."""
        if not self._method.can_fork and step.by == "model":  # it is replayed by its replies, not its steps
            step = self._step_with_reply(step)
        return Fork(self._trace.events[: step.start], change)

    def _reply_with(self, action: Action) -> NewReply:
        """The reply that led to this step, with this call in place of the step's."""
        message, was = message_of(self.calls[-1].reply), self.step.event
        assert isinstance(was, ToolCalled)
        arguments = json.dumps(action.arguments, ensure_ascii=False)
        calls = tuple(
            replace(call, arguments=arguments)
            if (call.name, parsed(call.arguments)) == (was.tool, was.arguments)
            else call
            for call in message.calls
        )
        return NewReply(Reply(replace(message, calls=calls)).raw)

    def _for_every_case(self, change: Action | Preferences) -> dict[str, Any]:
        """The arguments that differ, as parameters. A list of names says what it adds and removes."""
        name, old, new = _before_and_after(self.step, change)
        was = self.step.event
        if isinstance(change, Action) and not (isinstance(was, ToolCalled) and was.tool == name):
            return {}
        parameters: dict[str, Any] = {}
        for key, value in new.items():
            before = old.get(key)
            if isinstance(was, ToolCalled) and was.kinds.get(key) == "place":
                continue  # a place means nothing in another case
            if isinstance(before, list | tuple) and all(
                isinstance(it, str) for it in (*before, *(value or ()))
            ):
                if edits := _list_edits(before, value):
                    parameters[f"{name}.{key}"] = [sign + each for sign, each in edits]
            elif value is not None and value != before:
                parameters[f"{name}.{key}"] = value
        return parameters


def _purposes(step: Step) -> set[str]:
    """The names of the questions that were put to the model at this step."""
    return {note.purpose for note in step.notes if isinstance(note, ModelCalled)}


def setting(name: str, value: Any) -> Branch:
    """Run from the start, with another value for a parameter or a setting."""
    return Branch(None, Revision(parameters={name: value}), Revision(parameters={name: value}))


def replacements(old: str, new: str) -> dict[str, str]:
    """The sentences to replace so that `old` becomes `new`. Other cases' prompts may have them too."""
    before, after = (_SENTENCE_END.split(text) for text in (old, new))
    changes = {}
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            continue
        was, becomes = "".join(before[start:end]), "".join(after[new_start:new_end])
        if not was.strip():  # an insertion hangs on the sentence beside it
            left, right = (before[start - 1], "") if start else ("", "".join(before[end : end + 1]))
            was, becomes = left + was + right, left + becomes + right
        changes[was] = becomes
    result = old
    for was, becomes in changes.items():
        result = result.replace(was, becomes)
    return changes if result == new else {old: new}


def change_in_words(scene: Scene, step: Step, change: Action | Preferences) -> str:
    """What sets a fork apart from the step that it replaces, such as "filterByCategories (+Gym)"."""
    name, old, new = _before_and_after(step, change)
    differences = []
    for key, value in new.items():
        if isinstance(value, list | tuple) or isinstance(old.get(key), list | tuple):
            for sign, item in _list_edits(old.get(key), value):
                words = scene.name(item) if isinstance(item, int) and item in scene.places else item
                differences.append(f"{sign.replace('-', '−')}{words}")
        elif value != old.get(key):
            differences.append(f"{key}={'default' if value is None else value}")
    return f"{name} ({one_line(first_few(differences), _LONGEST_CHANGE)})" if differences else name


def _before_and_after(step: Step, change: Action | Preferences) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """What a change is called, the step's own arguments, and the new ones, with None for a default."""
    was = step.event
    if isinstance(change, Preferences):
        old = asdict(was) if isinstance(was, Preferences) else {}
        return "preferences", old, {"categories": change.categories, "regions": change.regions}
    old = was.arguments if isinstance(was, ToolCalled) and was.tool == change.tool else {}
    return change.tool, old, dict.fromkeys(old) | change.arguments


def _list_edits(old: Sequence[Any] | None, new: Sequence[Any] | None) -> list[tuple[str, Any]]:
    """Each item that was added to a list, with "+", and then each that was removed, with "-"."""
    old, new = old or (), new or ()
    return [("+", item) for item in new if item not in old] + [("-", item) for item in old if item not in new]
