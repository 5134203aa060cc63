"""A run is a stream of these events. The live view, the store, verdicts and exports all read the same stream.

A place is its number in the dataset. Events are stored, so a field may be added only with a default.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from mobility.core.arrays import Ranking

# Words with places left as numbers, so that people get names and a model gets short handles.
Sentence = tuple[str | int, ...]
Decider = Literal["rules", "model", "user"]
# What a tool does: find candidates, remove some, reorder them, only report, end the loop, or weigh them.
ToolRole = Literal["retrieve", "filter", "sort", "inspect", "finish", "evidence"]
# What a stage does: keep the first few, score, let the controller decide, adjust that, or answer at once.
StageRole = Literal["cut", "score", "decision", "adjustment", "answer"]

FAST_PATH = "fast-path"  # what an ablation calls the step that `Gated` records
EVIDENCE_KINDS = {
    "habit": "Habit at this hour",
    "recency": "Frequency and recency",
    "moves": "Transitions",
    "stay": "Staying put",
    "distance": "Distance",
    "taste": "Kind of place",
    "crowd": "Popularity",
}


def say(sentence: Sentence, name_of: Callable[[int], str]) -> str:
    """A sentence as text, with each place named."""
    return "".join(part if isinstance(part, str) else name_of(part) for part in sentence)


@dataclass(frozen=True, slots=True)
class Bars:
    """A small bar chart of evidence. A label is text or a place."""

    title: str
    labels: tuple[str | int, ...]
    values: tuple[float, ...]
    mark: float | None = None  # a value to compare the bars with
    mark_label: str = ""


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a step found, for people to read."""

    text: Sentence
    charts: tuple[Bars, ...] = ()


@dataclass(frozen=True, slots=True)
class Tail:
    """What a stored run keeps of a long list of places, beyond the first ones that the event holds."""

    length: int  # of the whole list
    ranks: tuple[tuple[int, int], ...]  # of the truth and the answer's places: from 1, or 0 if it is absent


@dataclass(frozen=True, slots=True)
class Started:
    """Who is asked about, and the range of history that the method may read."""

    method: str
    model: str | None
    user: str
    time: int
    history_start: int
    history_end: int
    statistics_end: int
    user_visits: int
    places: int
    asked_at: int | None = None  # the time that the method was given, if the target time was hidden
    training_end: int | None = None  # None in a trace that was stored before this was kept
    session_only: bool = False  # after `training_end`, it saw only the case's own session
    type: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class ModelCalled:
    """One request to a model. Unreported token counts are None, not zero."""

    purpose: str
    prompt: str
    reply: str
    reasoning: str
    prompt_tokens: int | None
    completion_tokens: int | None
    seconds: float
    cached: bool = False
    truncated: bool = False  # the server counted far fewer tokens than were sent
    adapted: str = ""  # how the client changed its way of asking to suit the server, if it did
    cached_prompt_tokens: int = 0  # those of the prompt that the provider says it had cached
    handles: Ranking = ()  # the places that the prompt calls P1, P2 and so on
    cache_write_tokens: int = 0  # those of the prompt that the provider says it wrote to its cache
    model: str = ""  # the one that the request named
    served: str = ""  # the one that the reply named
    provider: str = ""
    fingerprint: str = ""  # of the server's configuration, as it gives it
    own_client: bool = False  # the method's own client made the request
    reworded: bool = False  # the option `reword` changed the prompt
    type: Literal["model_called"] = "model_called"


@dataclass(frozen=True, slots=True)
class BadReply:
    """A model's reply was wrong, and was repaired, asked for again, or replaced by the rules."""

    how: Literal["repaired", "asked_again", "fell_back"]
    problem: str
    type: Literal["mended"] = "mended"


@dataclass(frozen=True, slots=True)
class Preferences:
    """A summary of a user's long-term tastes, strongest first."""

    categories: tuple[str, ...]
    regions: tuple[str, ...]
    times: tuple[str, ...]
    by: Decider = "rules"
    reason: str = ""
    type: Literal["preferences"] = "preferences"


@dataclass(frozen=True, slots=True)
class Noted:
    """A step that finds something out, and leaves the candidates as they are.

    Args:
        name: A short name, which is the same in every case.
        evidence, reason: What was found, and why, for people to read.
        by: Who found it, such as "rules" or "model".
    """

    name: str
    evidence: Evidence = field(default=Evidence(()))
    by: Decider = "rules"
    reason: str = ""
    type: Literal["noted"] = "noted"


@dataclass(frozen=True, slots=True)
class Scored:
    """A ranker's view of a case: every candidate that it retrieved, best first."""

    places: Ranking
    probabilities: tuple[float, ...]  # empty if unknown. What they leave of 1 is "none of these"
    # For each kind of evidence, what it adds to the score of each of the leading candidates.
    parts: dict[str, tuple[float, ...]]
    new_places: Ranking  # the best 10 that the user has never visited
    fitted: bool  # False where built-in weights stood in for a fit
    tail: Tail | None = None
    type: Literal["scored"] = "scored"

    @property
    def chances(self) -> dict[int, float]:
        """Each place's probability."""
        return dict(zip(self.places, self.probabilities, strict=False))


@dataclass(frozen=True, slots=True)
class Gated:
    """A fast path: either the case is settled here, or it goes to the loop."""

    fired: bool
    evidence: Evidence
    type: Literal["gated"] = "gated"


@dataclass(frozen=True, slots=True)
class Shortlisted:
    """The candidates, where they are chosen without a tool.

    Args:
        candidates: Place numbers.
        evidence: Why these, for people to read.
        tail: Set when a run stores a long list. Leave it out.
    """

    candidates: Ranking
    evidence: Evidence = field(default=Evidence(()))
    tail: Tail | None = None
    type: Literal["shortlisted"] = "shortlisted"


@dataclass(frozen=True, slots=True)
class ToolCalled:
    """One call of a tool, with what it found and the candidates that it left."""

    tool: str
    arguments: dict[str, Any]
    candidates_before: int
    candidates_after: int
    candidates: Ranking | None  # in order, after the call; None if the call left them as they were
    evidence: Evidence
    by: Decider = "rules"
    reason: str = ""
    role: ToolRole = "filter"
    # For each argument that lists places, regions or categories: which of the three.
    kinds: dict[str, str] = field(default_factory=dict)
    scores: tuple[float, ...] = ()  # of the leading candidates, where the call weighed them
    tail: Tail | None = None
    type: Literal["tool_called"] = "tool_called"

    def named(self, kind: str) -> list[Any]:
        """The places, regions or categories among the arguments."""
        names = (name for name, its_kind in self.kinds.items() if its_kind == kind)
        return [value for name in names for value in self.arguments.get(name, ())]


@dataclass(frozen=True, slots=True)
class Stopped:
    """Why an agent's loop ended."""

    rule: Literal["finished", "few_candidates", "call_limit"]
    type: Literal["stopped"] = "stopped"


@dataclass(frozen=True, slots=True)
class Ranked:
    """The order of the candidates after one of a method's stages. Every stage is scored on its own.

    Args:
        stage: A short name, which is the same in every case.
        ranking: Place numbers, best first.
        scores: One for each place, if there are any.
        evidence, reason: What the order rests on, for people to read.
        by: Who decided, such as "rules" or "model".
        role: What the stage does in the method. By default it scores.
        title: What pages call the stage. By default, its name.
        tail: Set when a run stores a long ranking. Leave it out.
    """

    stage: str
    ranking: Ranking
    scores: tuple[float, ...] = ()
    evidence: Evidence = field(default=Evidence(()))
    by: Decider = "rules"
    reason: str = ""
    role: StageRole = "score"
    title: str = ""
    tail: Tail | None = None
    type: Literal["ranked"] = "ranked"

    def __post_init__(self) -> None:
        if not self.title:
            object.__setattr__(self, "title", self.stage[:1].upper() + self.stage[1:])

    @classmethod
    def direct(cls, ranking: Ranking, scores: tuple[float, ...] = (), **fields: Any) -> "Ranked":
        """The one stage of a method that answers at once, with its `ranking`, `scores` and other `fields`."""
        return cls("direct", ranking, scores, role="answer", title="Ranking", **fields)


@dataclass(frozen=True, slots=True)
class Answered:
    """The answer, best first. It ends the case.

    Args:
        ranking: Place numbers.
        probabilities: One for each place, if the method has them.
        new_places: The best 10 that the user has never visited, if the method offers them.
        outside_files: The names of the data files that a user's method had read. Leave it out.
    """

    ranking: Ranking
    probabilities: tuple[float, ...] | None = None
    new_places: Ranking | None = None
    outside_files: tuple[str, ...] = ()
    type: Literal["answered"] = "answered"


@dataclass(frozen=True, slots=True)
class Failed:
    """The case has no answer. If the cause is `transient`, resuming the run asks it again."""

    reason: str
    transient: bool = False
    by_model: bool = True  # False where the method itself gave up. Ignored in a trace with no model
    type: Literal["failed"] = "failed"


Event = (
    Started
    | ModelCalled
    | BadReply
    | Preferences
    | Noted
    | Scored
    | Gated
    | Shortlisted
    | ToolCalled
    | Stopped
    | Ranked
    | Answered
    | Failed
)
Events = Iterator[Event]
Decided = Noted | Preferences | ToolCalled | Ranked  # the events that say `by` whom, and for what `reason`
