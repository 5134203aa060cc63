"""The tools, places and numbers that a model's reasons cite, each with its evidence or the lack of it.

A false accusation is worse than a miss, so whatever is in doubt is left unmarked.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mobility.tracing.events import Decided, ModelCalled, ToolCalled
from mobility.tracing.grounding.numbers import HANDLE, Numbers
from mobility.tracing.grounding.sent import Line, Sent
from mobility.tracing.trace import Trace

LINES_OF_A_RESULT = 3
# A word that is written like code, such as stay_move or findPotential.
_CODE = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+|[a-z]{3,}[A-Z][A-Za-z]+")
_WORD = re.compile(r"(?<![\w@#])[A-Za-z]\w*")
_A_TOOL = re.compile(r"`?(?: tool\b|\(\))")
# The words after, or before, a tool's name that credit it with a finding.
_REPORTS = re.compile(
    r"(?:`|\(\))*(?: tool)?(?: (?:results?|output|data|also|\w+ly))? (?:show|say|said|give|gave|report"
    r"|indicat|suggest|confirm|return|found|find|reveal|estimat|put|point|favou?r|support|predict|rank|list)"
)
_ATTRIBUTED = re.compile(r"\b(?:according to|per|based on) (?:the )?`?$", re.IGNORECASE)
# Words which show that a clause denies, supposes or plans a call, and so claims no finding.
_UNREAL = r"no|not|never|without|if|\w+n['’]t|cannot|will|would|could|should|might|need\w*|skip\w*|call\w*"
_SUPPOSED = re.compile(
    rf"\b(?:{_UNREAL}|un\w+|\w+['’]ll|let|lack\w*|instead|absent|missing)\b", re.IGNORECASE
)
_CLAUSE_END = re.compile(r"[;.!?](?: |$)")


class Excerpt(NamedTuple):
    """A line that was sent, and the part of it that bears on a claim."""

    line: Line
    start: int
    end: int


@dataclass(frozen=True)
class Claim:
    """One tool, place or number that a reason cites, and whether the model had been sent it."""

    kind: Literal["tool", "place", "number"]
    start: int  # in the reason
    end: int
    supported: bool
    finding: str
    evidence: tuple[Excerpt, ...] = ()


@dataclass(frozen=True)
class CheckedReason:
    """A model's reason, with its claims."""

    text: str
    claims: tuple[Claim, ...]  # in the order of the text

    @property
    def unsupported(self) -> tuple[Claim, ...]:
        return tuple(claim for claim in self.claims if not claim.supported)

    def words(self, claim: Claim) -> str:
        return self.text[claim.start : claim.end]


def checked_reasons(trace: Trace) -> dict[int, CheckedReason]:
    """Each reason that a model gave, by its event's position. The steps of one turn share one object."""
    checked: dict[int, CheckedReason] = {}
    calls: list[ModelCalled] = []
    ran: set[str] = set()
    heard: frozenset[str] = frozenset()  # the tools that had run when the model was last asked
    turn: dict[str, CheckedReason] = {}
    for position, event in enumerate(trace.events):
        if isinstance(event, ModelCalled):
            calls.append(event)
            heard, turn = frozenset(ran), {}
        elif isinstance(event, Decided):
            if event.by == "model" and (reason := event.reason) and calls:
                if reason not in turn:
                    sent = Sent.in_calls([call for call in calls if call.purpose == calls[-1].purpose])
                    turn[reason] = check(reason, sent, heard, planning=isinstance(event, ToolCalled))
                checked[position] = turn[reason]
            if isinstance(event, ToolCalled):
                ran.add(event.tool)
    return checked


def check(reason: str, sent: Sent, heard: frozenset[str], planning: bool = False) -> CheckedReason:
    """Check a reason's claims. One that is `planning` calls may name the tools that it is to call."""
    claims = (*_tools(reason, sent, heard, planning), *_places(reason, sent), *_numbers(reason, sent))
    return CheckedReason(reason, tuple(sorted(claims, key=lambda claim: claim.start)))


def _tools(reason: str, sent: Sent, heard: frozenset[str], planning: bool) -> Iterator[Claim]:
    """The tools that a reason names. One is supported if the model had `heard` its result."""
    ran = {_plain(name): name for name in heard}
    offered = {_plain(name): name for name in sent.offered}
    for found in _WORD.finditer(reason):
        name, before, after = _plain(found[0]), reason[: found.start()], reason[found.end() :]
        known = name in ran or name in offered
        # A tool may have an everyday word for its name.
        if not _CODE.fullmatch(found[0]) and not (known and (_A_TOOL.match(after) or before.endswith("`"))):
            continue
        if name in ran:
            result = [line for line in sent.lines if line.source == ran[name]][:LINES_OF_A_RESULT]
            excerpts = tuple(Excerpt(line, 0, 0) for line in result)
            yield Claim("tool", *found.span(), True, "It had this tool's result", excerpts)
            continue
        earlier, later = _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]
        reports = _REPORTS.match(after) or _ATTRIBUTED.search(before)
        if _SUPPOSED.search(earlier.rpartition(",")[2] if reports else f"{earlier} {later}"):
            continue
        if known:
            # A prompt may itself speak of a tool's findings.
            told = (line.text for line in sent.lines if line.is_about_the_case)
            if not planning and not any(offered[name] in text for text in told):
                yield Claim("tool", *found.span(), False, "This tool had not been called")
        elif (reports or _A_TOOL.match(after)) and not any(name in _plain(line.text) for line in sent.lines):
            yield Claim("tool", *found.span(), False, "No such tool was on offer")


def _places(reason: str, sent: Sent) -> Iterator[Claim]:
    for found in HANDLE.finditer(reason):
        pattern = re.compile(rf"\b{found[0]}\b")
        shown = [Excerpt(line, *at.span()) for line in sent.lines if (at := pattern.search(line.text))]
        if shown:
            own_row = next((each for each in shown if each.start == 0), shown[0])
            yield Claim("place", *found.span(), True, "Shown", (own_row,))
        elif reason[found.end() :] != "…":
            yield Claim("place", *found.span(), False, "No such place had been shown")


def _numbers(reason: str, sent: Sent) -> Iterator[Claim]:
    if not re.search(r"(?<![P\d])\d", reason):  # it has no number, but for those in handles
        return
    numbers = Numbers(sent, reason)
    for each in numbers.claimed:
        if derivation := numbers.derivation(each):
            excerpts = tuple(Excerpt(line, found.start, found.end) for found, line in derivation.figures)
            yield Claim(
                kind="number",
                start=each.start,
                end=each.end,
                supported=True,
                finding=derivation.how,
                evidence=excerpts,
            )
        elif not numbers.is_beyond_checking(each):
            finding = "It is not among the numbers sent, nor a rounding, share, sum or difference of them"
            yield Claim("number", each.start, each.end, False, finding)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold().replace("our", "or")  # behaviour is behavior
