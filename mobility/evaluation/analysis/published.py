"""Figures that others have published. None was measured here.

A figure is quoted beside a run only if the cases, the history and the knowledge of the target time all agree.
The tables at the end are on cases that we cannot make, and are shown apart from any run.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from mobility.core.table import Column, Table
from mobility.evaluation.protocols import is_getnext
from mobility.evaluation.runs.record import Record

QUOTED = "quoted"


@dataclass(frozen=True)
class Quoted:
    """A paper's Acc@1 on GETNext's split of New York, with the task that it is for."""

    method: str
    acc_at_1: float
    source: str
    protocol: str
    history: str
    hide_time: bool = False
    remark: str = ""

    @property
    def label(self) -> str:
        return f"{self.method} ({QUOTED})"

    @property
    def sentence(self) -> str:
        return f"{self.method} is quoted from {self.source}, and was not measured here. {self.remark}".strip()


_NEW_YORK = (
    Quoted("LLM4POI", 0.337, "Li et al., SIGIR 2024", "llm4poi", "session"),
    Quoted(
        "GenUP",
        0.258,
        "the answers that Wongso, Xue and Salim released",
        "llm4poi",
        "session",
        remark="They cover 1,429 of the 1,447 cases, and rest on a profile of the user and the session.",
    ),
    Quoted(
        "GNPR-SID",
        0.362,
        "Tool4POI's Table 1",
        "llm4poi",
        "all",
        remark="A later copy of its prompts has these cases, but its first release has 876 others.",
    ),
    Quoted(
        "STHGCN",
        0.273,
        "Yan et al., SIGIR 2023",
        "sthgcn",
        "session",
        hide_time=True,
        remark="Its repository gives 0.263, and we could not check what history its cases saw.",
    ),
)
_ALL_CASES = {"llm4poi": (1447,), "sthgcn": (1347, 1348)}  # the second is with a rebuilt training file


def quoted_for(records: Iterable[Record]) -> list[Quoted]:
    """The published figures that are on the very cases and history of any of these runs."""
    tasks = {
        (record.protocol, record.history, record.hide_time)
        for record in records
        if is_getnext(record.filters)
        and record.size in _ALL_CASES.get(record.protocol, ())
        and not record.frozen
    }
    return [it for it in _NEW_YORK if (it.protocol, it.history, it.hide_time) in tasks]


def _quoted_row(it: Quoted) -> tuple[str | float, ...]:
    time = "hidden" if it.hide_time else "given"
    return it.label, it.acc_at_1, it.protocol, it.history, time, f"{it.source}. {it.remark}".strip()


GETNEXT_SPLIT = Table(
    ("Method", "Acc@1", "Protocol", "History", "Target time", "Source"), map(_quoted_row, _NEW_YORK)
)

_WITHDRAWN = "Withdrawn by its authors"
_OTHER_CASES = "Not comparable: other cases"
_OTHER_USERS = "Not comparable: other users"
_PRIVATE = "Not comparable: private data"
_DATASET = Column("Dataset", names_the_row=True)
_TOOL_CALLS, _SECONDS = Column("Tool calls", ".2f"), Column("Seconds a case", ".2f")
_TOOL4POI, _AGENTMOB = "Tool4POI, Table 1", "AgentMob, Table 2"

CHECK_INS = Table(
    ("Method", _DATASET, "Acc@1", "Acc@5", "Acc@10", "MRR", "Status", "Source"),
    [
        ("Tool4POI, Qwen2.5-14B", "NYC", 0.3164, 0.6346, 0.7623, 0.4463, _WITHDRAWN, _TOOL4POI),
        ("Tool4POI, Qwen2.5-14B", "TKY", 0.2479, 0.5203, 0.6363, 0.3626, _WITHDRAWN, _TOOL4POI),
        ("Tool4POI, Qwen2.5-14B", "CA", 0.2289, 0.6118, 0.7359, 0.3852, _WITHDRAWN, _TOOL4POI),
        ("GNPR-SID", "NYC", 0.3618, 0.4281, 0.4600, 0.3909, _OTHER_CASES, _TOOL4POI),
        ("GNPR-SID", "TKY", 0.3062, 0.3852, 0.4517, 0.3305, _OTHER_CASES, _TOOL4POI),
        ("GNPR-SID", "CA", 0.2403, 0.3142, 0.3484, 0.2664, _OTHER_CASES, _TOOL4POI),
        ("ROTAN", "NYC", 0.3106, 0.5281, 0.6131, 0.4104, _OTHER_CASES, _TOOL4POI),
        ("ROTAN", "TKY", 0.2458, 0.4626, 0.5392, 0.3475, _OTHER_CASES, _TOOL4POI),
        ("ROTAN", "CA", 0.2199, 0.3718, 0.4334, 0.2931, _OTHER_CASES, _TOOL4POI),
    ],
)
AREAS = Table(
    ("Method", _DATASET, "Acc@1", "MRR@5", Column("Distance (km)", ".2f"), "Status", "Source"),
    [
        ("AgentMob, GPT-5.4", "BW", 0.7142, 0.7884, 2.20, _PRIVATE, _AGENTMOB),
        ("AgentMob, GPT-5.4", "YJMob100K", 0.3314, 0.4655, 4.29, _OTHER_USERS, _AGENTMOB),
        ("AgentMob, GPT-5.4", "Shanghai ISP", 0.3350, 0.4744, 4.23, _OTHER_CASES, _AGENTMOB),
        ("AgentMob, Qwen3-8B", "BW", 0.6265, 0.7430, 2.90, _PRIVATE, _AGENTMOB),
        ("AgentMob, Qwen3-8B", "YJMob100K", 0.3056, 0.4527, 4.39, _OTHER_USERS, _AGENTMOB),
        ("AgentMob, Qwen3-8B", "Shanghai ISP", 0.3200, 0.4678, 4.30, _OTHER_CASES, _AGENTMOB),
        ("Transformer", "BW", 0.7304, 0.7967, 2.18, _PRIVATE, _AGENTMOB),
        ("Transformer", "YJMob100K", 0.3312, 0.4612, 4.81, _OTHER_USERS, _AGENTMOB),
        ("Transformer", "Shanghai ISP", 0.2200, 0.3225, 9.26, _OTHER_CASES, _AGENTMOB),
    ],
)
EFFICIENCY = Table(
    ("Method", _DATASET, "Fast path", _TOOL_CALLS, "Tokens", _SECONDS, "Status", "Source"),
    [
        ("AgentMob, GPT-5.4", "BW", 0.6254, 1.16, 6020, 0.57, _PRIVATE, "AgentMob, Table 3"),
        ("AgentMob, GPT-5.4", "YJMob100K", 0.1274, 2.66, 12960, 0.77, _OTHER_USERS, "AgentMob, Table 3"),
        ("AgentMob, GPT-5.4", "Shanghai ISP", 0.0, 1.0, 4820, 2.87, _OTHER_CASES, "AgentMob, Table 3"),
    ],
)
