"""The cases of an evaluation, and which stored run a method on those cases is."""

import time
from dataclasses import dataclass, replace
from typing import Any

from mobility import __version__
from mobility.core.errors import MobilityError
from mobility.core.options import checked
from mobility.evaluation import protocols
from mobility.evaluation.listed import LISTED, LineProblem, read_cases
from mobility.evaluation.outcomes import SCORING_VERSION
from mobility.evaluation.protocols import Selection
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import RunFile
from mobility.evaluation.task import Task
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH
from mobility.history.splits import default_training_end
from mobility.methods.config import MethodConfig
from mobility.methods.inputs import changed, digest
from mobility.methods.interface import NamedSource
from mobility.methods.predictor import Conditions, RunContext
from mobility.methods.registry import IMPORTED


def has_no_worker(config: MethodConfig) -> bool:
    """Whether a user's method runs in this process, where nothing records what it reads."""
    return config.method.origin == "user" and not config.method.source


@dataclass(frozen=True)
class Plan(Conditions):
    """A task's cases in one dataset, which any number of methods can then be run on."""

    timeline: Timeline
    selection: Selection
    problems: tuple[LineProblem, ...] = ()
    source: Record | None = None  # the stored run that they were taken from

    @classmethod
    def of(cls, timeline: Timeline, **options: Any) -> "Plan":
        """The cases that the options of a `Task` choose. A run's cases come with its conditions."""
        given = {name: value for name, value in options.items() if value is not None}
        if isinstance(run := given.get("cases"), Run):
            given = run.record.conditions | given
        task = checked(Task, given)
        if task.protocol and task.cases is not None:
            raise MobilityError("A protocol and a list of cases both choose the cases. Give only one.")
        if task.split != "test" and task.cases is not None:
            raise MobilityError(f"Only a protocol has a {task.split} split. Leave out the list of cases.")
        problems: tuple[LineProblem, ...] = ()
        if isinstance(task.cases, Run):
            like = cls.like(task.cases, timeline)
            selection, problems = like.selection, like.problems
        elif task.cases is not None:
            selection, problems = read_cases(timeline, task.cases)
        else:
            selection = protocols.select(timeline, task.protocol, task.split)
        if "history" not in given:
            task = replace(task, history=protocols.default_history(timeline, selection.protocol))
        if task.history == "session":
            protocols.check_session_history(timeline, selection.protocol)
        selection = protocols.sampled(timeline, selection, task.limit)
        protocols.require_cases(timeline, selection, task.protocol)  # whichever option left none
        return cls(timeline, selection, problems, **task.conditions)

    @classmethod
    def like(cls, run: Run, timeline: Timeline) -> "Plan":
        """The same task as a stored run's."""
        run.require_data(timeline)
        record = run.record
        if record.method == IMPORTED:  # what was wrong with that file's lines is no other run's business
            return cls(timeline, replace(run.selection, notes=()), **record.conditions)
        return cls(timeline, run.selection, record.problems, record, **record.conditions)

    def context(self, config: MethodConfig) -> RunContext:
        """The method under this plan's conditions."""
        protocol = self.selection.protocol
        scattered = protocol == LISTED or protocols.cases_are_scattered(self.timeline, protocol)
        may_fit_later = not self.frozen and self.history == "all"
        usual = default_training_end(self.timeline) if scattered and may_fit_later else None
        return RunContext(config, self.selection.training_end, usual_split=usual, **self.conditions)

    def in_time_order(self, rows: list[int]) -> list[int]:
        """Sort cases by the time that they are asked at, so that whatever a method remembers is the past."""
        times = self.timeline.last_seen if self.hide_time else self.timeline.dataset.time
        return sorted(rows, key=times.__getitem__)

    def bare_record(self, method: str) -> Record:
        """A record of these cases that says nothing of the method but its name."""
        dataset, chosen = self.timeline.dataset, self.selection
        return Record(
            dataset=dataset.info.name,
            fingerprint=dataset.fingerprint,
            timezone=dataset.info.timezone,
            protocol=chosen.protocol,
            split=chosen.split,
            case_set=chosen.key,
            size=len(chosen.rows),
            training_end=chosen.training_end,
            filters=chosen.filters,
            notes=chosen.notes,
            problems=self.problems,
            method=method,
            code=digest(SCORING_VERSION),
            version=__version__,
            created=time.time(),
            **self.conditions,
        )

    def new_record(self, config: MethodConfig) -> Record:
        """A new record of this method on these cases. It takes no account of what is already stored."""
        method, descriptions = config.method, self.timeline.dataset.descriptions
        # None of our methods ranks by a description, so under rules a new one changes no answer.
        reads_descriptions = config.model or method.origin == "user"
        source = method.source
        return replace(
            self.bare_record(config.name),
            code=digest((SCORING_VERSION, config.fingerprint())),
            without=tuple(sorted(config.without)),
            settings=config.settings,
            parameters=config.written_parameters(),
            seed=config.seed,
            descriptions=digest(sorted(descriptions.items())) if descriptions and reads_descriptions else "",
            model=config.model.name if config.model else None,
            provenance=config.model.provenance() if config.model else None,
            depth=method.depth or RANKING_LENGTH,
            reference=f"{source.where}:{source.name}" if isinstance(source, NamedSource) else "",
            inputs=method.inputs,
            in_process=has_no_worker(config),
            fresh=bool(config.fresh),
        )

    def current_record(self, config: MethodConfig) -> Record:
        """The record of the run that evaluating this method would resume, show or start.

        A stored run is passed over if a file that it read has changed since. A fresh start resumes an
        unfinished repeat, or else starts the next. If the plan's cases came from a repeat of this same
        request, it is that repeat's record.
        """
        record = self.new_record(config)
        if self.source and not config.fresh and self.source.is_same_request(record):
            record = replace(record, attempt=self.source.attempt, fresh=self.source.fresh)
        while (file := RunFile.of(record)).path.exists():
            stored = file.header()
            is_unfinished_repeat = stored.record.fresh and stored.done < record.size
            if changes := changed(stored.record.inputs):
                record = replace(record, revision=digest((record.revision, changes)))
            elif config.fresh and not is_unfinished_repeat:
                record = replace(record, attempt=record.attempt + 1, revision="")
            else:
                return stored.record
        return record
