"""Stored runs as an experiment file that gives them again."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from mobility.evaluation.protocols import PROTOCOLS
from mobility.evaluation.runs.record import IMPORTED, Record
from mobility.evaluation.runs.run import Run
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.llm.addresses import environment_endpoint, public_address


def experiment_file(dataset: str, runs: Sequence[Run], labels: dict[str, str]) -> bytes:
    """`labels` has one for each run's id."""
    shared = _cases(runs[0])
    methods = []
    for run in runs:
        record = run.record
        # A repeat, a file of predictions and a run on other cases are taken as they are stored.
        as_it_is = record.method == IMPORTED or record.attempt or _task(record) != _task(runs[0].record)
        methods.append({"label": labels[run.id], **({"run": run.id} if as_it_is else _method(record))})
    lines = (
        f"datasets = [{_toml({'name': dataset, **shared})}]",
        "methods = [",
        *(f"  {_toml(m)}," for m in methods),
        "]",
    )
    return "\n".join(("# mobility experiment THIS_FILE -o results", *lines, "")).encode()


def _task(record: Record) -> tuple[object, ...]:
    return record.case_set, record.frozen, record.hide_time


def _cases(run: Run) -> dict[str, Any]:
    record = run.record
    task = {"frozen": record.frozen or None, "hide_time": record.hide_time or None}
    if record.protocol not in PROTOCOLS:
        return {"cases_of": run.id, **task}
    protocol = None if record.notes else record.protocol  # a note says why it became the default
    return {"protocol": protocol, "split": record.split, "limit": record.size, **task}


def _method(record: Record) -> dict[str, Any]:
    settings = dict(sorted(asdict(record.settings).items() - asdict(DEFAULT_SETTINGS).items()))
    keys: dict[str, Any] = {
        "method": record.method,
        "without": list(record.without),
        "set": settings | record.parameters,
    }
    if asked := record.provenance:
        keys |= {
            "model": record.model,
            "prompts": asked["variant"],
            "temperature": asked.get("temperature", "server"),
        }
        keys |= {name: asked.get(name) for name in ("mode", "context", "effort", "seed")}
        if (address := public_address(asked["endpoint"])) != public_address(environment_endpoint()):
            keys["endpoint"] = address
    return keys


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        kept = {key: each for key, each in value.items() if each is not None and each not in ([], {})}
        return (
            "{ "
            + ", ".join(
                f"{key if key.isascii() else _toml(key)} = {_toml(each)}" for key, each in kept.items()
            )
            + " }"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
