"""Figures that others have published. None was measured here, and none is on the cases of a run of ours."""

from mobility.core.table import Column, Table

_WITHDRAWN = "Withdrawn by its authors"
_OTHER_CASES = "Not comparable: other cases"
_OTHER_USERS = "Not comparable: other users"
_PRIVATE = "Not comparable: private data"
_DATASET = Column("Dataset", names_the_row=True)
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
    (
        "Method",
        _DATASET,
        "Fast path",
        Column("Tool calls", ".2f"),
        "Tokens",
        Column("Seconds a case", ".2f"),
        "Status",
        "Source",
    ),
    [
        ("AgentMob, GPT-5.4", "BW", 0.6254, 1.16, 6020, 0.57, _PRIVATE, "AgentMob, Table 3"),
        ("AgentMob, GPT-5.4", "YJMob100K", 0.1274, 2.66, 12960, 0.77, _OTHER_USERS, "AgentMob, Table 3"),
        ("AgentMob, GPT-5.4", "Shanghai ISP", 0.0, 1.0, 4820, 2.87, _OTHER_CASES, "AgentMob, Table 3"),
    ],
)
