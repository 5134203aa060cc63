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
    """`labels` has one for each run's id. A run that the file could not make again is taken as stored."""
    shared = _cases(dataset, runs[0])
    methods = []
    for run in runs:
        record, keys = run.record, _method(run.record)
        as_it_is = not _is_whole(record, keys) or record.attempt or record.task != runs[0].record.task
        methods.append({"label": labels[run.id], **({"run": run.id} if as_it_is else keys)})
    lines = (
        f"datasets = [{_entry({'name': dataset, **shared})}]",
        "methods = [",
        *(f"  {_entry(m)}," for m in methods),
        "]",
    )
    return "\n".join(("# mobility experiment THIS_FILE -o results", *lines, "")).encode()


def _is_whole(record: Record, keys: dict[str, Any]) -> bool:
    """Whether they say all that the run needs. A predictions file or a Python object has no name."""
    is_named = keys["method"] in (*METHODS, *announced_methods()) or record.reference
    return bool(is_named) and not _UNWRITABLE.search(json.dumps((keys["set"], keys.get("endpoint", ""))))


def _cases(dataset: str, run: Run) -> dict[str, Any]:
    """The run's protocol and size, if those choose its very cases. Otherwise the run is named for them."""
    record = run.record
    told = {name: value for name, value in record.conditions.items() if value is not False}
    by_protocol = {"protocol": record.protocol, "split": record.split, "limit": record.size, **told}
    with suppress(MobilityError):
        if Plan.of(Timeline(load_dataset(dataset)), **by_protocol).selection.key == record.case_set:
            return by_protocol
    return {"cases_of": run.id, **told}


def _method(record: Record) -> dict[str, Any]:
    settings = dict(sorted(asdict(record.settings).items() - asdict(DEFAULT_SETTINGS).items()))
    keys: dict[str, Any] = {
        "method": record.method
        if record.method in announced_methods()
        else record.reference or record.method,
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
    return keys


def _entry(keys: dict[str, Any]) -> str:
    return _toml({key: value for key, value in keys.items() if value not in (None, [], {})})


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        keys = (key if key.isascii() and key.isidentifier() else _toml(key) for key in value)
        return f"{{ {', '.join(map('{} = {}'.format, keys, map(_toml, value.values())))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
