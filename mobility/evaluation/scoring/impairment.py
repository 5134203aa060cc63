"""Cases that failed, fell back to the rules or had a prompt cut. With many, no figure is the method's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from mobility.core.arrays import Bools
from mobility.core.table import Column
from mobility.core.wording import one_line
from mobility.llm import TRUNCATED
from mobility.tracing.events import BadReply, Failed, ModelCalled
from mobility.tracing.trace import Trace

MOST_IMPAIRED = 0.1  # past this share of cases, no run is said to lead another
HEADER = "Failed, fell back or cut"
# The same test as `impaired`, for a run's file. A user with no history is no method's fault.
SQL = "(failed AND verdict != 'no_history' OR fell_back OR truncated_calls)"
_VERBS = {"failed": "failed", "fell_back": "fell back to the rules", "prompt_cut": "had a prompt cut"}
_LONGEST_QUOTE = 120


def column(of: str = "") -> Column:
    """A table's column of impaired shares, perhaps `of` one run among two."""
    return Column(f"{of}: {HEADER.lower()}" if of else HEADER, shown="unless empty")


def impaired_by_kind(cases: pd.DataFrame) -> dict[str, Bools]:
    return {
        "failed": (cases["failed"] & (cases["verdict"] != "no_history")).to_numpy(),
        "fell_back": (cases["fell_back"] > 0).to_numpy(),
        "prompt_cut": (cases["truncated_calls"] > 0).to_numpy(),
    }


def impaired(cases: pd.DataFrame) -> Bools:
    failed, fell_back, prompt_cut = impaired_by_kind(cases).values()
    return failed | fell_back | prompt_cut


def impaired_share(cases: pd.DataFrame) -> float | None:
    return float(impaired(cases).mean()) if len(cases) else None


@dataclass(frozen=True)
class Impairment:
    """Counts of cases. One case can be of several kinds, and counts once in `share`."""

    cases: int
    share: float
    failed: int
    fell_back: int
    prompt_cut: int
    cause: str  # of the commonest kind, with its remedy

    @property
    def sentence(self) -> str:
        counts = {"failed": self.failed, "fell_back": self.fell_back, "prompt_cut": self.prompt_cut}
        kinds = ", ".join(f"{count:,} {_VERBS[kind]}" for kind, count in counts.items() if count)
        return f"Of {self.cases:,} cases, {kinds} ({self.share:.1%}). {self.cause}" if kinds else ""


def cause_of(kind: str, traces: Iterable[Trace]) -> str:
    """The commonest reason that these traces give for one kind of impairment, and what to do about it."""
    if kind == "prompt_cut":
        return TRUNCATED
    reasons = map(_why_failed if kind == "failed" else _why_fell_back, traces)
    return Counter(reasons).most_common(1)[0][0]


def _why_failed(trace: Trace) -> str:
    failure = trace.first(Failed) or Failed("The answer named no known place.", by_model=False)
    if failure.transient:
        remedy = "Once that is fixed, evaluating again asks only those cases."
    elif trace.model and failure.by_model:
        remedy = "Try another model or endpoint."
    else:
        remedy = "Answer those cases, or evaluate on a list of cases that leaves them out."
    return f"{failure.reason.rstrip('.')}. {remedy}"


def _why_fell_back(trace: Trace) -> str:
    bad_reply = next(each for each in trace.all(BadReply) if each.how == "fell_back")
    call = trace.events[trace.events.index(bad_reply) - 1]
    if not isinstance(call, ModelCalled):
        return f"{bad_reply.problem} Raise the context setting."
    said = one_line(call.reply, _LONGEST_QUOTE)
    return f"{bad_reply.problem} The model said “{said}”. Try a more capable model."
