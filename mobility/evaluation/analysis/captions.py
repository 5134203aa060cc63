"""What a table holds, in words that go wherever it does."""

from collections.abc import Iterable, Mapping

from mobility.core.wording import counted
from mobility.evaluation.runs.record import IMPORTED, Record
from mobility.evaluation.runs.run import Run
from mobility.methods.registry import stored_method

STRATUM_MEANINGS = {
    "ih": "IH: the user had been to the true place before. OOH: they had not.",
    "fast": "Fast: the user has one usual place at this weekday and hour. Hard: they do not.",
}


def history_words(record: Record) -> str:
    """What a run's cases saw. A file of predictions does not say, unless its protocol or its user does."""
    if record.history == "session":
        return "session history"
    return "" if record.method == IMPORTED else "full history"


def cases_sentence(record: Record, sizes: str = "") -> str:
    """Such as "876 test cases, protocol last-visit, time given, full history"."""
    cases = counted(record.size, f"{record.split} case") + (f" ({sizes})" if sizes else "")
    return ", ".join(
        filter(
            None,
            (
                cases,
                f"protocol {record.protocol}",
                record.time_told,
                history_words(record),
                "frozen" if record.frozen else "",
            ),
        )
    )


def decided_by(record: Record) -> str:
    """Rules must never pass for a model."""
    if record.model or record.method == IMPORTED:
        return record.model or "a file"
    method = stored_method(record.method)
    if method.decider:
        return method.decider
    return "rules" if method.origin != "stored" and method.model == "optional" else "no LLM"


def caveats(records: Iterable[tuple[str, Record]]) -> list[str]:
    """A sentence for each caveat that these labelled runs' methods declare, with the labels it is for."""
    labels: dict[str, list[str]] = {}
    for label, record in records:
        if caveat := stored_method(record.method).caveat:
            labels.setdefault(caveat, []).append(label)
    return [f"{', '.join(dict.fromkeys(named))}: {caveat}." for caveat, named in labels.items()]


def runs_caption(runs: Mapping[str, Run]) -> str:
    """For a table of these runs, by label."""
    sentences = [
        f"{label} ({run.id}): {run.record.dataset}, {cases_sentence(run.record)}; "
        f"decided by {decided_by(run.record)}; leak audit: {run.record.audit_in_words}."
        for label, run in runs.items()
    ]
    return " ".join(sentences + caveats((label, run.record) for label, run in runs.items()))
