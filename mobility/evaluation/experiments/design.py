"""From an experiment file to its cells: every dataset by every method, model, ablation and swept value."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.options import options_of
from mobility.core.plugins import split_reference
from mobility.evaluation.experiments.record import Row
from mobility.evaluation.experiments.results import TITLES
from mobility.evaluation.experiments.schema import (
    RULES,
    CaseKeys,
    DatasetEntry,
    Experiment,
    MethodEntry,
    MethodKeys,
    ModelEntry,
    ModelKeys,
)
from mobility.evaluation.listed import read_predictions
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import run_options
from mobility.evaluation.task import RunOptions
from mobility.history import Timeline
from mobility.llm import Model
from mobility.methods.config import SETTINGS, MethodConfig, written_parameters
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure, seed_parameter
from mobility.methods.registry import method_of


@dataclass(frozen=True)
class Cell:
    """One row of the tables on one dataset. It holds a method's repeats, a file or a stored run."""

    dataset: str
    row: Row
    plan: Plan
    repeats: tuple[MethodConfig, ...] = ()
    source: Path | Run | None = None
    case_options: dict[str, Any] | None = None
    run_options: dict[str, Any] | None = None


@dataclass(frozen=True)
class Design:
    experiment: Experiment
    cells: tuple[Cell, ...]


def design_of(experiment: Experiment, folder: Path, open_timeline: Callable[[str], Timeline]) -> Design:
    """Everything is checked and nothing is run. Paths are relative to `folder`."""
    return _Designer(experiment, folder, open_timeline).design()


class _Designer:
    def __init__(
        self, experiment: Experiment, folder: Path, open_timeline: Callable[[str], Timeline]
    ) -> None:
        self._top, self._folder, self._open = experiment, folder, open_timeline
        self._problems: dict[str, str] = {}  # the key at fault, by what is wrong with it
        self._plans: dict[str, Plan] = {}
        self._used: set[str] = set()

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        try:
            yield
        except MobilityError as error:
            self._problems.setdefault(str(error), key)

    def design(self) -> Design:
        top, cells = self._top, list[Cell]()
        with self._at("metrics"):
            if unknown := [name for name in top.metrics if name not in TITLES]:
                raise MobilityError(f"There is no metric {unknown[0]!r}. Choose from: {', '.join(TITLES)}.")
        names = _labels([(each.label or each.name, each) for each in top.datasets])
        usable = {}
        for number, (label, dataset) in enumerate(zip(names, top.datasets, strict=True), 1):
            with self._at(f"datasets[{number}]"):
                self._plan(dataset, None)
                usable[label] = dataset
        labels = _labels([(each.label or _called(each), each) for each in top.methods])
        for number, (label, entry) in enumerate(zip(labels, top.methods, strict=True), 1):
            with self._at(f"methods[{number}]"):
                if unknown := sorted(set(entry.datasets or ()) - set(names)):
                    raise MobilityError(f"Its datasets name {unknown[0]!r}. Choose from: {', '.join(names)}.")
                method = self._method(entry)
                for name, dataset in usable.items():
                    if entry.datasets is None or name in entry.datasets:
                        for cell in self._cells(name, dataset, label, entry, method):
                            cells.append(replace(cell, row=replace(cell.row, group=entry.group)))
        if not self._problems:
            self._check_whole(cells)
        if self._problems:
            raise MobilityError("\n".join(f"{key}: {problem}" for problem, key in self._problems.items()))
        return Design(top, tuple(cells))

    def _check_whole(self, cells: list[Cell]) -> None:
        with self._at("methods"):
            if twice := [key for key, n in Counter((c.dataset, c.row.label) for c in cells).items() if n > 1]:
                raise MobilityError(f"{twice[0][1]!r} is on {twice[0][0]!r} twice. Give each its own label.")
        for level in (self._top, *self._top.datasets):
            for key, names in (("set", level.parameters), ("without", _as_list(level.without))):
                with self._at(key):
                    if unused := [name for name in names if name not in self._used]:
                        raise MobilityError(f"No method has anything named {unused[0]!r}.")
        with self._at("money_budget"):
            models = (config.model for cell in cells for config in cell.repeats if config.model)
            if self._top.money_budget and (unpriced := [model.name for model in models if not model.prices]):
                raise MobilityError(f"{unpriced[0]} has no prices. Give its input_price and output_price.")

    def _case_options(self, dataset: DatasetEntry, entry: MethodEntry | None) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for level in filter(None, (self._top, dataset, entry)):
            given = level.given(CaseKeys)
            if given.keys() & (choosers := {"protocol", "cases", "cases_of"}):
                options = {name: value for name, value in options.items() if name not in choosers}
            options |= given
        if "cases" in options:
            options["cases"] = self._folder / Path(options["cases"]).expanduser()
        if "cases_of" in options:
            options["cases"] = open_run(options.pop("cases_of"))
        return options

    def _plan(self, dataset: DatasetEntry, entry: MethodEntry | None) -> Plan:
        options = self._case_options(dataset, entry)
        if (key := repr((dataset.name, sorted(options.items())))) not in self._plans:
            self._plans[key] = Plan.of(self._open(dataset.name), **options)
        return self._plans[key]

    def _method(self, entry: MethodEntry) -> Method | None:
        if [entry.method, entry.predictions, entry.run].count(None) != 2:
            raise MobilityError("Give one of the keys method, from and run.")
        if (
            isinstance(entry.method, str)
            and (found := split_reference(entry.method))
            and found[0].endswith(".py")
        ):
            return method_of(f"{self._folder / Path(found[0]).expanduser()}:{found[1]}")
        return None if entry.method is None else method_of(entry.method)

    def _cells(
        self, name: str, dataset: DatasetEntry, label: str, entry: MethodEntry, method: Method | None
    ) -> Iterator[Cell]:
        plan = self._plan(dataset, entry)
        if entry.run:
            (run := open_run(entry.run)).require_data(plan.timeline)
            yield Cell(name, Row(label, label), plan, source=run)
        elif not method:
            path = self._folder / Path(entry.predictions or "").expanduser()
            read_predictions(plan.timeline, path, plan.selection)
            options = self._case_options(dataset, entry) | {"frozen": False}
            if "cases" not in options:
                options["protocol"] = plan.selection.protocol
            yield Cell(name, Row(label, label), plan, source=path, case_options=options)
        else:
            yield from self._method_cells(Cell(name, Row(label, label), plan), dataset, entry, method)

    def _method_cells(
        self, cell: Cell, dataset: DatasetEntry, entry: MethodEntry, method: Method
    ) -> Iterator[Cell]:
        """What is set for all methods reaches only those that can take it."""
        shared = MethodKeys.model_construct(**self._top.given(MethodKeys) | dataset.given(MethodKeys))
        keys = MethodKeys.model_construct(**shared.given(MethodKeys) | entry.given(MethodKeys))
        known = {*method.parameters, *SETTINGS}
        inherited = {k: v for k, v in (self._top.parameters | dataset.parameters).items() if k in known}
        parts = [part for part in _as_list(shared.without) if part in method.parts]
        self._used.update(inherited, parts)
        parameters, without = inherited | entry.parameters, {*parts, *_as_list(entry.without)}
        models = _as_list(entry.model if method.model == "never" else keys.model) or [RULES]
        seed_name = seed_parameter(method)

        for name in models:
            model = None if name == RULES else self._model(name, dataset, entry)
            label = f"{cell.row.label} ({name})" if len(models) > 1 else cell.row.label
            where = {name: getattr(keys, name) for name in options_of(RunOptions)}
            if model:  # a cluster that is named for all is not for these
                where["scheduler"] = entry.scheduler
            for row, more, changed in _rows(label, entry, method, without):
                values = {
                    k: Typed(_written(v)) if isinstance(v, int | float | str) else v
                    for k, v in (parameters | changed).items()
                }
                chosen = {"without": without | more, "model": model}
                first = configure(method, parameters=values, seed=keys.seed, **chosen)
                first.check()
                run_options(first, **where)
                repeats = [first]
                # Nothing shows whether a user's code draws random numbers, so it is always repeated.
                if model or seed_name or method.origin == "user":
                    seed = first.parameters.get(seed_name or "", keys.seed) or 0
                    unseeded = {key: value for key, value in values.items() if key != seed_name}
                    for repeat in range(1, keys.repeats):
                        repeats.append(configure(method, parameters=unseeded, seed=seed + repeat, **chosen))
                yield replace(cell, row=row, repeats=tuple(repeats), run_options=where)

    def _model(self, name: str, dataset: DatasetEntry, entry: MethodEntry) -> Model:
        """OPENAI_API_KEY goes only to the environment's endpoint, unless the file names that variable."""
        defined = self._top.models.get(name, ModelEntry())
        options: dict[str, Any] = {}
        for level in (self._top, dataset, defined, entry):
            if "endpoint" in level.model_fields_set:  # a key never follows a change of endpoint
                options.pop("key_variable", None)
            options |= level.given(ModelKeys)
        endpoint, variable = options.pop("endpoint", None), options.pop("key_variable", None)
        if variable and not os.environ.get(variable, "").strip():
            raise MobilityError(
                f"The variable that key_variable names for {name} is not set. Set it to the key."
            )
        model = (
            Model(defined.name or name, endpoint)
            if endpoint
            else Model.from_environment(defined.name or name)
        )
        return replace(model, key=os.environ[variable].strip() if variable else model.key, **options)


def _rows(
    label: str, entry: MethodEntry, method: Method, without: set[str]
) -> Iterator[tuple[Row, set[str], dict[str, Any]]]:
    """The method itself, each ablation, and each swept value: a row, the parts left out, the values set."""
    yield Row(label, label), set(), {}
    if entry.ablations is True and not method.ablations:
        raise MobilityError(f"{method.name} has no parts for ablations to leave out.")
    for part in method.ablations if entry.ablations is True else entry.ablations or ():
        if part not in without:
            yield Row(f"{label} without {part}", label, "ablation", part), {part}, {}
    for name, values in entry.sweep.items():
        for value in values:
            yield (
                Row(f"{label}, {name} {_written(value)}", label, "sweep", name, _written(value)),
                set(),
                {name: value},
            )


def _written(value: Any) -> str:
    """As it would be typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _called(entry: MethodEntry) -> str:
    named = entry.method or entry.predictions or entry.run or ""
    return named if isinstance(named, str) else method_of(named).name


def _labels(entries: list[tuple[str, DatasetEntry]] | list[tuple[str, MethodEntry]]) -> list[str]:
    """Two entries of one name are told apart by their own options."""
    uses, labels = Counter(name for name, _ in entries), []
    for name, entry in entries:
        own = entry.given(CaseKeys, MethodKeys) if uses[name] > 1 and not entry.label else {}
        said = written_parameters(own.pop("parameters", {})) | own
        details = [
            _written(v) if k in ("model", "protocol") else f"{k} {_written(v)}" for k, v in said.items()
        ]
        labels.append(f"{name} ({', '.join(details)})" if details else name)
    return labels


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
