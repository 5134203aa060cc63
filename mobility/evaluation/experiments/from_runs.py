"""Stored runs as an experiment file that gives them again."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from mobility.core.errors import MobilityError
from mobility.datasets.store import load_dataset
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.history import Timeline
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.llm import Model
from mobility.llm.addresses import environment_endpoint, public_address
from mobility.methods.registry import METHODS, announced_methods

# TOML has no null, and a run stores only a stand-in for an object, a secret or a token in an address.
_UNWRITABLE = re.compile(r'null|"<\w+>"|\[hidden')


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
