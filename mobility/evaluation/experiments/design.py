"""From an experiment file to its cells: every dataset by every method, model, ablation and swept value."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.options import options_for
from mobility.core.plugins import split_reference
from mobility.evaluation.experiments.results import TITLES, Row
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
from mobility.methods.options import MethodOptions, Typed, configure, seed_parameter
from mobility.methods.registry import METHODS, method_of

_CHOOSE_CASES = {"protocol", "cases", "cases_of"}  # a later one of these keys replaces any earlier one


@dataclass(frozen=True)
class Cell:
    """One row of the tables on one dataset. It holds a method's repeats, a file or a stored run."""

    dataset: str
    row: Row
    plan: Plan
    repeats: tuple[MethodConfig, ...] = ()
    source: Path | Run | None = None
    options: dict[str, Any] = field(default_factory=dict)  # where the repeats run, or a file's cases


@dataclass(frozen=True)
class Design:
    experiment: Experiment
    cells: tuple[Cell, ...]


def design_of(experiment: Experiment, folder: Path, open_timeline: Callable[[str], Timeline]) -> Design:
    """Work out and check every cell, without running any. Paths are relative to `folder`."""
    return _Designer(experiment, folder, open_timeline).design()


class _Designer:
    """Builds the cells. It gathers the mistakes that it meets, so that one message can name them all."""

    def __init__(
        self, experiment: Experiment, folder: Path, open_timeline: Callable[[str], Timeline]
    ) -> None:
        self._top, self._folder, self._open = experiment, folder, open_timeline
        self._problems: dict[str, str] = {}  # the key at fault, by what is wrong with it
        self._plans: dict[str, Plan] = {}
        self._used: set[str] = set()  # the shared parameters and parts that some method took

    @contextmanager
    def _at(self, key: str) -> Iterator[None]:
        """Note a mistake in the block as one of this key, and go on."""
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
                chosen = {name: each for name, each in usable.items() if name in (entry.datasets or ())}
                cells += self._cells(label, entry, usable if entry.datasets is None else chosen)
        if not self._problems:
            self._check_whole(cells)
        if self._problems:
            raise MobilityError("\n".join(f"{key}: {problem}" for problem, key in self._problems.items()))
        return Design(top, tuple(cells))

    def _cells(self, label: str, entry: MethodEntry, datasets: dict[str, DatasetEntry]) -> Iterator[Cell]:
        """The cells of one entry of `methods`."""
        method = self._method(entry, next(iter(datasets.values()), None))
        for name, dataset in datasets.items():
            cell = Cell(name, Row(label, label, group=entry.group), self._plan(dataset, entry))
            if method:
                yield from self._method_cells(cell, dataset, entry, method)
            else:
                yield self._stored_cell(cell, dataset, entry)

    def _check_whole(self, cells: list[Cell]) -> None:
        """Look for the mistakes that no single entry shows."""
        with self._at("methods"):
            for (dataset, label), uses in Counter((cell.dataset, cell.row.label) for cell in cells).items():
                if uses > 1:
                    raise MobilityError(f"{label!r} is on {dataset!r} twice. Give each its own label.")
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
        """The `Task` options of a method on a dataset, or of the dataset alone."""
        options: dict[str, Any] = {}
        for level in filter(None, (self._top, dataset, entry)):
            given = level.given(CaseKeys)
            if given.keys() & _CHOOSE_CASES:
                options = {name: value for name, value in options.items() if name not in _CHOOSE_CASES}
            options |= given
        if "cases" in options:
            options["cases"] = self._path(options["cases"])
        if "cases_of" in options:
            options["cases"] = open_run(options.pop("cases_of"))
        return options

    def _plan(self, dataset: DatasetEntry, entry: MethodEntry | None) -> Plan:
        options = self._case_options(dataset, entry)
        key = repr((dataset.name, sorted(options.items())))
        if key not in self._plans:
            self._plans[key] = Plan.of(self._open(dataset.name), **options)
        return self._plans[key]

    def _method(self, entry: MethodEntry, dataset: DatasetEntry | None) -> Method | None:
        if [entry.method, entry.predictions, entry.run].count(None) != 2:
            raise MobilityError("Give one of the keys method, from and run.")
        if entry.method is None:
            return None
        given = entry.method
        reference = split_reference(given) if isinstance(given, str) else None
        if reference and reference[0].endswith(".py"):
            given = f"{self._path(reference[0])}:{reference[1]}"
        keys: dict[str, Any] = {}
        for level in filter(None, (self._top, dataset, entry)):
            keys |= level.given(MethodKeys)
        model = None
        if dataset and not (isinstance(given, str) and given in METHODS):
            # A user's file may ask a model as it is loaded, and that must be one that was chosen for it.
            names = [name for name in _as_list(keys.get("model")) if name != RULES]
            model = self._model(names[0], dataset, entry) if names else None
        return method_of(given, in_process=keys.get("in_process", False), model=model)

    def _path(self, written: str) -> Path:
        return self._folder / Path(written).expanduser()

    def _stored_cell(self, cell: Cell, dataset: DatasetEntry, entry: MethodEntry) -> Cell:
        """The cell of a stored run, or of a predictions file."""
        if entry.run:
            run = open_run(entry.run)
            run.require_data(cell.plan.timeline)
            return replace(cell, source=run)
        path = self._path(entry.predictions or "")
        read_predictions(cell.plan.timeline, path, cell.plan.selection)
        options = self._case_options(dataset, entry) | {"frozen": False}
        if "cases" not in options:
            options["protocol"] = cell.plan.selection.protocol
        return replace(cell, source=path, options=options)

    def _method_cells(
        self, cell: Cell, dataset: DatasetEntry, entry: MethodEntry, method: Method
    ) -> Iterator[Cell]:
        """A cell for each of a method's models, ablations and swept values."""
        shared = self._top.given(MethodKeys) | dataset.given(MethodKeys)
        keys = shared | entry.given(MethodKeys)

        # What is set for all methods reaches only those that can take it.
        known = {*method.parameters, *SETTINGS}
        shared_parameters = self._top.parameters | dataset.parameters
        inherited = {name: value for name, value in shared_parameters.items() if name in known}
        parts = [part for part in _as_list(shared.get("without")) if part in method.parts]
        self._used.update(inherited, parts)
        models = _as_list(entry.model if method.model == "never" else keys.get("model")) or [RULES]

        without = {*parts, *_as_list(entry.without)}
        for name in models:
            model = None if name == RULES else self._model(name, dataset, entry)
            label = f"{cell.row.label} ({name})" if len(models) > 1 else cell.row.label
            where = options_for(keys, RunOptions)
            if model:  # a cluster that is named for all is not for these
                where["scheduler"] = entry.scheduler
            for row, left_out, swept in _rows(label, entry, method, without):
                parameters = _as_typed(inherited | entry.parameters | swept)
                options = options_for(keys, MethodOptions)
                options |= {"model": model, "without": without | left_out, "parameters": parameters}
                repeats = _repeats(method, options, keys.get("repeats", 1))
                run_options(repeats[0], **where)
                yield replace(cell, row=replace(row, group=entry.group), repeats=repeats, options=where)

    def _model(self, name: str, dataset: DatasetEntry, entry: MethodEntry) -> Model:
        """A model by name. OPENAI_API_KEY goes only to the environment's endpoint, unless it is named."""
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
        served_name = defined.name or name
        model = Model(served_name, endpoint) if endpoint else Model.from_environment(served_name)
        return replace(model, key=os.environ[variable].strip() if variable else model.key, **options)


def _repeats(method: Method, options: dict[str, Any], count: int) -> tuple[MethodConfig, ...]:
    """The method set up `count` times with successive seeds, or once if it has no chance in it."""
    first, seed_name = configure(method, **options), seed_parameter(method)
    first.check()
    # Nothing shows whether a user's code draws random numbers, so it is always repeated.
    if not (first.model or seed_name or method.origin == "user"):
        return (first,)
    seed = first.parameters.get(seed_name or "", options.get("seed")) or 0
    unseeded = {name: value for name, value in options["parameters"].items() if name != seed_name}
    later = [options | {"parameters": unseeded, "seed": seed + repeat} for repeat in range(1, count)]
    return (first, *(configure(method, **each) for each in later))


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
            text = _written(value)
            yield Row(f"{label}, {name} {text}", label, "sweep", name, text), set(), {name: value}


def _as_typed(parameters: dict[str, Any]) -> dict[str, Any]:
    """Parameters as if typed on the command line, so that both are read and checked alike."""
    return {
        name: Typed(_written(value)) if isinstance(value, int | float | str) else value
        for name, value in parameters.items()
    }


def _written(value: Any) -> str:
    """A value as it would be typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _called(entry: MethodEntry) -> str:
    """What the file calls a method, which is its label by default."""
    named = entry.method or entry.predictions or entry.run or ""
    return named if isinstance(named, str) else method_of(named).name


def _labels(entries: list[tuple[str, DatasetEntry]] | list[tuple[str, MethodEntry]]) -> list[str]:
    """A label for each named entry. Two of one name are told apart by their own options."""
    uses, labels = Counter(name for name, _ in entries), []
    for name, entry in entries:
        own = entry.given(CaseKeys, MethodKeys) if uses[name] > 1 and not entry.label else {}
        said = written_parameters(own.pop("parameters", {})) | own
        details = []
        for key, value in said.items():
            details.append(_written(value) if key in ("model", "protocol") else f"{key} {_written(value)}")
        labels.append(f"{name} ({', '.join(details)})" if details else name)
    return labels


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
