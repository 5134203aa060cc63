"""The cases of an evaluation, and the identity of each method's run on them."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import pandas as pd

from mobility import __version__
from mobility.core.errors import MobilityError
from mobility.evaluation import outcomes
from mobility.evaluation.listed import LISTED, LineProblem, Listing, cases_file, read_cases
from mobility.evaluation.protocols import Selection, sampled, select, validation
from mobility.evaluation.runs.record import IMPORTED, Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import RunFile
from mobility.history import Timeline
from mobility.history.splits import default_training_end
from mobility.methods.config import MethodConfig
from mobility.methods.identity import fingerprint, source_fingerprint
from mobility.methods.predictor import Predictor, RunContext

SPLITS = ("test", "validation")


class CaseOptions(TypedDict, total=False):
    """The keywords of `Plan.of`, which every call that chooses cases passes on."""

    protocol: str | None
    cases: Path | str | pd.DataFrame | Run | None
    limit: int | None
    frozen: bool
    split: str
    hide_time: bool


@dataclass(frozen=True)
class Plan:
    """The cases of an evaluation, which any number of methods can then be run on."""

    timeline: Timeline
    selection: Selection
    frozen: bool = False
    problems: tuple[LineProblem, ...] = ()
    source: Record | None = None  # the stored run that they were taken from
    hide_time: bool = False

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        protocol: str | None = None,
        cases: Path | str | pd.DataFrame | Run | None = None,
        limit: int | None = None,
        frozen: bool = False,
        split: str = "test",
        hide_time: bool = False,
    ) -> "Plan":
        if protocol and cases is not None:
            raise MobilityError("A protocol and a list of cases both choose the cases. Give only one.")
        if split not in SPLITS:
            raise MobilityError(f"The split is {' or '.join(SPLITS)}, not {split!r}.")
        if split != "test" and cases is not None:
            raise MobilityError("Only a protocol has a validation split. Leave out the list of cases.")
        if isinstance(cases, Run):
            like = cls.like(cases, timeline)
            listing = Listing(like.selection, like.problems, {})
        elif cases is not None:
            listing = read_cases(timeline, cases_file(cases))
        else:
            chosen = select(timeline, protocol)
            listing = Listing(chosen if split == "test" else validation(timeline, chosen), (), {})
        selection = sampled(timeline, listing.selection, limit)
        return cls(timeline, selection, frozen, listing.problems, hide_time=hide_time)

    @classmethod
    def like(cls, run: Run, timeline: Timeline) -> "Plan":
        """The same cases as a stored run."""
        run.require_data(timeline)
        record = run.record
        if record.method == IMPORTED:  # what was wrong with that file's lines is no other run's business
            return cls(timeline, replace(run.selection, notes=()), hide_time=record.hide_time)
        return cls(timeline, run.selection, record.frozen, record.problems, record, record.hide_time)

    def context(self, config: MethodConfig) -> RunContext:
        chosen = self.selection
        usual = default_training_end(self.timeline) if chosen.protocol == LISTED and not self.frozen else None
        return RunContext(
            config, chosen.training_end, self.frozen, hide_time=self.hide_time, usual_split=usual
        )

    def record(self, method: str) -> Record:
        dataset, chosen = self.timeline.dataset, self.selection
        return Record(
            dataset=dataset.info.name,
            fingerprint=dataset.fingerprint,
            timezone=dataset.info.timezone,
            protocol=chosen.protocol,
            case_set=chosen.key,
            size=len(chosen.rows),
            training_end=chosen.training_end,
            filters=chosen.filters,
            notes=chosen.notes,
            problems=self.problems,
            method=method,
            version=__version__,
            code=source_fingerprint(outcomes.__name__),
            created=time.time(),
            frozen=self.frozen,
            hide_time=self.hide_time,
            split=chosen.split,
        )

    def record_of(self, config: MethodConfig, fresh: bool = False) -> Record:
        """This method's original run on these cases, or with `fresh` the unfinished repeat or the next.

        It may not exist yet. On the cases of a stored repeat, that repeat's own method means the repeat.
        """
        fresh = fresh or bool(config.model and config.model.fresh)
        record, written = self.record(config.name), self.timeline.dataset.descriptions
        # None of our methods ranks by a description, so under rules a new one changes no answer.
        reads_descriptions = config.model or config.method.origin == "user"
        host = source_fingerprint(Predictor.__module__, unless="" if config.model else "mobility.llm")
        record = replace(
            record,
            code=fingerprint((record.code, host, config.fingerprint())),
            parameters=config.written_parameters(),
            descriptions=fingerprint(written) if written and reads_descriptions else "",
            without=tuple(sorted(config.without)),
            settings=config.settings,
            model=config.model.name if config.model else None,
            provenance=config.model.provenance() if config.model else None,
        )
        if not fresh:
            again = replace(record, attempt=self.source.attempt if self.source else 0)
            return _as_stored(again if self.source and again.id == self.source.id else record)
        record = replace(record, fresh=True)
        while (file := RunFile.of(record)).path.exists():
            if (run := Run(file)).record.fresh and not run.finished:
                break
            record = replace(record, attempt=record.attempt + 1)
        return _as_stored(record)


def _as_stored(record: Record) -> Record:
    """A fresh run stays so when it is resumed."""
    if not (file := RunFile.of(record)).path.exists():
        return replace(record, fresh=record.fresh or record.attempt > 0)
    stored = file.header().record
    return replace(record, fresh=stored.fresh, created=stored.created)
