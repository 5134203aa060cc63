"""The experiment file: its keys, reading one so that a mistake names its key, and writing one from runs."""

import difflib
import json
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from mobility.core.errors import MobilityError
from mobility.core.options import options_of
from mobility.core.text import read_text
from mobility.datasets.store import load_dataset
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.task import RunOptions, Task
from mobility.history import Timeline
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.llm import Model
from mobility.llm.addresses import environment_endpoint, public_address
from mobility.llm.variants import Prompts
from mobility.methods.options import MethodOptions
from mobility.methods.registry import METHODS, announced_methods

RULES = "rules"  # in place of a model's name
MOST_REPEATS = 100
# TOML has no null, and a run stores only a stand-in for an object, a secret or a token in an address.
_UNWRITABLE = re.compile(r'null|"<\w+>"|\[hidden')


class _Keys(BaseModel):
    """Some keys of an experiment file. Each is spelled as in Python, or as on the command line."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        defer_build=True,  # a subclass may give a generated key another type
        alias_generator=AliasGenerator(
            lambda name: name, lambda name: AliasChoices(name, name.replace("_", "-"))
        ),
    )

    def given(self, *groups: type["_Keys"]) -> dict[str, Any]:
        """The keys of these groups that the file has set here."""
        names = (name for group in groups for name in group.model_fields)
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


def _keys_for(options: Mapping[str, FieldInfo], *, less: Collection[str] = ()) -> Any:
    """A base class with a key for each option, of the option's own type. What TOML cannot hold is text."""
    keys: dict[str, Any] = {}
    for name, option in options.items():
        if name not in less:
            is_text = option.annotation is Any or option.annotation is Prompts
            keys[name] = (str | None if is_text else option.annotation, None)
    return create_model("Keys", __base__=_Keys, **keys)


# One budget covers an experiment, and its seeds and repeats are the methods'.
_NOT_OF_A_MODEL = ("budget", "money_budget", "fresh", "seed")
# Settings go under `set`, the temperature is a model's key, and runs are always reused.
_NOT_OF_A_METHOD = ("settings", "temperature", "fresh")
_METHOD_OPTIONS = options_of(RunOptions) | options_of(MethodOptions)


class CaseKeys(_keys_for(options_of(Task))):  # type: ignore[misc]
    cases_of: str | None = None  # a stored run


class ModelKeys(_keys_for(Model.options(), less=_NOT_OF_A_MODEL)):  # type: ignore[misc]
    endpoint: str | None = None
    key_variable: str | None = None


class MethodKeys(_keys_for(_METHOD_OPTIONS, less=_NOT_OF_A_METHOD)):  # type: ignore[misc]
    model: str | list[str] | None = None
    without: str | list[str] = Field(default_factory=list)
    parameters: dict[str, Any] = Field(
        default_factory=dict, validation_alias=AliasChoices("set", "parameters")
    )
    repeats: int = Field(1, ge=1, le=MOST_REPEATS)


class SharedKeys(CaseKeys, ModelKeys, MethodKeys):
    """The keys that can stand at the top, on a dataset or on a method. The last of those wins."""


class DatasetEntry(SharedKeys):
    name: str
    label: str | None = None


class MethodEntry(SharedKeys):
    method: Any = None
    predictions: str | None = Field(None, validation_alias="from")
    run: str | None = None
    label: str | None = None
    group: str = ""
    datasets: list[str] | None = None
    ablations: bool | list[str] = False
    sweep: dict[str, list[Any]] = Field(default_factory=dict)


class ModelEntry(ModelKeys):
    name: str | None = None


class Experiment(SharedKeys):
    title: str = ""
    datasets: list[DatasetEntry] = Field(min_length=1)
    methods: list[MethodEntry] = Field(min_length=1)
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    metrics: list[str] = Field(default=["acc@1", "acc@5", "acc@10", "mrr"], min_length=1)
    audit: bool = True
    underline_second: bool = False
    provenance_columns: bool = True
    published: bool = False  # add the papers' rows, where they are on the same cases and history
    budget: int | None = Field(None, ge=1)
    money_budget: float | None = Field(None, gt=0)


_ENTRIES = {"datasets": DatasetEntry, "methods": MethodEntry, "models": ModelEntry}
_ADVICE = {
    "key": "A key is never written in a file. Name the variable that holds it, with key_variable.",
    "budget": "One budget covers the whole experiment. Put it at the top.",
    "fresh": "An experiment reuses its runs. For more of them, raise repeats.",
}


def read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise MobilityError(f"{path.name} is not TOML: {error}.") from None


def checked(given: Mapping[str, Any]) -> Experiment:
    """Validate a file's keys. Every one that is unknown, missing or of the wrong kind is named at once."""
    spelled_out = dict(given)
    for key, name in (("datasets", "name"), ("methods", "method")):
        if isinstance(given.get(key), list | tuple):
            spelled_out[key] = [each if isinstance(each, dict) else {name: each} for each in given[key]]
    try:
        return Experiment.model_validate(spelled_out)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for each in error.errors():
            problems.setdefault(*_problem(each))  # a key with several possible types has an error for each
        raise MobilityError("\n".join(f"{key}: {what}" for key, what in problems.items())) from None


def _problem(error: Mapping[str, Any]) -> tuple[str, str]:
    """The key that a validation error is about, such as `methods[2].model`, and what is wrong with it."""
    path = error["loc"][:3] if error["loc"][0] in _ENTRIES else error["loc"][:1]
    key = path[0] + "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path[1:])
    if error["type"] == "missing":
        return key, "This key is needed."
    if error["type"] != "extra_forbidden":
        return key, f"{error['msg']}."
    last_word = path[-1].replace("-", "_").rpartition("_")[2]
    if last_word in _ADVICE:
        return key, _ADVICE[last_word]
    keys: Any = _ENTRIES[path[0]] if len(path) == 3 else Experiment
    known = [{"parameters": "set", "predictions": "from"}.get(name, name) for name in keys.model_fields]
    if close := difflib.get_close_matches(path[-1], known, 2):
        return key, f"There is no such key. Did you mean {' or '.join(close)}?"
    return key, f"There is no such key. Choose from: {', '.join(known)}."


def experiment_file(dataset: str, runs: Sequence[Run], labels: dict[str, str]) -> bytes:
    """The TOML file. `labels` has one for each run's id."""
    lines = [
        "# mobility experiment THIS_FILE -o results",
        f"datasets = [{_entry({'name': dataset, **_cases(dataset, runs[0])})}]",
        "methods = [",
    ]
    for run in runs:
        keys = _method(run.record) if run.record.task == runs[0].record.task else None
        keys = keys or {"run": run.id}  # one that the file could not make again is taken as stored
        lines.append(f"  {_entry({'label': labels[run.id], **keys})},")
    return "\n".join([*lines, "]", ""]).encode()


def _cases(dataset: str, run: Run) -> dict[str, Any]:
    """The run's protocol and size, if those choose its very cases. Otherwise the run is named for them."""
    record = run.record
    told = {name: value for name, value in record.conditions.items() if value is not False}
    by_protocol = {"protocol": record.protocol, "split": record.split, "limit": record.size, **told}
    with suppress(MobilityError):
        if Plan.of(Timeline(load_dataset(dataset)), **by_protocol).selection.key == record.case_set:
            return by_protocol
    return {"cases_of": run.id, **told}


def _method(record: Record) -> dict[str, Any] | None:
    """The keys that give this very run, if any do. A predictions file or a Python object has no name."""
    name = record.method if record.method in (*METHODS, *announced_methods()) else None
    if record.method not in announced_methods():
        name = record.reference or name
    if not name or record.attempt or record.is_recorded:
        return None
    settings = dict(sorted(asdict(record.settings).items() - asdict(DEFAULT_SETTINGS).items()))
    keys: dict[str, Any] = {
        "method": name,
        "seed": record.seed or None,
        "without": list(record.without),
        "set": settings | record.parameters,
    }
    if record.model and (asked := record.provenance):
        keys |= {
            "model": record.model,
            "prompts": asked["variant"],
            "temperature": asked.get("temperature", "server"),
        }
        keys |= {name: asked[name] for name in Model.options() if name in asked and name != "temperature"}
        if (address := public_address(asked["endpoint"])) != public_address(environment_endpoint()):
            keys["endpoint"] = address
    return None if _UNWRITABLE.search(json.dumps((keys["set"], keys.get("endpoint", "")))) else keys


def _entry(keys: dict[str, Any]) -> str:
    return _toml({key: value for key, value in keys.items() if value not in (None, [], {})})


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = []
        for key, each in value.items():
            name = key if key.isascii() and key.isidentifier() else _toml(key)
            pairs.append(f"{name} = {_toml(each)}")
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
