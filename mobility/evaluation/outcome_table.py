"""Many outcomes as typed columns."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility.evaluation.outcomes import Outcome

_ROWS_AT_ONCE = 20_000
_TYPES = {
    name: {int: np.int32, bool: bool, str: object}.get(kind, float)  # what may be missing reads as NaN
    for name, kind in Outcome.__annotations__.items()
} | dict.fromkeys(("row", "time", "truth", "top", "cached_tokens"), np.int64)


def outcome_table(rows: Iterable[Sequence[Any]], names: Sequence[str] = Outcome._fields) -> pd.DataFrame:
    """Outcomes, or their fields of these `names`."""
    return as_frame(names, pa.Table.from_batches(column_batches(rows, names), schema(names)).column)


def schema(names: Sequence[str] = Outcome._fields) -> pa.Schema:
    return pa.schema(
        (name, pa.large_string() if _TYPES[name] is object else pa.from_numpy_dtype(_TYPES[name]))
        for name in names
    )


def column_batches(
    rows: Iterable[Sequence[Any]], names: Sequence[str] = Outcome._fields
) -> Iterator[pa.RecordBatch]:
    layout, rows = np.dtype([(name, _TYPES[name]) for name in names]), iter(rows)
    while len(some := np.fromiter(islice(rows, _ROWS_AT_ONCE), layout)):
        yield pa.record_batch([some[name] for name in names], schema(names))


def as_frame(names: Sequence[str], column: Callable[[str], pa.ChunkedArray]) -> pd.DataFrame:
    """It has `rank_NAME` for each stage, in place of `stages`. One column at a time is held twice."""
    cases = pd.DataFrame({name: column(name).to_pandas().copy() for name in names}, copy=False)
    pa.default_memory_pool().release_unused()
    if "stages" not in cases:
        return cases
    which, distinct = pd.factorize(cases.pop("stages"))
    ranks = [{name: rank for name, rank in json.loads(each).items() if rank is not None} for each in distinct]
    for stage in dict.fromkeys(name for each in sorted(ranks, key=len, reverse=True) for name in each):
        cases[f"rank_{stage}"] = np.array([each.get(stage) for each in ranks], float)[which]
    return cases
